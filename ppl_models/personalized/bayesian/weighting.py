"""How much each row should count, chosen by leave-one-out error."""

import numpy as np

from ...data.sample import evidence_weights
from ...inference.laplace import Laplace

MIN_GAIN = 0.005
BIAS_WEIGHT = 25.0  # an error that all rows share does not average out of a total


def importance_weights(log_ratio: np.ndarray) -> np.ndarray:
    """Truncated at √n times their mean (Ionides 2008)."""
    weight = np.exp(log_ratio - log_ratio.max())
    return weight.clip(max=weight.mean() * np.sqrt(len(weight)))


def flattened(dispersion: np.ndarray, power: float) -> np.ndarray:
    pattern = dispersion**power
    return pattern * np.mean(dispersion / pattern)


def squared_error(fit: Laplace, relevance: np.ndarray, eta: np.ndarray, bias_weight: float = 0.0) -> float:
    """Of the first rows' means."""
    rows = slice(eta.shape[1])
    errors, share = (
        fit.family.statistics(fit.y[rows]) - fit.family.inverse_link(eta),
        relevance[rows] / relevance[rows].sum(),
    )
    return float(np.sum(errors**2 @ share + bias_weight * (errors @ share) ** 2)) + 1e-300


def choose_power(fit: Laplace, weight: np.ndarray) -> float:
    """Of the dispersions' pattern: 1 is best if the model is right, and less where that predicts better.

    Where the lines are only an approximation, precise weights make them serve the quiet rows alone.
    """

    def error(power: float) -> float:
        trial = fit.copy()
        trial.dispersion, trial.weight = flattened(fit.dispersion, power), evidence_weights(weight)
        trial.update(2, 1.0)
        return squared_error(fit, weight, trial.held_out(len(weight))[0], BIAS_WEIGHT)

    if fit.dispersion.max() < 3 * fit.dispersion.min():
        return 1.0
    best, lowest = 1.0, error(1.0)
    for power in (0.5, 0.0):
        if (found := error(power)) > (1 - MIN_GAIN) * lowest:
            break
        best, lowest = power, found
    return best
