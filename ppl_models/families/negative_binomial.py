"""Counts with the variance μ + dispersion · μ², and the log link."""

from typing import Any

import numpy as np

from ..core.graphs import Tensor, pt, softplus
from .discrete import Counts
from .poisson import Poisson


class NegativeBinomial(Poisson):
    name = "negativebinomial"
    has_dispersion = True

    @staticmethod
    def logp(y: Tensor, eta: Tensor, dispersion: Tensor, shape: Tensor) -> Tensor:
        return y * eta - (y + 1 / dispersion) * softplus(eta + pt.log(dispersion))

    def information(self, eta: np.ndarray, dispersion: np.ndarray) -> np.ndarray:
        return 1 / (dispersion + self.inverse_link(-eta))

    def predictive(self, mean: np.ndarray, variance: np.ndarray, dispersion: np.ndarray) -> Counts:
        return Counts(*self.mean_and_excess(mean, variance, dispersion))

    def in_pymc(self, name: str, eta: Tensor, dispersion: Tensor, shape: Tensor, **options: Any) -> Tensor:
        import pymc as pm

        return pm.NegativeBinomial(name, mu=pt.exp(eta), alpha=1 / dispersion, **options)
