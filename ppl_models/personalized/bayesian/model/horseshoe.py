"""The prior of plain interactions: the horseshoe of Carvalho, Polson and Scott (2010).

An interaction's weights are N(0, λ² ℓ² s²), where s is their standard error, ℓ is half-Cauchy, and λ is
shared by all interactions and log-normal. Both scales are integrated over, on grids.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from ....inference.averaging import Mixture, gains

MEDIAN, LOG_SD = 2.5, 0.4  # of λ
# Both grids are even in the logarithm, with one step, so that all products of the two lie on a third.
STEP, GLOBALS, LOCALS = 0.5, np.arange(-7, 5), np.arange(-7, 10)
SCALES = MEDIAN * np.exp(STEP * np.arange(GLOBALS[0] + LOCALS[0], GLOBALS[-1] + LOCALS[-1] + 1))
GLOBAL_PRIOR = special.softmax(-((STEP * GLOBALS / LOG_SD) ** 2) / 2)
# λ × scales: the prior of λ ℓ given λ.
SCALE_PRIOR = np.array(
    [np.pad(1 / np.cosh(STEP * LOCALS), (k, len(GLOBALS) - 1 - k)) for k in range(len(GLOBALS))]
) / np.sum(1 / np.cosh(STEP * LOCALS))


@dataclass(frozen=True, eq=False)
class Horseshoe:
    """For the parts at `positions`, each one's s."""

    positions: np.ndarray
    errors: np.ndarray


def likelihoods(
    errors: np.ndarray, owner: np.ndarray, information: np.ndarray, score: np.ndarray
) -> np.ndarray:
    """Scales × parts, as logs against no interaction. `owner` is each weight's part, in ascending order."""
    each = gains(information, score, np.square(SCALES[:, None] * errors[owner]))
    return np.add.reduceat(each, np.searchsorted(owner, np.arange(len(errors))), axis=1)


def global_evidence(log_likelihoods: np.ndarray) -> np.ndarray:
    """λ × parts, as logs."""
    most = log_likelihoods.max(axis=0)
    return most + np.log(SCALE_PRIOR @ np.exp(log_likelihoods - most) + 1e-300)


def weigh(
    errors: np.ndarray,
    owner: np.ndarray,
    information: np.ndarray,
    score: np.ndarray,
    others: np.ndarray | float,
) -> Mixture:
    """The scales' posterior. `others` is what further interactions say of λ."""
    logs = likelihoods(errors, owner, information, score)
    evidence = global_evidence(logs)
    shared = special.softmax(np.log(GLOBAL_PRIOR) + evidence.sum(axis=1) + others)
    chances = np.exp(logs - logs.max(axis=0)) * (
        SCALE_PRIOR.T @ (shared[:, None] * np.exp(logs.max(axis=0) - evidence))
    )
    variances = np.square(SCALES[:, None] * errors[owner])
    return Mixture(variances, (chances / chances.sum(axis=0))[:, owner], information, score)


def log_bayes_factors(log_likelihoods: np.ndarray) -> np.ndarray:
    """For each part, of this prior against no interaction."""
    return special.logsumexp(global_evidence(log_likelihoods) + np.log(GLOBAL_PRIOR)[:, None], axis=0)
