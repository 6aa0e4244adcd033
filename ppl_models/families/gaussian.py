"""Normal noise, whose dispersion is its variance."""

from typing import Any

import numpy as np
import pandas as pd

from ..core.graphs import Tensor
from .base import Family
from .distributions import Predictive, normal


class Gaussian(Family):
    name, link_name = "gaussian", "identity"

    @classmethod
    def for_outcome(cls, y: pd.Series) -> Family:
        return cls(float(y.mean()), float(y.std(ddof=0)))

    @staticmethod
    def logp(y: Tensor, eta: Tensor, dispersion: Tensor, shape: Tensor) -> Tensor:
        return -((y - eta) ** 2) / (2 * dispersion)

    def information(self, eta: np.ndarray, dispersion: np.ndarray) -> np.ndarray:
        return 1 / dispersion

    def predictive(self, mean: np.ndarray, variance: np.ndarray, dispersion: np.ndarray) -> Predictive:
        return normal(self.center + self.scale * mean, self.scale * np.sqrt(dispersion + variance))

    def in_pymc(self, name: str, eta: Tensor, dispersion: Tensor, shape: Tensor, **options: Any) -> Tensor:
        import pymc as pm

        return pm.Normal(name, eta, self.scale * dispersion**0.5, **options)
