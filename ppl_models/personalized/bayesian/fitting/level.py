"""Two corrections of the level, by which the predictions keep the outcome's total."""

from dataclasses import replace

import numpy as np
from scipy import linalg

from ....inference.laplace import Laplace
from ....inference.latent import Latent

ROWS = 1000


def missed_total(fit: Laplace) -> np.ndarray:
    """By how much the mean falls short: weights that follow the noise miss a skewed outcome's total."""
    gap = np.average(fit.family.statistics(fit.data.y) - fit.eta, 1, fit.data.weight)
    return gap if fit.family.keeps_total else np.zeros(len(gap))


def kept_total(latent: Latent, fit: Laplace) -> Latent:
    """With that gap closed, and counted as an error of the level."""
    if not (gap := missed_total(fit)).any():
        return latent
    root, lines = latent.root.copy(), slice(fit.expansion.terms)
    error = np.append(np.zeros(fit.expansion.terms - 1), gap)
    root[lines, lines] = linalg.rq(np.column_stack([root[lines, lines], error]), mode="economic")[0]
    return replace(latent, origin=latent.origin + gap, root=root)


def unbiased_origin(latent: Latent, fit: Laplace, mode: Laplace) -> np.ndarray:
    """An average over the posterior overstates rare events and amounts, where the link or a bound is convex.

    So the level is shifted to keep their total as it is at the mode (van Niekerk and Rue 2024).
    """
    data, family, rows = fit.data, fit.family, slice(ROWS)
    if family.link_name == "identity" and not family.support:
        return latent.origin
    eta, at_mode = (each.eta[:, rows] + missed_total(each)[:, None] for each in (fit, mode))
    weight = data.weight[rows]
    variance = latent.moments(data.inputs[rows], None if data.group is None else data.group[rows])[1]
    wanted = np.average(family.inverse_link(at_mode), 1, weight)
    dispersion = data.dispersion[rows] * fit.noise
    return latent.origin + family.level_shift(wanted, eta, variance, dispersion, weight)
