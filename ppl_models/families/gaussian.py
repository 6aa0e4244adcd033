"""Normal noise, whose dispersion is its variance."""

import numpy as np
import pandas as pd

from ..core.graphs import Tensor, pt
from .base import Family
from .distributions import Predictive, normal


class Gaussian(Family):
    name, link_name = "gaussian", "identity"

    @classmethod
    def for_outcome(cls, y: pd.Series) -> Family:
        return cls(float(y.mean()), float(y.std(ddof=0)))

    @staticmethod
    def dist(eta: Tensor, dispersion: Tensor, shape: Tensor) -> Tensor:
        import pymc as pm

        return pm.Normal.dist(eta, pt.sqrt(dispersion))

    def predictive(self, mean: np.ndarray, variance: np.ndarray, dispersion: np.ndarray) -> Predictive:
        return normal(self.center + self.scale * mean, self.scale * np.sqrt(dispersion + variance))
