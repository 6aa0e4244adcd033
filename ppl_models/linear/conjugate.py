"""Bayesian linear regression in the basis where its prior and its likelihood are both diagonal.

With θ = prior_mean + basis·v, the prior is v ~ N(0, I) and the residual sum of squares is
Σ (gain·v − projection)² + leftover. A gradient then costs O(columns), whatever the rows.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg

from ..base.estimator import MIN_NOISE


@dataclass(frozen=True, eq=False)
class Diagonalized:
    basis: np.ndarray
    rotation: np.ndarray  # from v to the prior's own independent coordinates
    gain: np.ndarray
    projection: np.ndarray
    leftover: float


def diagonalize(factor: np.ndarray, prior_mean: np.ndarray, prior_root: np.ndarray) -> Diagonalized:
    """From the triangular factor of [x 1 y], for the prior θ = prior_mean + prior_root·N(0, I)."""
    size = len(prior_mean)
    left, gain, right = linalg.svd(factor[:, :-1] @ prior_root)
    residual = left.T @ (factor[:, -1] - factor[:, :-1] @ prior_mean)
    informed = int(np.sum(gain > 1e-13 * gain[0]))
    return Diagonalized(
        basis=prior_root @ right.T,
        rotation=right.T,
        gain=np.pad(gain[:informed], (0, size - informed)),
        projection=np.pad(residual[:informed], (0, size - informed)),
        leftover=float(np.sum(residual[informed:] ** 2)),
    )


def given_noise(gain: Any, projection: Any, sigma: Any) -> tuple[Any, Any]:
    """The posterior mean and standard deviation of v at a known noise. Takes arrays or tensors."""
    total = gain**2 + sigma**2
    return gain * projection / total, sigma / total**0.5


def pack(problem: Diagonalized, rows: int, sigma_guess: float, sigma_prior: float) -> tuple[int, np.ndarray]:
    """The size and data for `pymc_model`.

    Unused coordinates only follow their prior. They let one compilation serve many widths.
    """
    count = len(problem.gain)
    size = max(32, 2 ** int(np.ceil(np.log2(count))))
    gain, projection = np.pad([problem.gain, problem.projection], [(0, 0), (0, size - count)])
    leftover = max(problem.leftover, rows * MIN_NOISE**2)  # a perfect fit has no proper posterior
    return size, np.r_[gain, projection, rows, leftover, sigma_guess, sigma_prior]


def pymc_model(size: int) -> Any:
    """The joint posterior of v and the noise, for any data with at most `size` coefficients.

    NUTS moves in log(sigma / sigma_guess), and in coordinates for v that `given_noise` whitens at each
    noise level, so there is no funnel even with more columns than rows.
    """
    import pymc as pm
    import pytensor.tensor as pt

    with pm.Model() as model:
        # One container, because each one adds to nutpie's compilation time.
        data = pm.Data("data", np.ones(2 * size + 4))
        gain, projection = data[:size], data[size : 2 * size]
        rows, leftover, sigma_guess, sigma_prior = (data[2 * size + i] for i in range(4))
        sigma = sigma_guess * pt.exp(pm.Flat("log_noise"))
        center, width = given_noise(gain, projection, sigma)
        v = center + width * pm.Flat("whitened", shape=size)
        # Each prior includes the Jacobian of its coordinates.
        pm.Potential("half_normal_noise", pt.log(sigma) - (sigma / sigma_prior) ** 2 / 2)
        pm.Potential("normal_coefficients", pt.sum(pt.log(width) - v**2 / 2))
        squares = pt.sum((gain * v - projection) ** 2) + leftover
        pm.Potential("likelihood", -rows * pt.log(sigma) - squares / (2 * sigma**2))
    return model
