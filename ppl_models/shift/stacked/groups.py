"""The groups' random intercepts, which the engine fits to the stack's held-out predictions."""

from dataclasses import replace

import numpy as np

from ...inference import held_out, laplace
from ...terms.expansion import Expansion
from ...terms.group_effects import GroupEffects
from ...terms.inducing import inputs_at
from .calibration import in_the_large
from .outcome import Outcome
from .stack import Covariates, Stack

ROUNDS = 2  # the first dispersion still holds the variance between groups


def with_intercepts(
    stack: Stack, given: Covariates, outcome: Outcome, present: np.ndarray
) -> tuple[Stack, GroupEffects]:
    """The intercepts, and the stack refitted to each row given the other rows of its group."""
    eta, ones = stack(given).mean, np.ones((len(outcome), 1))
    # The stack has the level already.
    terms, fitted = Expansion(np.array([laplace.MIN_VARIANCE])), np.zeros((1, len(outcome)))
    for _ in range(ROUNDS):
        data = outcome.observed(inputs_at(ones, ones), eta, outcome.dispersion(eta + fitted[0]))
        fit = laplace.fit(terms, outcome.family, data, fitted=fitted)
        terms, fitted = fit.expansion, fit.fitted

    [mean], [variance] = held_out.without_row(fit, len(outcome))
    outcome = replace(outcome, offset=mean - eta)
    stack = Stack.fit(given, outcome, present, stack.weights, variance)
    held = stack(given)
    shift = in_the_large(
        replace(held, variance=held.variance + variance), replace(outcome, family=stack.family)
    )
    assert fit.effects is not None
    return stack, replace(fit.effects, mean=fit.effects.mean + shift)


def net_of(effects: GroupEffects, group: np.ndarray, absorbed: np.ndarray) -> GroupEffects:
    """Less each group's average of `absorbed`. A group without rows stays at its prior."""
    counts = np.bincount(group)[:, None]
    mean = effects.mean - np.bincount(group, absorbed)[:, None] / np.maximum(counts, 1)
    return replace(effects, mean=np.where(counts > 0, mean, 0))
