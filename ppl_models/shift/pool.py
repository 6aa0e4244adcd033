"""How far to trust each expert, and how wide to make it, learned from held-out rows."""

from dataclasses import dataclass

import numpy as np
import pytensor.tensor as pt
from scipy import optimize

from ..core.graphs import Graph, Tensor, compiled
from .experts import EXPERTS, Opinions
from .folds import matching_weights
from .warp import Warp

# Each expert's parameters are a column. The last column is shared: it is added to every expert's.
PRIOR_MEAN, PRIOR_STD = np.swapaxes(
    [
        [[0.7, 0.7, 0, -2, 0], [1.5, 1.5, 1.5, 1.5, 0]],  # log weight
        [[0, 0, 0, 0, 0], [0.5, 0.5, 0.5, 0.5, 0]],  # its slope in novelty
        [[0, 0, 0, 0.2, -0.1], [0.3, 0.3, 0.3, 0.1, 0.5]],  # log of the factor on the width
        [[0, 0, 0, 0, 0.1], [0.05, 0.05, 0.05, 0.05, 0.15]],  # its slope in novelty
        [[0, 0, 0, 0, 1.4], [0, 0, 0, 0, 0.7]],  # log(degrees of freedom − MIN_DF)
    ],
    0,
    1,
)
MIN_DF = 3.0
MAX_EVIDENCE = 500  # rows' worth; folds reuse rows, and only resemble the target
NEAR = 0.1  # differences among distances far below this say nothing
NOVELTY_RANGE = (-2, 4)
NOISE_STD = 0.3  # the prior standard deviation of the log width over rows, from all cues together
USES_X = np.array(EXPERTS)[:, None] != "base"


def degrees_of_freedom(theta: Tensor) -> Tensor:
    return MIN_DF + np.e ** theta[4, -1]


def pooled(
    theta: Tensor, beta: Tensor, novelty: Tensor, cues: Tensor, variance: Tensor, floor: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """The weights and scales, experts × rows, and the degrees of freedom of a mixture of Student's t."""
    own = (theta[:, :-1] + theta[:, -1, None])[:, :, None]
    odds = pt.exp(own[0] + own[1] * novelty)
    scale = pt.sqrt(variance * pt.exp(2 * (own[2] + own[3] * novelty + USES_X * (beta @ cues))) + floor)
    return odds / odds.sum(axis=0), scale, degrees_of_freedom(theta)


def _symbols() -> list[Tensor]:
    return [pt.dmatrix(), pt.dvector(), pt.dvector(), pt.dmatrix(), pt.dmatrix(), pt.dmatrix()]


@compiled
def _pooled() -> Graph:
    inputs = _symbols()
    return inputs, pooled(*inputs)


@compiled
def _log_loss() -> Graph:
    inputs = _symbols()
    residual, slope, importance = pt.dmatrix(), pt.dmatrix(), pt.dvector()
    weight, scale, df = pooled(*inputs)
    constant = pt.gammaln((df + 1) / 2) - pt.gammaln(df / 2) - pt.log(np.pi * df) / 2
    density = pt.exp(constant - (df + 1) / 2 * pt.log1p((residual / scale) ** 2 / df)) * slope / scale
    loss = -importance @ pt.log((weight * density).sum(axis=0) + 1e-100)
    return [*inputs, residual, slope, importance], [loss, pt.grad(loss, inputs[0]), pt.grad(loss, inputs[1])]


@dataclass(frozen=True, eq=False)
class Pool:
    theta: np.ndarray
    beta: np.ndarray  # the log width's slope in each cue
    usual: float  # the log distance of a row that is held out at random
    spread: float  # the standard deviation of the log distance over all folds
    resolution: float  # the step of a discrete outcome, or 0

    @classmethod
    def fit(
        cls,
        held: Opinions,
        y: np.ndarray,
        scales: list[Warp],
        distances: tuple[np.ndarray, np.ndarray],
        outcome: np.ndarray,
    ) -> tuple["Pool", optimize.OptimizeResult]:
        """From the experts' opinions on held-out rows with outcomes y.

        `distances` are those of rows held out at random, and of the rows that will be predicted.
        `outcome` is that of all source rows.
        """
        usual, spread = np.log(distances[0] + NEAR).mean(), max(np.log(held.distance + NEAR).std(), 0.15)
        prior = cls(PRIOR_MEAN, np.zeros(len(held.cues)), float(usual), float(spread), resolution(outcome))
        inputs = prior._inputs(held, scales)
        importance = matching_weights(inputs[0], prior.novelty(distances[1]))
        importance *= min(len(outcome) / 2, MAX_EVIDENCE)
        residual = np.array([warp(y) for warp in scales]) - held.mean
        slope = np.array([warp.slope(y) for warp in scales])

        mean = np.append(PRIOR_MEAN, prior.beta)
        unit = np.append(PRIOR_STD, np.full(len(prior.beta), NOISE_STD / np.sqrt(len(prior.beta))))

        def parameters(step: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            theta, beta = np.split(mean + unit * step, [PRIOR_MEAN.size])
            return theta.reshape(PRIOR_MEAN.shape), beta

        def objective(step: np.ndarray) -> tuple[float, np.ndarray]:
            loss, *gradients = _log_loss()(*parameters(step), *inputs, residual, slope, importance)
            return loss + step @ step / 2, unit * np.append(*gradients) + step

        start = np.zeros(len(mean))
        result = optimize.minimize(
            objective, start, jac=True, bounds=[(-8, 8)] * len(start), options={"ftol": 1e-5, "maxiter": 200}
        )
        return cls(*parameters(result.x), prior.usual, prior.spread, prior.resolution), result

    def __call__(self, opinions: Opinions, scales: list[Warp]) -> tuple[np.ndarray, np.ndarray]:
        """The weights and widths, experts × rows."""
        weight, scale, _ = _pooled()(self.theta, self.beta, *self._inputs(opinions, scales))
        return weight, scale

    @property
    def df(self) -> float:
        return float(degrees_of_freedom(self.theta))

    def novelty(self, distance: np.ndarray) -> np.ndarray:
        return ((np.log(distance + NEAR) - self.usual) / self.spread).clip(*NOVELTY_RANGE)

    def _inputs(self, opinions: Opinions, scales: list[Warp]) -> tuple[np.ndarray, ...]:
        slope = [warp.slope(warp.inverse(mean)) for warp, mean in zip(scales, opinions.mean, strict=True)]
        # This floor holds the density near or below 1 / resolution, so ties earn no more than certainty.
        floor = (self.resolution * np.array(slope)) ** 2 / (2 * np.pi)
        return self.novelty(opinions.distance), opinions.cues, opinions.variance, floor


def resolution(y: np.ndarray) -> float:
    """The usual gap between neighbouring outcomes if most rows tie with another, and otherwise 0."""
    values, position, counts = np.unique(y, return_inverse=True, return_counts=True)
    step = np.median((np.gradient(values) * (counts > 1))[position])
    if counts.max() >= max(len(y) / 4, 2):
        # A spike, such as the zeros of a censored outcome, is as wide as the nearest tenth of the rest.
        gaps = abs(y - values[counts.argmax()])
        step = max(step, np.quantile(gaps[gaps > 0], 0.1))
    return float(step)
