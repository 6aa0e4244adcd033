"""One factor of the likelihood, fitted: its family, its linear predictor and its dispersion."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from ...families.base import Family
from ...inference.dispersion import Dispersion
from ...inference.latent import Latent
from ...terms.features import Inputs
from .interactions import Unresolved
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
    """

    family: Family
    dispersion: Dispersion
    latent: Latent
    curves: int
    remainder: Remainder | None
    share: float
    alone: tuple[Family, Dispersion]
    averages: np.ndarray
    unresolved: Unresolved
    probabilities: np.ndarray

    def moments(
        self, inputs: Inputs, group: np.ndarray | None, offset: np.ndarray | float
    ) -> tuple[np.ndarray, ...]:
        """The linear predictors' means and variances, outputs × rows, and each row's dispersion."""
        mean, variance = self.latent.moments(inputs, group)
        mean += self.forest(inputs) + offset
        return mean, variance, self.dispersion(inputs, mean[0])

    def forest(self, inputs: Inputs) -> np.ndarray:
        """Its mean, outputs × rows."""
        return (
            self.remainder.mean(inputs)
            if self.remainder
            else np.zeros((self.latent.expansion.outputs, len(inputs)))
        )

    def own_level(self, inputs: Inputs, group: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """The mean and variance of what the forest and a known group's effect add to each row's intercept."""
        mean = self.forest(inputs)
        variance = mean**2  # the forest may stand in for an error in a slope, so its whole size is in doubt
        if self.latent.effects and group is not None:
            effect, spread = self.latent.effects.moments(group)
            mean, variance = mean + effect, variance + spread * (group >= 0)
        return mean, variance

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
