"""How much each row should count, chosen by leave-one-out error on rows like the target's."""

import copy
from dataclasses import replace

import numpy as np
from scipy.special import expit

from .holdout import Holdout
from .laplace import Laplace


def importance(log_weight: np.ndarray) -> np.ndarray:
    """Weights truncated at √n times their mean (Ionides 2008), that sum to their effective number."""
    weight = np.exp(log_weight - log_weight.max())
    weight = weight.clip(max=weight.mean() * np.sqrt(len(weight)))
    return weight * weight.sum() / np.square(weight).sum()


def row_weights(noise: np.ndarray, relevance: np.ndarray, powers: tuple[float, float]) -> np.ndarray:
    """Inverse noise variance and relevance to the target, each flattened by its power."""
    return noise ** -powers[0] * importance(powers[1] * np.log(relevance + 1e-6))


def choose_powers(fit: Laplace, noise: np.ndarray, relevance: np.ndarray) -> tuple[float, float]:
    """Start from what is best if the model is right, and flatten or tilt where that clearly predicts better.

    Where a coefficient's line is only an approximation, weights decide which rows it serves.
    """

    def errors(powers: tuple[float, float]) -> np.ndarray:
        expansion = replace(fit.expansion, parts=[copy.copy(part) for part in fit.expansion.parts])
        trial = copy.copy(fit)
        trial.expansion, trial.weight = expansion, row_weights(noise, relevance, powers)
        trial.update(2, 1.0)
        predicted = fit.offset + Holdout.of(trial).mean
        return relevance * (fit.y - (expit(predicted) if fit.classification else predicted)) ** 2

    flatter = [0.5, 0.0] if noise.max() > 2 * noise.min() else []
    steeper = [0.5, 1.0] if np.ptp(relevance) > 0.1 else []
    best = (1.0, 0.0)
    if not flatter and not steeper:
        return best
    lowest = errors(best)
    for tilting, values in [(False, flatter), (True, steeper)]:
        for value in values:
            powers = (best[0], value) if tilting else (value, best[1])
            gain = lowest - errors(powers)
            if gain.sum() <= np.sqrt(len(gain)) * gain.std() / 2:  # half a standard error
                break
            best, lowest = powers, lowest - gain
    return best
