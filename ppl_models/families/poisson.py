"""Counts whose variance is their mean, with the log link."""

import numpy as np
import pandas as pd

from ..core.graphs import Tensor, pt
from .base import Family, LogLink, require_support
from .discrete import Counts


class Poisson(LogLink):
    name, ratio_name = "poisson", "rate ratio"
    has_dispersion = False
    least_noise = 1.0  # Pearson's statistic falls toward 0 as the fit drives the means of zeros there

    @classmethod
    def for_outcome(cls, y: pd.Series) -> Family:
        require_support(y, (y >= 0) & (y % 1 == 0), cls.name, "whole numbers from 0")
        return cls()

    @staticmethod
    def dist(eta: Tensor, dispersion: Tensor, shape: Tensor) -> Tensor:
        import pymc as pm

        return pm.Poisson.dist(pt.exp(eta))

    def skew_scores(self, y: np.ndarray, eta: np.ndarray, dispersion: np.ndarray) -> np.ndarray:
        mean = self.inverse_link(eta)
        excess = dispersion * mean if self.has_dispersion else 0
        return (y / mean - 1) * (1 + 2 * excess) / (1 + excess)

    def predictive(self, mean: np.ndarray, variance: np.ndarray, dispersion: np.ndarray) -> Counts:
        return Counts(*self.mean_and_excess(mean, variance, 0))
