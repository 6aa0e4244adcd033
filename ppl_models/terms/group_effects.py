"""A random intercept for each group. They are eliminated from the posterior, so any number costs little."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse, special


@dataclass(frozen=True, eq=False)
class GroupEffects:
    """Each effect's posterior `mean` and `variance` given the weights, groups × outputs, and its prior's."""

    prior_variance: float
    mean: np.ndarray
    variance: np.ndarray

    def moments(self, group: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Outputs × rows. The group −1 is a new one."""
        known = (group >= 0) & (group < len(self.mean))  # a factor may have had no row of the last groups
        group = np.where(known, group, 0)
        return self.mean[group].T * known, np.where(known, self.variance[group].T, self.prior_variance)

    def with_moments(self, prior_variance: float, mean: np.ndarray) -> GroupEffects:
        """With the same information in each group."""
        return GroupEffects(prior_variance, mean, 1 / (self._information + 1 / prior_variance))

    def draw(self, group: np.ndarray, level_errors: np.ndarray, noise: np.ndarray) -> np.ndarray:
        """Outputs × draws × known groups, from standard normal `noise` of that shape.

        As far as its rows determine it, an effect makes up for each draw's error in the common level.
        """
        mean, variance = (each[:, None] for each in self.moments(group))
        return (
            mean + np.sqrt(variance) * noise - (1 - variance / self.prior_variance) * level_errors[..., None]
        )

    def draw_sd(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """From the restricted likelihood of the groups' own estimates, under a half-Cauchy prior."""
        information, score = self._information, self.mean / self.variance
        sd = np.geomspace(1e-4, 30, 100)
        for _ in range(2):  # the second grid spans the mass that the first finds
            density = np.log(sd / (1 + sd**2)) + [_restricted(information, score, each**2) for each in sd]
            kept, grid = np.flatnonzero(density > density.max() - 12), sd
            sd = np.geomspace(sd[max(kept[0] - 1, 0)], sd[min(kept[-1] + 1, len(sd) - 1)], 100)
        chances = special.softmax(density)
        return np.interp(rng.random(count), chances.cumsum() - chances / 2, grid)

    @property
    def _information(self) -> np.ndarray:
        return (1 / self.variance - 1 / self.prior_variance).clip(min=1e-12)


def _restricted(information: np.ndarray, score: np.ndarray, variance: float) -> float:
    """The log likelihood of the effects' variance, with their common level integrated out."""
    kept = 1 / (1 + variance * information)
    total = np.sum(kept * information, axis=0)
    level = np.sum(kept * score, axis=0) ** 2 / total - np.log(total)
    return float(np.sum(variance * kept * score**2 + np.log(kept)) + level.sum()) / 2


def indicators(group: np.ndarray, groups: int, root: np.ndarray) -> sparse.csr_array:
    """The effects' design, transposed: (groups × outputs) × (outputs × rows), given the rows' `root`."""
    outputs, rows = len(root), len(group)
    effect = np.broadcast_to(group * outputs + np.arange(outputs)[:, None, None], root.shape)
    working_row = np.broadcast_to(np.arange(outputs * rows).reshape(outputs, rows), root.shape)
    return sparse.csr_array(
        (root.ravel(), (effect.ravel(), working_row.ravel())), (groups * outputs, outputs * rows)
    )


def information(group: np.ndarray, groups: int, root: np.ndarray) -> np.ndarray:
    """Groups × outputs × outputs."""
    total = np.zeros((groups, len(root), len(root)))
    np.add.at(total, group, np.einsum("kli,mli->ikm", root, root))
    return total


def covariance_roots(information: np.ndarray, prior_variance: float) -> sparse.csr_array:
    """A block-diagonal matrix C for which CᵀC is the effects' covariance, given the weights."""
    groups, outputs = information.shape[:2]
    precision = information + np.eye(outputs) / prior_variance
    blocks = precision**-0.5 if outputs == 1 else np.linalg.inv(np.linalg.cholesky(precision))
    return sparse.bsr_array((blocks, np.arange(groups), np.arange(groups + 1))).tocsr()
