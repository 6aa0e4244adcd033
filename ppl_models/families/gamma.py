"""Positive amounts with the variance dispersion · μ², and the log link."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from ..core.graphs import Tensor, pt
from .base import Family, LogLink, require_support
from .distributions import FromSciPy


class Amounts(FromSciPy):
    """The parameters are the shape, 0 and the scale."""

    law_name = "gamma"

    def crps(self, y: ArrayLike) -> np.ndarray:
        # Scheuerer and Möller (2015), "Probabilistic wind speed forecasting on a grid".
        shape, _, scale = self.parameters
        below, biased = self.cdf(y), self.law.cdf(y, shape + 1, 0, scale)
        return y * (2 * below - 1) - scale * (shape * (2 * biased - 1) + 1 / special.beta(0.5, shape))


class Gamma(LogLink):
    name, ratio_name = "gamma", "ratio of means"

    @classmethod
    def for_outcome(cls, y: pd.Series) -> Family:
        require_support(y, y > 0, cls.name, "amounts above 0", " For exact zeros, use 'hurdle_gamma'.")
        return cls()

    @staticmethod
    def dist(eta: Tensor, dispersion: Tensor, shape: Tensor) -> Tensor:
        import pymc as pm

        return pm.Gamma.dist(alpha=1 / dispersion, beta=pt.exp(-eta) / dispersion)

    def predictive(self, mean: np.ndarray, variance: np.ndarray, dispersion: np.ndarray) -> Amounts:
        mean, excess = self.mean_and_excess(mean, variance, dispersion)
        return Amounts(1 / excess, 0, mean * excess)
