"""Counts with the variance μ + dispersion · μ², and the log link."""

import numpy as np

from ..core.graphs import Tensor, pt
from .discrete import Counts
from .poisson import Poisson


class NegativeBinomial(Poisson):
    name = "negativebinomial"
    has_dispersion = True

    @staticmethod
    def dist(eta: Tensor, dispersion: Tensor, shape: Tensor) -> Tensor:
        import pymc as pm

        return pm.NegativeBinomial.dist(mu=pt.exp(eta), alpha=1 / dispersion)

    def starting_dispersion(self, y: np.ndarray) -> float:
        """By moments. Counts of 0 and 1 hardly tell it from the level, so they must start near a Poisson."""
        return float(max((y.var() - y.mean()) / y.mean() ** 2, 0.01))

    def predictive(self, mean: np.ndarray, variance: np.ndarray, dispersion: np.ndarray) -> Counts:
        return Counts(*self.mean_and_excess(mean, variance, dispersion))
