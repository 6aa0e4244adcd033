"""The Gaussian process of an expert: lines and a Matérn part, fitted by the engine under any family."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from ...core.threads import in_parallel, row_blocks
from ...data.design import with_intercept
from ...families.gaussian import Gaussian
from ...inference import held_out, laplace
from ...inference.laplace import Laplace
from ...inference.latent import Latent
from ...terms.expansion import Expansion
from ...terms.features import Inputs
from ...terms.inducing import InducingPoints, inputs_at
from .kernel import MIN_NOISE, Kernel
from .outcome import Outcome

ROWS = (30_000, 100_000)  # the least and the most that it reads, and between them a tenth of all
MIN_INDUCING_POINTS, ROWS_PER_POINT = 300, 200
STEPS, TOLERANCE = 8, 1.0


@dataclass(frozen=True, eq=False)
class Process:
    """`latent` is a function of the columns times their `relevance`, which is the inverse length scale."""

    relevance: np.ndarray
    latent: Latent

    @classmethod
    def fit(cls, x: np.ndarray, outcome: Outcome, freedom: float) -> tuple[Process, Laplace]:
        """Also the engine's fit, which is of the first rows. `freedom` is as in `Kernel.tune`."""
        rows = slice(np.clip(len(outcome) // 10, *ROWS))
        x, outcome, base = x[rows], outcome[rows], outcome[rows].base()

        # The kernel is tuned on the first step of scoring, and the engine goes on from its variances.
        dispersion = outcome.dispersion(base)
        residual, information = outcome.working(base, dispersion)
        unit = float(np.mean(residual**2)) or 1.0
        kernel = Kernel.tune(x, residual / np.sqrt(unit), outcome.group, freedom)
        inputs = _inputs(x * kernel.relevance)
        basis = InducingPoints.at(inputs.u[: max(MIN_INDUCING_POINTS, len(x) // ROWS_PER_POINT)].copy())
        smooth = basis.part(x.shape[1], unit * kernel.smooth)
        terms = Expansion(
            np.append(np.full(x.shape[1], np.nan), unit),
            slope_variance=unit * kernel.linear,
            parts=(smooth,),
            group_variance=unit * kernel.between,
        )
        noise = 1.0
        if outcome.family.may_be_overdispersed:
            noise = (kernel.noise + MIN_NOISE) * unit * float(information.mean())
        leftover = np.concatenate([smooth.leftover(block) for _, block in inputs.blocks()])
        data = replace(outcome.observed(inputs, base, dispersion), leftover=leftover / noise)
        # Under least squares the first step is the last. Its variances extrapolate better than the engine's.
        steps = 0 if outcome.family.dist is Gaussian.dist else STEPS
        fit = laplace.fit(terms, outcome.family, data, noise=noise, steps=steps, tolerance=TOLERANCE)
        return cls(kernel.relevance, Latent(fit.expansion, np.array([base]), fit.mean, fit.root, None)), fit

    def held_out(self, fit: Laplace, x: np.ndarray, fold: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each training row's mean and variance without its fold. Those that `fit` lacks are new anyway."""
        (mean, variance), unread = held_out.by_fold(fit, fold[: len(fit.data)]), x[len(fit.data) :]
        means = in_parallel(lambda rows: self.predict(unread[rows]), row_blocks(len(unread), 10))
        variances = np.append(variance, np.full(len(unread), variance.mean()))
        return np.concatenate([self.base + mean, *means]), variances

    @property
    def base(self) -> float:
        return float(self.latent.origin[0])

    def inputs(self, x: np.ndarray) -> Inputs:
        return _inputs(x * self.relevance)

    def moments(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The posterior mean and variance in each row."""
        [mean], [variance] = self.latent.moments(self.inputs(x))
        return mean, variance

    def predict(self, x: np.ndarray) -> np.ndarray:
        z, (slopes, intercept, smooth) = x * self.relevance, self._weights
        return self.base + z @ slopes + intercept + self.basis.values(z, smooth)

    def slopes(self) -> np.ndarray:
        """The root mean square of the gradient at the inducing points, with the sign of its mean."""
        slopes, _, smooth = self._weights
        gradient = (slopes + self.basis.gradients(smooth)) * self.relevance
        return np.copysign(np.sqrt(np.mean(gradient**2, axis=0)), gradient.mean(axis=0))

    @property
    def basis(self) -> InducingPoints:
        [smooth] = self.latent.expansion.parts
        return cast("InducingPoints", smooth.basis)

    @property
    def _weights(self) -> list[np.ndarray]:
        return np.split(self.latent.mean, len(self.relevance) + np.arange(2))


def _inputs(z: np.ndarray) -> Inputs:
    return inputs_at(with_intercept(z), z)
