"""Coefficients as a linear function of weights: a constant for each term, plus parts that vary.

With several linear predictors, each has its own copy of the terms, and they are numbered through.
"""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from .features import Basis, Inputs

INTERCEPT_VARIANCE = 25.0


@dataclass(frozen=True, eq=False)
class Part:
    """One term's variation along the first `rank` features of a basis, with weights N(0, variance).

    Attributes
    ----------
    cost : minus the log prior odds that it is in the model at all; None if it is certain to be.
    fixed : whether the engine leaves its variance alone.
    probability : that it is more than negligible.
    skewness : of its weights' posterior along their mean, where a mixture prior gives it a long tail.
    tilt : terms × rank, which takes a line out of the features, so that the slopes keep it.
    """

    basis: Basis
    term: int
    rank: int
    variance: float
    cost: float | None = None
    fixed: bool = False
    probability: float = 1.0
    skewness: float = 0.0
    tilt: np.ndarray | None = None

    @property
    def key(self) -> Hashable:
        """The same whatever its size."""
        return self.basis.key, self.term

    @property
    def is_probable(self) -> bool:
        return self.probability > 0.5

    def features(self, inputs: Inputs) -> np.ndarray:
        features = inputs.features(self.basis)[:, : self.rank]
        return features if self.tilt is None else features - inputs.x @ self.tilt

    def fill(self, design: np.ndarray, inputs: Inputs, column: np.ndarray) -> None:
        """Write its columns of a design, given its term's own."""
        times(self.features(inputs), column, design)

    def values(self, inputs: Inputs, weights: np.ndarray) -> np.ndarray:
        values = inputs.features(self.basis)[:, : self.rank] @ weights
        return values if self.tilt is None else values - inputs.x @ (self.tilt @ weights)

    def leftover(self, inputs: Inputs) -> np.ndarray:
        return self.variance * self.basis.leftover(inputs, self.rank)


@dataclass(frozen=True, eq=False)
class Expansion:
    """The weights are the terms' constants, and then each part's.

    The constants have the prior variance `own_variances` or, where that is NaN, share `slope_variance`.
    Where the rows have groups, each group has an intercept with `group_variance`.
    """

    own_variances: np.ndarray
    outputs: int = 1
    slope_variance: float = 1.0
    least_slope_variance: float = 1e-8
    parts: tuple[Part, ...] = ()
    group_variance: float = 0.25

    @classmethod
    def lines(cls, width: int, outputs: int = 1) -> Expansion:
        """Constant coefficients for `width` terms, of which the last is the intercept."""
        own = np.append(np.full(width - 1, np.nan), INTERCEPT_VARIANCE)
        return cls(np.tile(own, outputs), outputs, 1 / width)

    @property
    def terms(self) -> int:
        return len(self.own_variances)

    @property
    def width(self) -> int:
        return self.terms // self.outputs

    @property
    def size(self) -> int:
        return self.terms + sum(part.rank for part in self.parts)

    @property
    def prior_variances(self) -> np.ndarray:
        """For each weight."""
        constants = np.nan_to_num(self.own_variances, nan=self.slope_variance)
        return np.concatenate([constants, *(np.full(part.rank, part.variance) for part in self.parts)])

    @property
    def variances(self) -> np.ndarray:
        """Each part's, the slopes' and the groups'."""
        return np.array([*(part.variance for part in self.parts), self.slope_variance, self.group_variance])

    def with_variances(self, variances: np.ndarray) -> Expansion:
        *own, slopes, groups = variances.tolist()
        pairs = zip(self.parts, own, strict=True)
        parts = tuple(part if part.fixed else replace(part, variance=variance) for part, variance in pairs)
        return replace(self, parts=parts, slope_variance=slopes, group_variance=groups)

    def with_parts(self, parts: Iterable[Part]) -> Expansion:
        return replace(self, parts=tuple(parts))

    @property
    def intercepts(self) -> slice:
        return slice(self.width - 1, self.terms, self.width)

    @property
    def owners(self) -> np.ndarray:
        """Each weight's term."""
        return np.concatenate(
            [np.arange(self.terms), *(np.full(part.rank, part.term) for part in self.parts)]
        )

    def is_intercept(self, term: int) -> bool:
        return term % self.width == self.width - 1

    def placed(self) -> list[tuple[Part, slice]]:
        """Each part with the place of its weights."""
        ends = self.terms + np.cumsum([part.rank for part in self.parts], dtype=int)
        return [(part, slice(end - part.rank, end)) for part, end in zip(self.parts, ends, strict=True)]

    def design(self, inputs: Inputs, columns: np.ndarray) -> np.ndarray:
        """Rows × weights, given each term's own column, for one output after another."""
        design = np.empty((len(columns), self.size), order="F")
        design[:, : self.terms] = columns
        for part, place in self.placed():
            part.fill(design[:, place], inputs, columns[:, part.term])
        return design

    def columns(self, inputs: Inputs, output: int) -> np.ndarray:
        """Those for which the design gives one linear predictor."""
        return inputs.x if self.outputs == 1 else np.kron(np.eye(self.outputs)[output], inputs.x)

    def coefficients(self, inputs: Inputs, weights: np.ndarray) -> np.ndarray:
        """Rows × terms."""
        theta = np.tile(weights[: self.terms], (len(inputs), 1))
        for rows, block in inputs.blocks():
            for part, place in self.placed():
                theta[rows, part.term] += part.values(block, weights[place])
        return theta

    def predictor(self, inputs: Inputs, weights: np.ndarray, count: int | None = None) -> np.ndarray:
        """Outputs × rows, or the first `count` of them in whole blocks."""
        eta = weights[: self.terms].reshape(self.outputs, -1) @ inputs.x[:count].T
        for rows, block in inputs.blocks(count):
            for part, place in self.placed():
                output, column = divmod(part.term, self.width)
                eta[output, rows] += part.values(block, weights[place]) * block.x[:, column]
        return eta

    def leftover(self, inputs: Inputs) -> np.ndarray:
        """Outputs × rows: the prior variance of the linear predictor that no weight carries."""
        variance = np.zeros((self.outputs, len(inputs)))
        for part in self.parts:
            output, column = divmod(part.term, self.width)
            variance[output] += part.leftover(inputs) * inputs.x[:, column] ** 2
        return variance


def times(features: np.ndarray, column: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """Each row's features times a column. A longer column runs through the rows once for each output."""
    out = np.empty((len(column), features.shape[1]), order="F") if out is None else out
    for start in range(0, len(column), len(features)):
        rows = slice(start, start + len(features))
        np.multiply(features, column[rows, None], out=out[rows])
    return out
