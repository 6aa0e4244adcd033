"""A fitted linear predictor: its mean and variance in new rows, and its joint draws."""

from dataclasses import dataclass

import numpy as np

from ..terms.expansion import Expansion
from ..terms.features import Inputs
from ..terms.group_effects import GroupEffects
from .laplace import spread_of


@dataclass(frozen=True, eq=False)
class Latent:
    """The weights are N(mean, root rootᵀ), with root upper triangular. `origin` is added to each output."""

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
        return self.mean + rng.standard_normal((count, len(self.mean))) @ self.root.T

    def predictors(self, inputs: Inputs, weights: np.ndarray) -> np.ndarray:
        """Outputs × draws × rows under draws × weights, without the groups' effects."""
        expansion = self.expansion
        designs = (expansion.design(inputs, expansion.columns(inputs, k)) for k in range(expansion.outputs))
        return self.origin[:, None, None] + np.array([weights @ design.T for design in designs])

    def _group_moments(
        self, rows: int, group: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """With the share of the weights' variance that a known group's effect does not make up for."""
        if self.effects is None:
            zeros = np.zeros((self.expansion.outputs, rows))
            return zeros, zeros, zeros + 1
        mean, variance = self.effects.moments(np.full(rows, -1) if group is None else group)
        return mean, variance, variance / self.effects.prior_variance
