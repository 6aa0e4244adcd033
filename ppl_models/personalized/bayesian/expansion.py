"""The coefficients as a linear function of weights: a constant for each term, plus parts that vary."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from .bases import Basis
from .coordinates import Coordinates

BLOCK_ROWS = 6000
KEPT_BLOCKS = 3


@dataclass(eq=False)
class Rows:
    """Terms, with the intercept last, and coordinates. Features are computed once for each basis."""

    x: np.ndarray
    u: np.ndarray
    coordinates: Coordinates
    cache: dict[Basis, np.ndarray] = field(default_factory=dict)
    kept: dict[int, "Rows"] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, rows: slice | np.ndarray) -> "Rows":
        return Rows(self.x[rows], self.u[rows], self.coordinates)

    def features(self, basis: Basis) -> np.ndarray:
        if basis not in self.cache:
            self.cache[basis] = np.asfortranarray(basis.features(self))
        return self.cache[basis]

    def blocks(self) -> Iterator[tuple[slice, "Rows"]]:
        """A few thousand rows at a time, so that no array is all rows × all weights.

        The first few blocks keep their features from one pass to the next.
        """
        for k, start in enumerate(range(0, len(self), BLOCK_ROWS)):
            rows = slice(start, start + BLOCK_ROWS)
            block = self if len(self) <= BLOCK_ROWS else self[rows]
            yield rows, self.kept.setdefault(k, block) if k < KEPT_BLOCKS and block is not self else block


@dataclass(eq=False)
class Part:
    """One term's variation along the first `rank` features of a basis, with weights N(0, variance).

    `cost` is minus the log prior odds of including it, or 0 for a faint part, which the search did not
    choose and whose variance is fixed.
    """

    basis: Basis
    term: int
    rank: int
    variance: float
    cost: float

    @property
    def chosen(self) -> bool:
        return self.cost > 0

    def features(self, rows: Rows) -> np.ndarray:
        return rows.features(self.basis)[:, : self.rank]

    def leftover(self, rows: Rows) -> np.ndarray:
        return self.variance * self.basis.leftover(rows, self.rank)


@dataclass(eq=False)
class Expansion:
    """The weights are the constant slopes along `directions`, the constant intercept, and each part's.

    A varying slope turns the line about the term's pivot, where its variation leaves the outcome alone.
    """

    directions: np.ndarray
    pivots: np.ndarray
    slope_variance: float
    intercept_variance: float
    parts: list[Part] = field(default_factory=list)

    @property
    def sizes(self) -> np.ndarray:
        """The number of weights in each group that shares a prior variance."""
        return np.array([self.directions.shape[1], 1, *(part.rank for part in self.parts)])

    @property
    def variances(self) -> np.ndarray:
        return np.array(
            [self.slope_variance, self.intercept_variance, *(part.variance for part in self.parts)]
        )

    @property
    def groups(self) -> np.ndarray:
        """Each weight's group."""
        return np.repeat(np.arange(len(self.parts) + 2), self.sizes)

    def set_variances(self, variances: np.ndarray) -> None:
        self.slope_variance = float(variances[0])
        for part, variance in zip(self.parts, variances[2:], strict=True):
            part.variance = float(variance)

    def placed(self) -> list[tuple[Part, slice]]:
        """Each part with the place of its weights."""
        ends = np.cumsum(self.sizes)[2:]
        return [(part, slice(end - part.rank, end)) for part, end in zip(self.parts, ends, strict=True)]

    def lever(self, rows: Rows, term: int) -> np.ndarray:
        return rows.x[:, term] - self.pivots[term]

    def design(self, rows: Rows) -> np.ndarray:
        """Rows × weights: its product with the weights is the linear predictor."""
        design, slopes = np.empty((len(rows), self.sizes.sum()), order="F"), self.directions.shape[1]
        design[:, :slopes], design[:, slopes] = rows.x[:, :-1] @ self.directions, 1
        for part, place in self.placed():
            np.multiply(part.features(rows), self.lever(rows, part.term)[:, None], out=design[:, place])
        return design

    def leftover(self, rows: Rows) -> np.ndarray:
        """The prior variance of the linear predictor that no weight carries."""
        slopes = rows.x[:, :-1]
        unspanned = np.square(slopes).sum(axis=1) - np.square(slopes @ self.directions).sum(axis=1)
        variance = self.slope_variance * unspanned.clip(min=0)
        for part in self.parts:
            variance += part.leftover(rows) * self.lever(rows, part.term) ** 2
        return variance

    def deviations(self, rows: Rows, weights: np.ndarray) -> np.ndarray:
        """Rows × terms: the sum of each term's parts."""
        deviations = np.zeros(rows.x.shape)
        for place_of_rows, block in rows.blocks():
            for part, place in self.placed():
                deviations[place_of_rows, part.term] += part.features(block) @ weights[place]
        return deviations

    def constants(self, weights: np.ndarray) -> np.ndarray:
        """The terms' constants, for weights on the last axis."""
        slopes = self.directions.shape[1]
        return np.concatenate([weights[..., :slopes] @ self.directions.T, weights[..., [slopes]]], axis=-1)

    def coefficients(self, rows: Rows, weights: np.ndarray) -> np.ndarray:
        theta = self.deviations(rows, weights)
        theta[:, -1] -= theta @ self.pivots
        return theta + self.constants(weights)

    def linear_predictor(self, rows: Rows, weights: np.ndarray) -> np.ndarray:
        return np.einsum("ij,ij->i", rows.x, self.coefficients(rows, weights))
