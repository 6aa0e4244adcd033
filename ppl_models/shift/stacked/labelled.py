"""The drift that target labels show: a Gaussian process, which the engine fits to their held-out errors."""

from dataclasses import dataclass, replace

import numpy as np

from ...inference import laplace
from ...inference.latent import Latent
from ...terms.expansion import Expansion
from ...terms.features import Inputs
from ...terms.inducing import InducingPoints, inputs_at
from .moments import Moments
from .outcome import Outcome

INDUCING_POINTS = 60
LEVEL, GAIN, LINES, CURVE = 0.4, 0.15, 0.15, 0.3  # shares of the variance
SCATTER_SHARE = 0.5  # of the labels' excess variance, much of which is chance
TAIL_DF, REWEIGHTINGS = 5.0, 3
MAX_SCORE = 3.0  # of a standardized column


@dataclass(frozen=True, eq=False)
class LabelledDrift:
    """A level, a gain on the prediction, lines and a smooth curve, given some labelled target rows.

    Attributes
    ----------
    center, scale : standardize the prediction and then the columns in the target, the latter by relevance.
    scatter : the variance by which the labels vary about it more than the source's rows do.
    """

    center: np.ndarray
    scale: np.ndarray
    latent: Latent
    scatter: float = 0.0
    labels: int = 0

    @classmethod
    def prior(cls, x: np.ndarray, eta: np.ndarray, relevance: np.ndarray, variance: float) -> LabelledDrift:
        """From target rows in random order, and their linear predictors."""
        columns = np.column_stack([eta, x])
        center = columns.mean(axis=0)
        scale = np.append(1 / (eta.std() + 1e-9), np.sqrt(relevance / (relevance @ x.var(axis=0) + 1e-12)))
        basis = InducingPoints.at(((columns[:INDUCING_POINTS] - center) * scale)[:, 1:])
        width = columns.shape[1] + 1
        curve = basis.part(width - 1, variance * CURVE / LEVEL)
        terms = Expansion(np.full(width, np.nan), slope_variance=variance, parts=(curve,))
        root = np.diag(np.sqrt(terms.prior_variances))
        return cls(center, scale, Latent(terms, np.zeros(1), np.zeros(terms.size), root, None))

    def given(self, x: np.ndarray, held: Moments, outcome: Outcome) -> LabelledDrift:
        """The posterior, from labelled rows and their held-out moments."""
        # The engine's prior on each standard deviation is a half-Cauchy of scale 1, so it works in `unit`.
        terms, inputs = self.latent.expansion, self.inputs(x, held.mean)
        unit = np.sqrt(terms.slope_variance)
        data = outcome.observed(inputs_at(unit * inputs.x, inputs.u), held.mean, held.dispersion)
        data = replace(data, group=None, leftover=held.variance)
        fit = laplace.fit(terms.with_variances(terms.variances / unit**2), outcome.family, data)
        for _ in range(REWEIGHTINGS if outcome.family.may_be_overdispersed else 0):
            # Each row is weighted as under Student's t, so that one far label does not move the level.
            squares = fit.residuals()[0] ** 2 / fit.data.weight
            weight = np.minimum((TAIL_DF + 1) / (TAIL_DF + squares), 1)
            fit = fit.refit(20, data=replace(data, weight=data.weight * weight))
        noise = np.median(1 / outcome.working(held.mean, held.dispersion)[1] + held.variance)
        latent = Latent(terms, np.zeros(1), unit * fit.mean, unit * fit.root, None)
        scatter = float(SCATTER_SHARE * max(fit.noise - 1, 0) * noise)
        return replace(self, latent=latent, scatter=scatter, labels=len(outcome))

    def inputs(self, x: np.ndarray, eta: np.ndarray) -> Inputs:
        z = ((np.column_stack([eta, x]) - self.center) * self.scale).clip(-MAX_SCORE, MAX_SCORE)
        gain, columns, level = z[:, :1], z[:, 1:], np.ones((len(z), 1))
        return inputs_at(np.hstack([GAIN**0.5 * gain, LINES**0.5 * columns, LEVEL**0.5 * level]), columns)

    def spread(self, x: np.ndarray, eta: np.ndarray) -> np.ndarray:
        """A root of its covariance between the rows."""
        inputs = self.inputs(x, eta)
        return self.latent.expansion.design(inputs, inputs.x) @ self.latent.root

    def added_to(self, moments: Moments, x: np.ndarray) -> Moments:
        inputs = self.inputs(x, moments.mean)
        design = self.latent.expansion.design(inputs, inputs.x)
        variance = np.square(design @ self.latent.root).sum(axis=1)
        mean, total = moments.mean + design @ self.latent.mean, moments.variance + variance + self.scatter
        return replace(moments, mean=mean, variance=total, labelled_variance=variance)
