"""What may modify a slope besides the parts that the search chose: its runners-up, and plain interactions."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from ....core.threads import row_blocks
from ....inference.laplace import Laplace
from ....terms.expansion import Part
from ....terms.features import Basis, Contrasts, Step
from ..model import horseshoe
from ..search.evidence import MAX_LEVELS
from ..search.rounds import Found, design_effect
from ..search.rules import Rules

MAX_INTERACTION_WEIGHTS = 300
MAX_RUNNER_UP_WEIGHTS = 100
DECISIVE = 5.0  # log odds, beyond which a part is simply in or out


@dataclass(frozen=True, eq=False)
class Modifiers:
    """Each part has about its prior variance: a runner-up's is its slab's times its `probability`.

    There is no room for the interactions that are `left_out`.

    Their `likelihoods`, scales × parts, still inform the horseshoe and the probability of variation.
    """

    runners_up: list[Part]
    interactions: list[Part]
    left_out: list[Part]
    likelihoods: np.ndarray


def plausible_modifiers(found: Found, rules: Rules, rows: int) -> Modifiers:
    """For a fit to so many rows."""
    runners_up, parts = (
        _runners_up(found, rules),
        _interactions(found.fit, rules, found.fit.information(rows)),
    )
    if sum(part.rank for part in parts) <= MAX_INTERACTION_WEIGHTS:
        return Modifiers(runners_up, parts, [], np.empty((len(horseshoe.SCALES), 0)))
    sums = _sums_alone(found.fit, list(dict.fromkeys(part.basis for part in parts)))
    own = np.hstack(
        [sums[part.basis][:, part.term] / design_effect(found.state, part, rules) for part in parts]
    )
    logs = horseshoe.likelihoods(np.sqrt([part.variance for part in parts]), owners(parts), *own)
    order = np.argsort(-horseshoe.log_bayes_factors(logs), kind="stable")
    room = np.searchsorted(np.cumsum([parts[k].rank for k in order]), MAX_INTERACTION_WEIGHTS, side="right")
    kept, rest = np.sort(order[:room]), order[room:]
    return Modifiers(runners_up, [parts[k] for k in kept], [parts[k] for k in rest], logs[:, rest])


def owners(parts: list[Part]) -> np.ndarray:
    """For each of their weights, its part's position."""
    return np.repeat(np.arange(len(parts)), np.array([part.rank for part in parts], int))


def _runners_up(found: Found, rules: Rules) -> list[Part]:
    """The likeliest for each term and set of covariates. No steps: they lie where the noise suited them."""
    chosen, likeliest = {part.key for part in found.fit.expansion.parts}, dict[Hashable, Part]()
    for part in found.runners_up:
        if not (isinstance(part.basis, Step) or part.key in chosen or rules.is_curve(part.basis)):
            likeliest.setdefault((part.term, part.basis.axes), part)
    kept, room = [], MAX_RUNNER_UP_WEIGHTS
    for part in likeliest.values():
        rank = found.state.rank(part.basis, part.term, part.variance)
        # One that lost on too few inducing points would add the rest of its prior to every interval.
        is_whole = rank < len(part.basis.spectrum) or getattr(part.basis, "complete", True)
        if part.probability > expit(-DECISIVE) and rank <= room and is_whole:
            basis, variance, room = part.basis.truncated(rank), part.variance * part.probability, room - rank
            kept.append(replace(part, basis=basis, rank=rank, variance=variance, fixed=True))
    return kept


def _interactions(fit: Laplace, rules: Rules, information: np.ndarray) -> list[Part]:
    """Each slope's line in each covariate, or its difference by level, unless the user specified it."""
    inputs, allowed = fit.data.inputs, rules.single_axes(fit.expansion.terms) & (information > 0)
    allowed[:, fit.expansion.intercepts] = False
    axes = [
        k
        for k in np.flatnonzero(allowed.any(axis=1)).tolist()
        if inputs.coordinates.axes[k].levels <= MAX_LEVELS
    ]
    return [
        Part(
            basis,
            term,
            len(basis.spectrum),
            1 / (information[term] * basis.spectrum.mean()),
            fixed=True,
            probability=0,
        )
        for basis in (Contrasts.fit(axis, inputs) for axis in axes)
        for term in np.flatnonzero(allowed[basis.axis]).tolist()
        if basis.spectrum.any() and (term, basis.axis) not in rules.specified
    ]


def _sums_alone(fit: Laplace, bases: list[Basis]) -> dict[Basis, np.ndarray]:
    """For each basis, 2 × terms × features: the information that a weight would have alone, and its score."""
    ends, scores, information = (
        np.cumsum([len(basis.spectrum) for basis in bases]),
        fit.scores(),
        fit.working.information,
    )
    sums = np.zeros((2, fit.expansion.outputs, fit.expansion.width, ends[-1]))
    for rows in row_blocks(len(fit.data), sum(sums.shape[2:])):
        block = fit.data.inputs[rows]
        features = np.hstack([basis.features(block) for basis in bases])
        sums[0] += (information[:, None, rows] * block.x.T**2) @ features**2
        sums[1] += (scores[:, None, rows] * block.x.T) @ features
    return dict(
        zip(bases, np.split(sums.reshape(2, fit.expansion.terms, -1), ends[:-1], axis=2), strict=True)
    )
