"""The pool of experts that ShiftRegressor predicted with in formats 1 and 2."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special
from scipy.optimize.elementwise import find_root

from ...families.distributions import Predictive, Rows, floats


class Mixture(Predictive):
    """A pool of distributions. `weights` sum to 1 over components: one each, or components × rows."""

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
        # The pool's quantile lies between its components' quantiles.
        bounds = np.stack([part.ppf(q) for part in self.components])
        lower, upper, q, rows = np.broadcast_arrays(
            bounds.min(axis=0), bounds.max(axis=0), floats(q), np.arange(len(self))
        )
        quantile, open_ = lower.copy(), lower < upper
        if self.is_mass(lower).any():
            open_ &= self.cdf(lower) < q
        if open_.any():
            root = find_root(
                lambda y, q, rows: self[rows].cdf(y) - q,
                (lower[open_], upper[open_]),
                args=(q[open_], rows[open_]),
                tolerances={"fatol": 1e-14},
            )
            # Rounding can leave the root a hair outside the bracket, when one component has all the weight.
            nearer_end = np.where(np.abs(root.f_bracket[0]) < np.abs(root.f_bracket[1]), *root.bracket)
            quantile[open_] = np.where(root.success, root.x, nearer_end)
        # The search only comes near a step of the cdf.
        whole = quantile.round()
        return np.where(self.is_mass(whole) & np.isclose(whole, quantile, 1e-9, 1e-9), whole, quantile)

    def __getitem__(self, rows: Rows) -> Predictive:
        return Mixture([part[rows] for part in self.components], self.weights[:, rows])

    def _average(self, values: list[np.ndarray]) -> np.ndarray:
        return np.einsum("kn,k...n->...n", self.weights, np.stack(values))
