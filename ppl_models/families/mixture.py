"""A finite mixture of predictive distributions."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special
from scipy.optimize.elementwise import find_root

from .distributions import Predictive, Rows, floats


class Mixture(Predictive):
    """`weights` sum to 1 over components: one each, or components × rows."""

    def __init__(self, components: list[Predictive], weights: ArrayLike) -> None:
        self.components = components
        shape = (len(components), len(components[0]))
        self.weights = np.broadcast_to(floats(weights).reshape(len(components), -1), shape)

    def __len__(self) -> int:
        return self.weights.shape[1]

    def mean(self) -> np.ndarray:
        return self._average([part.mean() for part in self.components])

    def std(self) -> np.ndarray:
        mean = self.mean()
        return np.sqrt(self._average([part.var() + (part.mean() - mean) ** 2 for part in self.components]))

    def logpdf(self, y: ArrayLike) -> np.ndarray:
        logs = np.stack([part.logpdf(y) for part in self.components], axis=-2)
        if (is_mass := self.is_mass(y)).any():  # beside a mass, a density counts for nothing
            own = np.stack([part.is_mass(y) == is_mass for part in self.components], axis=-2)
            logs = np.where(own, logs, -np.inf)
        return special.logsumexp(logs, b=self.weights, axis=-2)

    def is_mass(self, y: ArrayLike) -> np.ndarray:
        return np.any([part.is_mass(y) for part in self.components], axis=0)

    def cdf(self, y: ArrayLike) -> np.ndarray:
        return self._average([part.cdf(y) for part in self.components])

    def ppf(self, q: ArrayLike) -> np.ndarray:
        # The quantile lies between those of the components that have any weight.
        ends, used = np.stack([part.ppf(q) for part in self.components], axis=-2), self.weights > 0
        lower, upper, q, rows = np.broadcast_arrays(
            np.where(used, ends, np.inf).min(axis=-2),
            np.where(used, ends, -np.inf).max(axis=-2),
            floats(q),
            np.arange(len(self)),
        )
        quantile = lower.copy()
        if (apart := lower < upper).any():
            quantile[apart] = self[rows[apart]]._search(lower[apart], upper[apart], q[apart])
        return quantile

    def _search(self, lower: np.ndarray, upper: np.ndarray, q: np.ndarray) -> np.ndarray:
        """The least value between the ends at which each row's cdf reaches q."""
        if self.is_mass(lower + 0.5).all():  # on the whole numbers
            for _ in range(int(np.log2(np.max(upper - lower))) + 1):
                middle = (lower + upper) // 2
                reached = self.cdf(middle) >= q
                lower, upper = np.where(reached, lower, middle + 1), np.where(reached, middle, upper)
            return upper
        root = find_root(
            lambda y, q, rows: self[rows].cdf(y) - q,
            (lower, upper),
            args=(q, np.arange(len(q))),
            tolerances={"fatol": 1e-14},
        )
        # A mass at an end, or rounding, leaves no change of sign, or one that the search only comes near.
        left, right = root.bracket
        found = np.where(root.success, root.x, np.where(root.f_bracket[0] >= 0, left, right))
        return np.where(self.is_mass(right), right, found)

    def __getitem__(self, rows: Rows) -> Mixture:
        return Mixture([part[rows] for part in self.components], self.weights[:, rows])

    def _average(self, values: list[np.ndarray]) -> np.ndarray:
        return np.einsum("kn,k...n->...n", self.weights, np.stack(values))
