"""How much each row should count, chosen by leave-one-out error."""

from dataclasses import replace

import numpy as np

from ....data.sample import evidence_weights
from ....inference.dispersion import Dispersion
from ....inference.held_out import without_row
from ....inference.laplace import Laplace

POWERS = (1.0, 0.5, 0.0)
MIN_GAIN = 0.005
BIAS_WEIGHT = 25.0  # an error that all rows share does not average out of a total


def importance_weights(log_ratio: np.ndarray) -> np.ndarray:
    """Truncated at √n times their mean (Ionides 2008)."""
    weight = np.exp(log_ratio - log_ratio.max())
    return weight.clip(max=weight.mean() * np.sqrt(len(weight)))


def squared_error(
    fit: Laplace, target_weight: np.ndarray, eta: np.ndarray, bias_weight: float = 0.0
) -> float:
    """Of the first rows' means."""
    rows = slice(eta.shape[1])
    errors, share = (
        fit.family.statistics(fit.data.y[rows]) - fit.family.inverse_link(eta),
        target_weight[rows] / target_weight[rows].sum(),
    )
    return float(np.sum(errors**2 @ share + bias_weight * (errors @ share) ** 2)) + 1e-300


def flattened(dispersion: Dispersion, fit: Laplace, weight: np.ndarray) -> tuple[Dispersion, Laplace]:
    """Its pattern to the power 1, 1/2 or 0: that which weights the rows most efficiently.

    Or less where that predicts better: precise weights make approximate lines serve the quiet rows alone.
    The fit is returned under those weights.
    """
    values = dispersion(fit.data.inputs, fit.fitted[0])

    def to_the(power: float) -> Dispersion:
        if dispersion.slopes is None:
            return dispersion
        # A harmonic mean: among counts, rows that are nearly all 0 can have any dispersion, however large.
        level = power * dispersion.level - float(np.log(np.mean(values ** (power - 1))))
        low, high = (power * end for end in dispersion.bounds)
        return replace(dispersion, level=level, slopes=power * dispersion.slopes, bounds=(low, high))

    def refitted(power: float) -> Laplace:
        own = to_the(power)(fit.data.inputs, fit.fitted[0])
        return fit.refit(2, 1.0, data=replace(fit.data, dispersion=own, weight=evidence_weights(weight)))

    def error(trial: Laplace) -> float:
        return squared_error(fit, weight, without_row(trial, len(weight))[0], BIAS_WEIGHT)

    def sandwich_variance(power: float) -> float:
        score, root = fit.family.derivatives(
            fit.data.y, fit.eta, to_the(power)(fit.data.inputs, fit.fitted[0])
        )
        return float(np.square(weight * score).sum() / np.sum(weight * root**2) ** 2)

    # A skew t's pattern need not be that of the variance, which least squares wants.
    best = min(POWERS, key=sandwich_variance) if fit.family.keeps_total and np.ptp(values) else 1.0
    if values.max() < 3 * values.min():
        return to_the(best), fit
    lowest = error(kept := refitted(best))
    for power in POWERS[POWERS.index(best) + 1 :]:
        if (found := error(trial := refitted(power))) > (1 - MIN_GAIN) * lowest:
            break
        best, lowest, kept = power, found, trial
    return to_the(best), kept
