"""Bayesian linear regression in the basis where its prior and its likelihood are both diagonal.

With θ = prior_mean + basis·v, the prior is v ~ N(0, I) and the residual sum of squares is
Σ (gain·v − projection)² + leftover. A gradient then costs O(columns), whatever the rows.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg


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


def pymc_model(size: int) -> Any:
    """The joint posterior of v and the noise, for any data with at most `size` coefficients."""
    import pymc as pm
    import pytensor.tensor as pt

    with pm.Model() as model:
        gain, projection = (pm.Data(name, np.zeros(size)) for name in ("gain", "projection"))
        rows, leftover, sigma_guess, sigma_prior = (
            pm.Data(name, np.float64(1)) for name in ("rows", "leftover", "sigma_guess", "sigma_prior")
        )
        relative_noise = pm.HalfNormal("relative_noise", sigma_prior / sigma_guess, initval=1.0)
        sigma = pm.Deterministic("sigma", sigma_guess * relative_noise)
        # NUTS moves in coordinates that are whitened at each noise level, so there is no funnel even
        # with more columns than rows. The log of `width` is the Jacobian.
        center, width = given_noise(gain, projection, sigma)
        v = pm.Deterministic("v", center + width * pm.Flat("whitened", shape=size))
        pm.Potential("prior", pt.sum(pt.log(width) - v**2 / 2))
        squares = pt.sum((gain * v - projection) ** 2) + leftover
        pm.Potential("likelihood", -rows * pt.log(sigma) - squares / (2 * sigma**2))
    return model
