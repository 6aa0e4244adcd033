"""The terms from which the default density ratio chooses: lines, squares, curves and products."""

from dataclasses import dataclass

import numpy as np

from ...data.design import usable_scale

MAX_COLUMNS = 20  # that get terms of their own
MAX_PAIRS = 70
KNOTS = (0.005, 0.04, 0.12, 0.25, 0.41, 0.59, 0.75, 0.88, 0.96, 0.995)


@dataclass(frozen=True, eq=False)
class Products:
    """Products of two columns each. The last column is all ones, and so makes a line."""

    first: np.ndarray
    second: np.ndarray

    def __call__(self, z: np.ndarray) -> np.ndarray:
        return z[:, self.first] * z[:, self.second]


@dataclass(frozen=True, eq=False)
class Curve:
    """A ramp between each two knots of one column. With independent weights, their sum is a random walk."""

    column: int
    knots: np.ndarray

    def __call__(self, z: np.ndarray) -> np.ndarray:
        return ((z[:, [self.column]] - self.knots[:-1]) / np.diff(self.knots)).clip(0, 1)


Term = Products | Curve


@dataclass(frozen=True, eq=False)
class Fences:
    """Standardizes columns after drawing in their far values, which would otherwise decide the scale."""

    low: np.ndarray
    high: np.ndarray
    center: np.ndarray
    scale: np.ndarray

    @classmethod
    def fit(cls, x: np.ndarray, is_target: np.ndarray) -> Fences:
        lower, upper = np.stack([np.quantile(x[is_target == k], [0.05, 0.95], axis=0) for k in (0, 1)], 1)
        lower, upper = lower.min(axis=0), upper.max(axis=0)
        reach = 2 * usable_scale(upper - lower)
        x = x.clip(lower - reach, upper + reach)
        return cls(lower - reach, upper + reach, x.mean(axis=0), usable_scale(np.std(x - x[0], axis=0)))

    def __call__(self, x: np.ndarray) -> np.ndarray:
        z = np.ones((len(x), x.shape[1] + 1), order="F")
        z[:, :-1] = (x.clip(self.low, self.high) - self.center) / self.scale
        return z


def candidates(z: np.ndarray, owner: np.ndarray, residual: np.ndarray) -> list[tuple[Term, float]]:
    """Each term, and the log of the number of its kind, which is what choosing it costs.

    `owner` is the table's column behind each column of z. Of many columns, only those that go most
    with `residual` get terms of their own.
    """
    x, one = z[:, :-1], z.shape[1] - 1
    varies = np.flatnonzero(np.ptp(x, axis=0) > 0)
    numbers = varies[((x > x.min(axis=0)) & (x < x.max(axis=0))).any(axis=0)[varies]]
    if not len(varies):
        return []

    def lines(columns: np.ndarray) -> Products:
        return Products(columns, np.full(len(columns), one))

    squares = x[:, numbers] ** 2
    strength = np.abs(residual @ x)
    strength[numbers] = np.hypot(strength[numbers], residual @ squares / usable_scale(squares.std(axis=0)))
    chosen = varies[np.argsort(-strength[varies], kind="stable")[:MAX_COLUMNS]]
    curved = np.intersect1d(chosen, numbers)
    pairs = _pairs(x, owner, varies, residual)
    shared: list[Term] = [lines(varies)]
    if len(numbers) > 1:
        shared.append(Products(numbers, numbers))
    if 1 < len(pairs) < MAX_PAIRS:  # pairs that were picked for their strength would seem to share one
        shared.append(Products(*pairs.T))
    own: list[Term] = [lines(np.array([j])) for j in chosen]
    own += [lines(varies[owner[varies] == k]) for k in np.flatnonzero(np.bincount(owner[varies]) > 1)]
    bends: list[Term] = [Products(np.array([j]), np.array([j])) for j in curved]
    bends += [Curve(int(j), _knots(x[:, j])) for j in curved]
    products: list[Term] = [Products(*pair[:, None]) for pair in pairs[:MAX_COLUMNS]]
    kinds = [
        (shared, max(len(shared), len(varies) / 5)),  # more columns give noise more room
        (own, len(varies)),
        (bends, 2 * len(numbers)),
        (products, len(varies) * (len(varies) - 1) / 2),
    ]
    return [(term, float(np.log(count))) for terms, count in kinds for term in terms]


def _pairs(x: np.ndarray, owner: np.ndarray, varies: np.ndarray, residual: np.ndarray) -> np.ndarray:
    """The pairs of columns whose product goes most with `residual`, strongest first."""
    x = x[:, varies]
    weighted = x * residual[:, None]
    strength = np.abs(weighted.T @ x) / usable_scale(np.sqrt((weighted**2).T @ x**2))
    pairs = np.argwhere(owner[varies][:, None] < owner[varies])
    return varies[pairs[np.argsort(-strength[tuple(pairs.T)], kind="stable")[:MAX_PAIRS]]]


def _knots(values: np.ndarray) -> np.ndarray:
    knots = np.unique(np.quantile(values, KNOTS, method="nearest"))
    return knots if len(knots) > 1 else np.array([values.min(), values.max()])
