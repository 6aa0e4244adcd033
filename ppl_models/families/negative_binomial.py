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

    def predictive(self, mean: np.ndarray, variance: np.ndarray, dispersion: np.ndarray) -> Counts:
        return Counts(*self.mean_and_excess(mean, variance, dispersion))
