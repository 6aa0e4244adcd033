"""A yes or a no, with the logit link."""

import numpy as np
from scipy import special

from ..core.graphs import Tensor
from .base import Family
from .classes import Classes

NODES, WEIGHTS = special.roots_hermitenorm(20)


class Bernoulli(Family):
    name, link_name, ratio_name = "bernoulli", "logit", "odds ratio"
    has_dispersion = may_be_overdispersed = False

    @staticmethod
    def dist(eta: Tensor, dispersion: Tensor, shape: Tensor) -> Tensor:
        import pymc as pm

        return pm.Bernoulli.dist(logit_p=eta)

    def link(self, mean: np.ndarray) -> np.ndarray:
        return special.logit(mean)

    def inverse_link(self, eta: np.ndarray) -> np.ndarray:
        return special.expit(eta)

    def predictive(self, mean: np.ndarray, variance: np.ndarray, dispersion: np.ndarray) -> Classes:
        if not np.any(variance):
            return Classes(mean[None])
        # By quadrature, since the probit approximation overstates the chance of a rare event.
        logits = mean[..., None] + np.sqrt(variance)[..., None] * NODES
        yes, no = (special.expit((side * logits).clip(min=-700)) @ WEIGHTS for side in (1, -1))
        return Classes((np.log(yes) - np.log(no))[None])
