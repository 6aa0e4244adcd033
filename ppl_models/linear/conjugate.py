"""Bayesian linear regression in the basis where its prior and its likelihood are both diagonal.

With θ = mean + basis·v, the posterior of v given σ is normal, so only σ is left to integrate.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg, special

from ..base.estimator import MIN_NOISE
from .evidence import Evidence
from .graph import given_noise, log_marginal
from .line import Line

LOG_NOISE_RANGE = (np.log(MIN_NOISE / 10), 10.0)
NEGLIGIBLE = 20.0  # in nats below the mode


@dataclass(frozen=True, eq=False)
class Diagonalized:
    """`squares` is what no θ can explain, in `df` dimensions. σ's prior is half-normal with `noise_prior`."""

    mean: np.ndarray
    basis: np.ndarray
    rotation: np.ndarray  # from v to the prior's own independent coordinates
    gain: np.ndarray
    projection: np.ndarray
    squares: float
    df: float
    noise_prior: float

    def log_density(self, log_noise: Any, spread: Any = 1.0) -> np.ndarray:
        """Of log σ, with v integrated out, were v's prior `spread` times as wide. The two broadcast."""
        log_noise, spread = np.broadcast_arrays(log_noise, spread)
        data = (np.outer(spread, self.gain), self.projection, self.squares, self.df, self.noise_prior)
        return log_marginal()(log_noise.ravel(), *data)[0].reshape(log_noise.shape)

    def noise_posterior(self) -> tuple[np.ndarray, np.ndarray]:
        """An even grid of log σ, and each point's probability."""
        [log_noise], probability = quadrature(self.log_density, [LOG_NOISE_RANGE], 200)
        return log_noise, probability

    def line(self, noise: np.ndarray, probability: np.ndarray) -> Line:
        """The posterior, averaged over some values of σ.

        Given σ a prediction is normal. Averaged over an inverse-gamma variance with the same two moments it
        is Student's t, so predicting needs no draws × rows array.
        """
        centers, widths = given_noise(noise, self.gain, self.projection)
        center, variance = probability @ centers, probability @ noise**2
        width = np.sqrt(probability @ (widths**2 + (centers - center) ** 2))
        variation = probability @ (noise**2 / variance - 1) ** 2
        df = float(4 + 2 / variation) if variation > 1e-12 else np.inf
        scale = np.sqrt(1 - 2 / df)
        theta = self.mean + self.basis @ center
        return Line(theta, float(np.sqrt(variance) * scale), root=self.basis * (width * scale), df=df)


def diagonalize(
    evidence: Evidence, mean: np.ndarray, root: np.ndarray, noise_prior: float = 1.0
) -> Diagonalized:
    """For the prior θ = mean + root·N(0, I)."""
    left, gain, right = linalg.svd(evidence.directions @ root)
    residual = left.T @ (evidence.projection - evidence.directions @ mean)
    informed, rest = len(gain), (0, root.shape[1] - len(gain))
    return Diagonalized(
        mean=mean,
        basis=root @ right.T,
        rotation=right.T,
        gain=np.pad(gain, rest),
        projection=np.pad(residual[:informed], rest),
        squares=evidence.noise**2 * evidence.df + float(np.sum(residual[informed:] ** 2)),
        # A padded coordinate counts as a row in the likelihood, which this takes back.
        df=evidence.df + len(residual) - informed - rest[1],
        noise_prior=noise_prior,
    )


def quadrature(
    log_density: Callable[..., np.ndarray], ranges: list[tuple[float, float]], points: int
) -> tuple[list[np.ndarray], np.ndarray]:
    """Even grids that close in on a density's mass, and the probability at each of their joint points."""
    while True:
        grids = [np.linspace(*ends, points) for ends in ranges]
        values = log_density(*np.meshgrid(*grids, indexing="ij", sparse=True))
        kept = [(at.min(), at.max()) for at in np.nonzero(values >= values.max() - NEGLIGIBLE)]
        if all(last - first > points / 3 for first, last in kept):
            return grids, special.softmax(values)
        ranges = [
            (grid[max(first - 1, 0)], grid[min(last + 1, points - 1)])
            for grid, (first, last) in zip(grids, kept, strict=True)
        ]
