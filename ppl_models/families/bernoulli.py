"""A yes or a no, with the logit link."""

from typing import Any

import numpy as np
from scipy import special

from ..core.graphs import Tensor, softplus
from .base import Family
from .distributions import Classes, averaged_logit


class Bernoulli(Family):
    name, link_name, ratio_name = "bernoulli", "logit", "odds ratio"
    has_dispersion = may_be_overdispersed = False

    @staticmethod
    def logp(y: Tensor, eta: Tensor, dispersion: Tensor = None, shape: Tensor = None) -> Tensor:
        return y * eta - softplus(eta)

    def information(self, eta: np.ndarray, dispersion: np.ndarray) -> np.ndarray:
        return special.expit(eta) * special.expit(-eta)

    def link(self, mean: np.ndarray) -> np.ndarray:
        return special.logit(mean)

    def inverse_link(self, eta: np.ndarray) -> np.ndarray:
        return special.expit(eta)

    def predictive(self, mean: np.ndarray, variance: np.ndarray, dispersion: np.ndarray) -> Classes:
        return Classes(averaged_logit(mean, variance)[None])

    def in_pymc(self, name: str, eta: Tensor, dispersion: Tensor, shape: Tensor, **options: Any) -> Tensor:
        import pymc as pm

        return pm.Bernoulli(name, logit_p=eta, **options)
