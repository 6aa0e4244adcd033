"""Student's t noise, whose dispersion is its squared scale."""

from typing import Any

import numpy as np
import pandas as pd

from ..core.graphs import Tensor, pt
from .base import Family
from .distributions import Predictive, student_t


def degrees_of_freedom(shape: Any) -> Any:
    """Above 2, so that the variance is finite, with a prior median of 12. Takes an array or a tensor."""
    return 2.2 + 10 * np.e ** (1.5 * shape[0])


def shape_for(df: float) -> float:
    """The inverse of `degrees_of_freedom`."""
    return float(np.log((df - 2.2) / 10) / 1.5)


def squared_scale(variance: np.ndarray, dispersion: np.ndarray, df: float) -> np.ndarray:
    """Of the t that is closest to a t plus a normal."""
    return dispersion + variance * (df + 1) / (df + 3)


class StudentT(Family):
    name, link_name = "t", "identity"

    @classmethod
    def for_outcome(cls, y: pd.Series) -> Family:
        return cls(float(y.median()), float(y.std(ddof=0)), shape=(0.0,))

    @staticmethod
    def dist(eta: Tensor, dispersion: Tensor, shape: Tensor) -> Tensor:
        import pymc as pm

        return pm.StudentT.dist(degrees_of_freedom(shape), mu=eta, sigma=pt.sqrt(dispersion))

    def information(self, eta: np.ndarray, dispersion: np.ndarray) -> np.ndarray:
        """Written out, since the curvature is negative in the tails."""
        df = degrees_of_freedom(self.shape)
        return (df + 1) / (df + 3) / dispersion

    def predictive(self, mean: np.ndarray, variance: np.ndarray, dispersion: np.ndarray) -> Predictive:
        df = degrees_of_freedom(self.shape)
        width = np.sqrt(squared_scale(variance, dispersion, df))
        return student_t(self.center + self.scale * mean, self.scale * width, df)

    def observe(self, name: str, eta: Tensor, dispersion: Tensor, shape: Tensor, **options: Any) -> Tensor:
        import pymc as pm

        pm.Deterministic("nu", degrees_of_freedom(shape))
        return super().observe(name, eta, dispersion, shape, **options)
