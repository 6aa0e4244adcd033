"""Shares between 0 and 1, with the logit link. The dispersion is one over the precision."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from ..core.graphs import Tensor, pt
from .base import Family, require_support
from .distributions import FromSciPy

NODES, WEIGHTS = special.roots_hermitenorm(9)


class Shares(FromSciPy):
    law_name = "beta"

    def crps(self, y: ArrayLike) -> np.ndarray:
        # Jordan, Krüger and Lerch (2019), "Evaluating probabilistic forecasts with scoringRules".
        a, b = self.parameters
        spread = 2 / a * np.exp(special.betaln(2 * a, 2 * b) - 2 * special.betaln(a, b))
        return y * (2 * self.cdf(y) - 1) + self.mean() * (1 - 2 * self.law.cdf(y, a + 1, b) - spread)


class Beta(Family):
    name, link_name, ratio_name = "beta", "logit", "odds ratio"
    range, max_eta = (0.0, 1.0), 30.0

    @classmethod
    def for_outcome(cls, y: pd.Series) -> Family:
        require_support(y, (y > 0) & (y < 1), cls.name, "shares above 0 and below 1")
        return cls()

    @staticmethod
    def dist(eta: Tensor, dispersion: Tensor, shape: Tensor) -> Tensor:
        import pymc as pm

        return pm.Beta.dist(pt.sigmoid(eta) / dispersion, pt.sigmoid(-eta) / dispersion)

    def information(self, eta: np.ndarray, dispersion: np.ndarray) -> np.ndarray:
        """Written out, since the curvature is negative in some rows."""
        a, b = self.inverse_link(eta) / dispersion, self.inverse_link(-eta) / dispersion
        return (a * b * dispersion) ** 2 * (special.zeta(2, a) + special.zeta(2, b))

    def starting_dispersion(self, y: np.ndarray) -> float:
        return float(y.var() / np.mean(y * (1 - y)))

    def link(self, mean: np.ndarray) -> np.ndarray:
        return special.logit(mean)

    def inverse_link(self, eta: np.ndarray) -> np.ndarray:
        return special.expit(np.clip(eta, -self.max_eta, self.max_eta))

    def predictive(self, mean: np.ndarray, variance: np.ndarray, dispersion: np.ndarray) -> Shares:
        shares = self.inverse_link(mean[..., None] + np.sqrt(variance)[..., None] * NODES)
        share, within = (np.average(each, -1, WEIGHTS) for each in (shares, shares * (1 - shares)))
        # The beta with the same two moments.
        kept = np.minimum(within / (share * (1 - share)), 1) / (1 + dispersion)
        return Shares(share * kept / (1 - kept), (1 - share) * kept / (1 - kept))
