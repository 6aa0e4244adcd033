"""One factor of the likelihood, fitted: its family, its linear predictor and its dispersion."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from ....families.base import Family
from ....inference.dispersion import Dispersion
from ....inference.latent import Latent
from ....terms.features import Inputs
from .horseshoe import Horseshoe
from .remainder import Remainder


@dataclass(frozen=True, eq=False)
class Factor:
    """
    Attributes
    ----------
    latent : the lines and, as its last `curves` parts, the curves in the predictors.
    remainder : the forest, if any. With the curves it removes the `share` of the lines' held-out loss.
    alone : the family and the dispersion of the lines alone.
    averages : each weight's feature, averaged over the population of the training rows.
    probabilities : by term, that it varies.
    working : the dispersion under which the posterior was found. `dispersion` is the one that predicts best.
    """

    family: Family
    dispersion: Dispersion
    latent: Latent
    curves: int
    remainder: Remainder | None
    share: float
    alone: tuple[Family, Dispersion]
    averages: np.ndarray
    probabilities: np.ndarray
    working: Dispersion
    horseshoe: Horseshoe

    def moments(self, inputs: Inputs, group: np.ndarray | None) -> np.ndarray:
        """The linear predictors' means and variances, without offsets: 2 × outputs × rows."""
        mean, variance = self.latent.moments(inputs, group)
        return np.array([mean + self.forest(inputs), variance])

    def forest(self, inputs: Inputs) -> np.ndarray:
        """Its mean, outputs × rows."""
        return (
            self.remainder.mean(inputs)
            if self.remainder
            else np.zeros((self.latent.expansion.outputs, len(inputs)))
        )

    def level_errors(self, weights: np.ndarray) -> np.ndarray:
        """Outputs × draws: how far each draw of the weights moves the average level."""
        expansion = self.latent.expansion
        levels = np.arange(expansion.terms)[expansion.intercepts, None] == expansion.owners
        return (levels * self.averages) @ (weights - self.latent.mean).T

    def lines(self) -> Factor:
        latent = self.latent
        if self.curves:
            expansion = replace(latent.expansion, parts=latent.expansion.parts[: -self.curves])
            root = linalg.rq(latent.root[: expansion.size], mode="economic")[0]
            latent = replace(latent, expansion=expansion, mean=latent.mean[: expansion.size], root=root)
        family, dispersion = self.alone
        averages = self.averages[: len(latent.mean)]
        return replace(
            self,
            family=family,
            dispersion=dispersion,
            latent=latent,
            curves=0,
            remainder=None,
            share=0.0,
            averages=averages,
        )
