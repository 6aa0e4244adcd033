"""One of several classes. Each linear predictor is a class's log odds against the first."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from ..core.graphs import Tensor, pt
from .base import MIN_INFORMATION, Family
from .bernoulli import Bernoulli
from .classes import Classes, averaged_logit
from .graphs import register


@dataclass(frozen=True, eq=False)
class Categorical(Family):
    classes: int = 3

    name, link_name, ratio_name = "categorical", "logit", "odds ratio"
    has_dispersion = may_be_overdispersed = False

    @classmethod
    def for_outcome(cls, y: pd.Series) -> Family:
        """For the codes 0, 1, …"""
        return cls(classes=int(y.max()) + 1) if y.max() > 1 else Bernoulli()

    @staticmethod
    def dist(eta: Tensor, dispersion: Tensor, shape: Tensor) -> Tensor:
        """For η that is outputs × rows."""
        import pymc as pm

        return pm.Categorical.dist(logit_p=pt.concatenate([pt.zeros_like(eta[:1]), eta]).T)

    @property
    def outputs(self) -> int:
        return self.classes - 1

    def statistics(self, y: np.ndarray) -> np.ndarray:
        return (y == np.arange(1, self.classes)[:, None]).astype(float)

    def mean_statistics(self, dist: Classes) -> np.ndarray:
        return dist.probabilities()[1:]

    def link(self, mean: np.ndarray) -> np.ndarray:
        return np.log(mean) - np.log1p(-mean.sum(axis=0))

    def inverse_link(self, eta: np.ndarray) -> np.ndarray:
        return Classes(eta).probabilities()[1:]

    def expected(self, eta: np.ndarray) -> np.ndarray:
        return self.inverse_link(eta)

    def derivatives(self, y: np.ndarray, eta: np.ndarray, dispersion: np.ndarray) -> tuple[Any, np.ndarray]:
        """Written out, since a graph would give the information and not its root."""
        p = Classes(eta).probabilities() + MIN_INFORMATION
        # This matrix times its transpose is diag(p) − p pᵀ.
        root = (np.eye(self.outputs)[..., None] - p[1:, None] / (1 + np.sqrt(p[0]))) * np.sqrt(p[1:])
        return self.statistics(y) - p[1:], root

    def distribution(self, means: np.ndarray, variances: np.ndarray, dispersion: np.ndarray) -> Classes:
        # One factor for all classes, so that their order stays. The likely classes set it.
        p = self.inverse_link(means) + MIN_INFORMATION
        return Classes(averaged_logit(means, np.sum(p * variances, axis=0) / p.sum(axis=0)))

    def observe(self, name: str, eta: Tensor, dispersion: Tensor, shape: Tensor, **options: Any) -> Tensor:
        return register(self.dist(eta, dispersion, shape), name, **options)


class EachAgainstRest(Categorical):
    """Each linear predictor is a class's log odds against all others. The chances are then normalized."""

    @property
    def outputs(self) -> int:
        return self.classes

    def factors(self, y: np.ndarray) -> list[tuple[Family, np.ndarray, np.ndarray]]:
        return [(Bernoulli(), np.arange(len(y)), (y == code).astype(float)) for code in range(self.classes)]

    def with_factors(self, fitted: list[Family]) -> Family:
        return self

    def distribution(self, means: np.ndarray, variances: np.ndarray, dispersion: np.ndarray) -> Classes:
        logs = special.log_expit(averaged_logit(means, variances))
        return Classes(logs[1:] - logs[0])
