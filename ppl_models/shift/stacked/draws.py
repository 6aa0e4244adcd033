"""Joint draws of a factor's linear predictor, from which those of the expected outcome follow."""

from dataclasses import dataclass

import numpy as np

from ...data.design import with_intercept
from ...families.base import Family
from ...terms.inducing import inputs_at
from . import calibration
from .factor import Factor
from .inputs import Inputs
from .moments import Moments

UNRELATED = 1e4  # the frequency at which distinct rows share nothing


@dataclass(frozen=True, eq=False)
class Rows:
    """`key` is a hash of each row's group, and 0 if it has none."""

    inputs: Inputs
    moments: Moments
    group: np.ndarray
    key: np.ndarray


def deviations(factor: Factor, rows: Rows, seed: list[int], count: int) -> np.ndarray:
    """Draws × rows, in pairs about 0. No random number depends on the other rows."""
    inputs, moments = rows.inputs, rows.moments
    rng, process, half = np.random.default_rng(seed), factor.experts.warped, count // 2
    terms, points = process.inputs(inputs.warped), process.basis.points
    expansion, root = process.latent.expansion, process.latent.root
    design = expansion.design(terms, terms.x)

    # The level a, and the groups' intercepts u.
    drawn = np.sqrt(factor.level_variance) * rng.standard_normal((half, 1)) + np.zeros(len(inputs))
    if effects := factor.effects:
        [variance] = effects.moments(rows.group)[1]
        labels, label = np.unique(rows.key, return_inverse=True)
        normals = np.array([np.random.default_rng([*seed, key]).standard_normal(half) for key in labels])
        drawn += np.sqrt(variance * (rows.key != 0)) * normals[label].T
        # A known group's effect makes up for an error in the process's level.
        source = inputs_at(with_intercept(points), points)
        level = expansion.design(source, source.x).mean(axis=0)
        design -= np.outer(1 - variance / effects.prior_variance, level)

    # The error of m, by the process's posterior.
    drawn += rng.standard_normal((half, len(root))) @ root.T @ design.T
    drawn += np.sqrt(expansion.leftover(terms)[0]) * _waves(UNRELATED * terms.u, rng, half)

    # The drift: d, which labels have shown, and δ, half of whose variance all rows share.
    if factor.labelled:
        spread = factor.labelled.spread(inputs.warped, moments.mean)
        drawn += rng.standard_normal((half, spread.shape[1])) @ spread.T
    chance, variance = factor.slab(moments)
    has_drifted = ((rng.permutation(half) + 0.5) / half)[:, None] < chance
    shape = (rng.standard_normal((half, 1)) + _waves(terms.u, rng, half)) / np.sqrt(2)
    drawn += has_drifted * np.sqrt(variance) * shape
    return rng.permutation(np.vstack([drawn, -drawn]))


def centred(
    family: Family, deviations: np.ndarray, eta: np.ndarray, variance: np.ndarray, dispersion: np.ndarray
) -> np.ndarray:
    """Draws of a linear predictor whose inverse links average to the predictive mean about `eta`."""
    low, high = -np.inf, np.inf
    if support := family.support:
        low, high = calibration.linked(family, np.array([support.low, support.high]))

    def at(center: np.ndarray, rows: np.ndarray | slice) -> np.ndarray:
        return (center + deviations[:, rows]).clip(low, high)

    wanted = family.predictive(eta, variance, dispersion).mean()
    center = calibration.solve(
        family, lambda *where: family.expected(at(*where)[None]).mean(axis=0), wanted, eta
    )
    return at(center, slice(None))


def _waves(u: np.ndarray, rng: np.random.Generator, count: int) -> np.ndarray:
    """Random Fourier features (Rahimi and Recht 2007): unit variance, and a normal kernel's correlation."""
    frequency, phase = rng.standard_normal((count, u.shape[1])), rng.uniform(0, 2 * np.pi, (count, 1))
    return np.sqrt(2) * np.cos(frequency @ u.T + phase)
