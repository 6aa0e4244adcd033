"""A Matérn 3/2 process on any number of columns, as whitened correlations with inducing points."""

from dataclasses import dataclass
from typing import cast

import numpy as np
from scipy import linalg

from ..core.threads import row_blocks
from ..data.coordinates import Coordinates
from .expansion import Part
from .features import Basis, Inputs

CACHE_CELLS = 60_000
JITTER = 1e-7
NO_AXES = Coordinates((), np.empty((0, 0)), np.empty(0), np.empty(0))


def inputs_at(x: np.ndarray, u: np.ndarray) -> Inputs:
    """The terms x, and the process's coordinates u, which are plain numbers."""
    return Inputs(x, u, NO_AXES)


@dataclass(frozen=True, eq=False)
class InducingPoints:
    """With standard normal weights, its features sum to the process's mean given its values at `points`.

    The coordinates are in units of the length scale. `whitener` is upper triangular.
    """

    points: np.ndarray
    whitener: np.ndarray

    @classmethod
    def at(cls, points: np.ndarray) -> InducingPoints:
        among = matern(points, points)[0] + JITTER * np.eye(len(points))
        return cls(points, linalg.lapack.dtrtri(linalg.cholesky(among))[0])

    def __len__(self) -> int:
        return len(self.points)

    def part(self, term: int, variance: float) -> Part:
        """The engine reads only a basis's features and leftover. The rest is for the search over axes."""
        return Part(cast("Basis", self), term, len(self), variance)

    def features(self, inputs: Inputs) -> np.ndarray:
        features = np.empty((len(inputs), len(self)), order="F")
        for rows in row_blocks(len(inputs), len(self), CACHE_CELLS):
            correlations = matern(self.points, inputs.u[rows])[0].T
            features[rows] = linalg.blas.dtrmm(1.0, self.whitener, correlations, side=1, overwrite_b=True)
        return features

    def leftover(self, inputs: Inputs, rank: int) -> np.ndarray:
        features = inputs.features(cast("Basis", self))
        return (1 - np.einsum("ij,ij->i", features, features)).clip(min=0)

    def values(self, u: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The features times the weights, without the cost of whitening each row."""
        dual, blocks = self.whitener @ weights, row_blocks(len(u), len(self), CACHE_CELLS)
        return np.concatenate([np.empty(0), *(matern(u[rows], self.points)[0] @ dual for rows in blocks)])

    def gradients(self, weights: np.ndarray) -> np.ndarray:
        """Of `values`, at the inducing points."""
        pairs = -3 * matern(self.points, self.points)[1] * (self.whitener @ weights)
        return pairs.sum(axis=1)[:, None] * self.points - pairs @ self.points


def matern(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(1 + r) exp(−r) and exp(−r), where r is √3 times the distance from a row of a to a row of b."""
    from .matern import three_halves

    # The squares go inside the matrix product, which costs far less than a pass over its result.
    left = np.column_stack([-2 * a, np.einsum("ij,ij->i", a, a), np.ones(len(a))])
    r = (3 * left) @ np.column_stack([b, np.ones(len(b)), np.einsum("ij,ij->i", b, b)]).T
    decay = np.empty_like(r)
    three_halves(r.ravel(), decay.ravel())
    return r, decay
