"""A random intercept for each group. They are eliminated from the posterior, so any number costs little."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse


@dataclass(frozen=True, eq=False)
class GroupEffects:
    """Each effect's posterior `mean` and `variance` given the weights, groups × outputs, and its prior's."""

    prior_variance: float
    mean: np.ndarray
    variance: np.ndarray

    def moments(self, group: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Outputs × rows. The group −1 is a new one."""
        known = group >= 0
        return self.mean[group].T * known, np.where(known, self.variance[group].T, self.prior_variance)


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
