"""How much each row should count, chosen by leave-one-out error on rows like the target's."""

import numpy as np

from ...data.sample import evidence_weights
from ...learners.laplace import Laplace

MIN_GAIN = 0.005
BIAS_WEIGHT = 25.0  # an error that all rows share does not average out of a total


def importance_weights(log_ratio: np.ndarray) -> np.ndarray:
    """Truncated at √n times their mean (Ionides 2008)."""
    weight = np.exp(log_ratio - log_ratio.max())
    return weight.clip(max=weight.mean() * np.sqrt(len(weight)))


def weighted(
    dispersion: np.ndarray, weight: np.ndarray, importance: np.ndarray, powers: tuple[float, float]
) -> tuple[np.ndarray, np.ndarray]:
    """The dispersions and the rows' weights, with the dispersions' pattern and the importance to their powers."""
    pattern = dispersion ** powers[0]
    return pattern * np.mean(dispersion / pattern), evidence_weights(
        weight * (importance + 1e-6) ** powers[1]
    )


def squared_error(fit: Laplace, relevance: np.ndarray, eta: np.ndarray, bias_weight: float = 0.0) -> float:
    """Of the first rows' means."""
    rows = slice(eta.shape[1])
    errors, share = (
        fit.family.statistics(fit.y[rows]) - fit.family.inverse_link(eta),
        relevance[rows] / relevance[rows].sum(),
    )
    return float(np.sum(errors**2 @ share + bias_weight * (errors @ share) ** 2)) + 1e-300


def choose_powers(fit: Laplace, weight: np.ndarray, importance: np.ndarray) -> tuple[float, float]:
    """Start from what is best if the model is right, and flatten or tilt where that predicts better.

    Where the lines are only an approximation, weights decide which rows they serve.
    """

    def error(powers: tuple[float, float]) -> float:
        trial = fit.copy()
        trial.dispersion, trial.weight = weighted(fit.dispersion, weight, importance, powers)
        trial.update(2, 1.0)
        return squared_error(
            fit, weight * importance, trial.held_out(len(weight))[0], BIAS_WEIGHT * (not tilts)
        )

    flatter = [0.5, 0.0] if fit.dispersion.max() > 3 * fit.dispersion.min() else []
    tilts, best = [0.5, 1.0] if np.ptp(importance) > 0.1 * importance.max() else [], (1.0, 0.0)
    lowest = error(best) if flatter or tilts else 0.0
    for tilting, values in [(False, flatter), (True, tilts)]:
        for value in values:
            powers = (best[0], value) if tilting else (value, best[1])
            if (found := error(powers)) > (1 - MIN_GAIN * (1 + 3 * tilting)) * lowest:
                break
            best, lowest = powers, found
    return best
