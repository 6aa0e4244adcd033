"""A fitted linear predictor: its mean and variance in new rows, and its joint draws."""

from dataclasses import dataclass

import numpy as np

from ..terms.expansion import Expansion
from ..terms.features import Inputs
from ..terms.group_effects import GroupEffects
from .laplace import spread_of

MAX_SKEWNESS = 1.5


def skewed(z: np.ndarray, skewness: np.ndarray) -> np.ndarray:
    """Normal quantiles as those of a standardized gamma with this skewness (Wilson and Hilferty 1931)."""
    sixth = skewness.clip(-MAX_SKEWNESS, MAX_SKEWNESS) / 6
    z = z - sixth
    return z * (1 + sixth * z * (1 + sixth * z / 3))


@dataclass(frozen=True, eq=False)
class Latent:
    """The weights have this mean and the covariance root rootᵀ, with root upper triangular.

    They are normal, but for their parts' skewness. `origin` is added to each output.
    """

    expansion: Expansion
    origin: np.ndarray
    mean: np.ndarray
    root: np.ndarray
    effects: GroupEffects | None

    def moments(self, inputs: Inputs, group: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Each outputs × rows. Without `group`, every row is of a new group."""
        expansion = self.expansion
        mean, variance = np.empty((2, expansion.outputs, len(inputs)))
        shift, own, kept = self._group_moments(len(inputs), group)
        for rows, block in inputs.blocks():
            for output in range(expansion.outputs):
                design = expansion.design(block, expansion.columns(block, output))
                mean[output, rows] = design @ self.mean
                spread = spread_of(design, self.root)
                variance[output, rows] = np.einsum("ij,ij->i", spread, spread)
            variance[:, rows] += expansion.leftover(block)
        return self.origin[:, None] + mean + shift, kept * variance + own

    def draw_weights(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Draws × weights."""
        noise, (axes, skews) = rng.standard_normal((count, len(self.mean))), self._skewed_axes()
        along = noise @ axes.T
        return self.mean + (noise + (skewed(along, skews) - along) @ axes) @ self.root.T

    def third_moments(self, design: np.ndarray, places: np.ndarray) -> np.ndarray:
        """Of `design @ weights[places]`, about its mean."""
        axes, skews = self._skewed_axes()
        covariances = design @ (self.root[places] @ axes.T)
        return (covariances * np.square(covariances)) @ skews

    def predictors(self, inputs: Inputs, weights: np.ndarray) -> np.ndarray:
        """Outputs × draws × rows under draws × weights, without the groups' effects."""
        expansion = self.expansion
        designs = (expansion.design(inputs, expansion.columns(inputs, k)) for k in range(expansion.outputs))
        return self.origin[:, None, None] + np.array([weights @ design.T for design in designs])

    def _skewed_axes(self) -> tuple[np.ndarray, np.ndarray]:
        """For each skewed part, the unit vector of standard noise that moves its weights along their mean."""
        placed = [(part.skewness, place) for part, place in self.expansion.placed() if part.skewness]
        axes = np.reshape([self.mean[place] @ self.root[place] for _, place in placed], (-1, len(self.mean)))
        axes /= np.linalg.norm(axes, axis=1, keepdims=True) + 1e-300
        return axes, np.clip([skew for skew, _ in placed], -MAX_SKEWNESS, MAX_SKEWNESS)

    def _group_moments(
        self, rows: int, group: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """With the share of the weights' variance that a known group's effect does not make up for."""
        if self.effects is None:
            zeros = np.zeros((self.expansion.outputs, rows))
            return zeros, zeros, zeros + 1
        mean, variance = self.effects.moments(np.full(rows, -1) if group is None else group)
        return mean, variance, variance / self.effects.prior_variance
