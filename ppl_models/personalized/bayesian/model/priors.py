"""The user's priors on average coefficients, joined to the normal posterior by expectation propagation."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import integrate, linalg, special

from ....core.graphs import COMPILE_LOCK
from ....inference.latent import Latent

VAGUE_VARIANCE = 400.0  # of a standardized coefficient, until its own prior is applied
SCORES = np.linspace(-4.5, 4.5, 91)
SWEEPS, ZOOMS, GRID = 3, 4, 801

LogPrior = Callable[[np.ndarray], np.ndarray]


def log_prior(name: str, dist: Any) -> LogPrior:
    import pymc as pm
    import pytensor
    import pytensor.tensor as pt
    from pymc.pytensorf import rvs_in_graph

    if getattr(dist, "owner", None) is None or dist.ndim or "float" not in dist.dtype:
        raise ValueError(
            f"The prior of {name!r} must be one continuous PyMC distribution, such as pm.Normal.dist(0, 1)."
        )
    values = pt.dvector()
    density = pm.logp(dist, values)
    if rvs_in_graph(density):
        raise ValueError(
            f"The prior of {name!r} has a random parameter. Give it numbers: "
            "for an uncertain scale, use pm.StudentT.dist."
        )
    with COMPILE_LOCK, pytensor.config.change_flags(cxx=""):
        return pytensor.function([values], density, mode="FAST_COMPILE")


def stand_in_variance(prior: LogPrior, unit: float) -> float:
    """Of a centred normal that reaches as far, for a standardized slope that is `unit` in the user's units.

    A likelihood that is not normal is approximated where this puts the slope. With no events in an arm, a
    vague prior would put it where the likelihood is flat.
    """
    sizes = np.geomspace(1e-3, 1e3, 400)
    logs = np.nan_to_num(np.logaddexp(prior(sizes * unit), prior(-sizes * unit)), nan=-1e300) + np.log(sizes)
    reach = sizes[np.searchsorted(np.cumsum(special.softmax(logs)), special.erf(0.5**0.5))]
    return float(min(reach**2, VAGUE_VARIANCE))


@dataclass(frozen=True, eq=False)
class Marginals:
    """For each prior's coefficient, `design @ weights`: its posterior quantiles at `SCORES`, about `center`.

    Normal draws take that shape, and so keep to the prior's support. The weights follow by `gain`.
    """

    design: np.ndarray
    center: np.ndarray
    spread: np.ndarray
    quantiles: np.ndarray
    gain: np.ndarray

    def reshaped(self, weights: np.ndarray) -> np.ndarray:
        away = weights @ self.design.T - self.center
        shaped = [
            np.interp(z, SCORES, each) for z, each in zip((away / self.spread).T, self.quantiles, strict=True)
        ]
        return weights + (np.transpose(shaped) - away) @ self.gain

    def first(self, weights: int) -> Marginals:
        return replace(self, design=self.design[:, :weights], gain=self.gain[:, :weights])


def with_priors(
    latent: Latent,
    design: np.ndarray,
    shift: np.ndarray,
    priors: Mapping[str, LogPrior],
    stand_ins: np.ndarray,
) -> tuple[Latent, Marginals]:
    """The priors are those of `shift + design @ weights`, in order. They replace centred normal ones, whose
    precisions are `stand_ins`."""
    axes, triangle = np.linalg.qr((design @ latent.root).T)
    start = shift + design @ latent.mean
    # In these coordinates the posterior without the priors is standard normal, and a prior is a normal site.
    sites, quantiles = np.zeros((2, len(start))), np.empty((len(start), len(SCORES)))

    def moments(precisions: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        covariance = np.linalg.inv(np.eye(len(start)) + (triangle * precisions) @ triangle.T)
        return covariance @ triangle @ scores, covariance

    for _ in range(SWEEPS if len(start) > 1 else 1):
        for k, (name, prior) in enumerate(priors.items()):
            sites[:, k] = 0
            mean, covariance = moments(*sites)
            at, variance = triangle[:, k] @ mean, triangle[:, k] @ covariance @ triangle[:, k]
            widening = 1 / max(1 - variance * stand_ins[k], 0.01)
            likelihood = (start[k] + at) * widening, np.sqrt(variance * widening)
            center, spread, quantiles[k] = _tilted(name, prior, *likelihood)
            sites[:, k] = 1 / spread**2 - 1 / variance, (center - start[k]) / spread**2 - at / variance
    mean, covariance = moments(*sites)
    along = latent.root @ axes
    root = linalg.rq(
        latent.root + along @ (np.linalg.cholesky(covariance) - np.eye(len(start))) @ axes.T, mode="r"
    )
    latent = replace(latent, mean=latent.mean + along @ mean, root=root)
    center, spread = design @ latent.mean, np.linalg.norm(design @ root, axis=1)
    gain = linalg.solve_triangular(triangle.T, np.eye(len(start)), lower=True).T @ along.T
    return latent, Marginals(design, center, spread, quantiles - (shift + center)[:, None], gain)


def _tilted(name: str, prior: LogPrior, mean: float, std: float) -> tuple[float, float, np.ndarray]:
    """The mean, deviation and quantiles of a normal likelihood times the prior, on a shrinking grid."""
    spaced = np.sinh(np.linspace(-12, 12, 4 * GRID))
    grid = np.unique([mean + std * spaced, std * spaced / 100])
    for _ in range(ZOOMS):
        log_density = (
            np.nan_to_num(prior(grid), nan=-np.inf, posinf=-np.inf, neginf=-np.inf)
            - ((grid - mean) / std) ** 2 / 2
        )
        if not np.isfinite(log_density.max()):
            raise ValueError(f"The prior of {name!r} rules out every value near its estimate, {mean:.3g}.")
        inside = np.flatnonzero(log_density > log_density.max() - 20)
        points, grid = (
            grid,
            np.linspace(grid[max(inside[0] - 1, 0)], grid[min(inside[-1] + 1, len(grid) - 1)], GRID),
        )
    inside = np.arange(inside[0], inside[-1] + 1)
    points, density = points[inside], np.exp(log_density[inside] - log_density.max())
    center = np.average(points, weights=density)
    below = integrate.cumulative_trapezoid(density, initial=0)
    spread = np.sqrt(np.average((points - center) ** 2, weights=density))
    return float(center), float(spread), np.interp(special.ndtr(SCORES), below / below[-1], points)
