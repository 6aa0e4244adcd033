"""What a family supplies: a law, a link, and the predictive distribution that follows from them."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from ..core.graphs import Tensor
from ..core.notices import listed
from .bounds import Bounds
from .graphs import derivative, register

MIN_INFORMATION = 1e-8


@dataclass(frozen=True, eq=False)
class Family:
    """The law of an outcome y, in the user's units, given its linear predictor η and its dispersion.

    In the user's units the linear predictor is `center + scale · η`. `shape` holds any further
    parameters, each on a scale that makes its prior standard normal. A family with several linear
    predictors gets them as outputs × rows.
    """

    center: float = 0.0
    scale: float = 1.0
    shape: tuple[float, ...] = ()

    name: ClassVar[str]
    link_name: ClassVar[str]
    ratio_name: ClassVar[str | None] = None  # what the exponential of a coefficient is called
    range: ClassVar[tuple[float, float]] = (-np.inf, np.inf)
    max_eta: ClassVar[float] = np.inf  # beyond it, the mean would overflow or round to a bound
    has_dispersion: ClassVar[bool] = True
    # Whether the rows can vary more than the family says, in which case the posterior widens to match.
    may_be_overdispersed: ClassVar[bool] = True
    keeps_total: ClassVar[bool] = False  # whether η is the mean itself, fitted by a working likelihood
    least_noise: ClassVar[float] = 0.0  # the least share of the family's variance that the rows can have

    @classmethod
    def for_outcome(cls, y: pd.Series) -> Family:
        """The family in the outcome's units. An outcome outside its support is an error."""
        return cls()

    @staticmethod
    def dist(eta: Tensor, dispersion: Tensor, shape: Tensor) -> Tensor:
        """The law that is fitted, as a PyMC distribution. The derivatives and `observe` follow from it."""
        raise NotImplementedError

    def information(self, eta: np.ndarray, dispersion: np.ndarray) -> np.ndarray:
        """Fisher's information about η in each row. A curvature that is linear in y has it at y's mean."""
        return -self._derivative(2, self.inverse_link(eta), eta, dispersion)

    def skew_scores(self, y: np.ndarray, eta: np.ndarray, dispersion: np.ndarray) -> np.ndarray:
        """V′(μ) (y − μ) / V(μ), for Fletcher's factor. Only sparse counts need it."""
        return np.zeros(len(y))

    def starting_dispersion(self, y: np.ndarray) -> float:
        return 1.0

    def link(self, mean: np.ndarray) -> np.ndarray:
        return mean

    def inverse_link(self, eta: np.ndarray) -> np.ndarray:
        return eta

    def predictive(self, mean: np.ndarray, variance: np.ndarray, dispersion: np.ndarray) -> Any:
        """The outcome's distribution where η is normal with this mean and variance."""
        raise NotImplementedError

    @property
    def outputs(self) -> int:
        return 1

    def response(self, y: np.ndarray) -> np.ndarray:
        return (y - self.center) / self.scale

    def statistics(self, y: np.ndarray) -> np.ndarray:
        """Outputs × rows: what `link` turns into linear predictors, once it is averaged over rows."""
        return self.response(y)[None]

    def mean_statistics(self, dist: Any) -> np.ndarray:
        """Their means under one of this family's distributions."""
        return self.response(dist.mean())[None]

    def level_shift(
        self,
        wanted: np.ndarray,
        means: np.ndarray,
        variances: np.ndarray,
        dispersion: np.ndarray,
        weight: np.ndarray,
    ) -> np.ndarray:
        """What to add to each linear predictor, so that the predicted `statistics` average to `wanted`."""
        shift = np.zeros(len(means))
        for _ in range(6):
            dist = self.distribution(means + shift[:, None], variances, dispersion)
            step = self.link(wanted) - self.link(np.average(self.mean_statistics(dist), 1, weight))
            shift += np.nan_to_num(step).clip(-1, 1)
            if np.abs(step).max() < 1e-3:
                break
        return shift

    def factors(self, y: np.ndarray) -> list[tuple[Family, np.ndarray, np.ndarray]]:
        """The likelihood's independent factors, each with its family, its rows and their outcome."""
        return [(self, np.arange(len(y)), y)]

    @property
    def factor_labels(self) -> list[str | None]:
        """What to call each factor's coefficients: "" for the main one, and None if they are not reported."""
        return [""]

    def with_exposure(self, log_exposure: np.ndarray) -> Family:
        """The family for training rows with these exposures."""
        return self

    def offsets(self, log_exposure: np.ndarray, means: np.ndarray, variances: np.ndarray) -> np.ndarray:
        """What to add to the linear predictors with these moments, so that the mean follows the exposure.

        A factor's offset may depend on the later factors' moments, so those are fitted first.
        """
        offsets = np.zeros(means.shape)
        offsets[0] = log_exposure
        return offsets

    def with_factors(self, fitted: list[Family]) -> Family:
        return fitted[0]

    def with_shape(self, shape: Any) -> Self:
        return replace(self, shape=tuple(map(float, shape)))

    @property
    def support(self) -> Bounds:
        """The bounds that were declared or inferred, beyond the law's own."""
        return Bounds()

    def within(self, bounds: Bounds) -> Family:
        """The family under declared bounds. A named law only admits those that it keeps by itself."""
        if bounds.low > self.range[0] or bounds.high < self.range[1]:
            raise ValueError(
                f"The {self.name} family has its own range, {self.range[0]:g} to {self.range[1]:g}, so "
                f'bounds={bounds.ends} needs family="auto" and no exposure.'
            )
        return self

    def suited_to(self, x: np.ndarray, y: np.ndarray) -> Family:
        """The family with whatever it chooses from the predictors too."""
        return self

    @property
    def plain(self) -> Family:
        """The family without any warp of the outcome."""
        return self

    def distribution(self, means: np.ndarray, variances: np.ndarray, dispersion: np.ndarray) -> Any:
        """`predictive`, for moments that are outputs × rows."""
        return self.predictive(means[0], variances[0], dispersion)

    def given_draws(self, etas: np.ndarray, variances: np.ndarray, dispersion: np.ndarray) -> Any:
        """Under draws of η, outputs × chain × draw × rows. Their average is `distribution`."""
        return self.distribution(etas, variances, dispersion)

    def expected(self, eta: np.ndarray) -> np.ndarray:
        """The outcome's mean in the user's units, for η that is outputs × rows."""
        return self.center + self.scale * self.inverse_link(eta[0])

    def observe(self, name: str, eta: Tensor, dispersion: Tensor, shape: Tensor, **options: Any) -> Tensor:
        """The outcome as a variable of the current PyMC model. η is outputs × rows, in the user's units."""
        variance = self.scale**2 * dispersion if self.has_dispersion else None
        return register(self.dist(eta[0], variance, shape), name, **options)

    def derivatives(self, y: np.ndarray, eta: np.ndarray, dispersion: np.ndarray) -> tuple[Any, np.ndarray]:
        """The score, outputs × rows, and a root of the information, outputs × outputs × rows."""
        score = self._derivative(1, self.statistics(y)[0], eta[0], dispersion)
        information = np.maximum(self.information(eta[0], dispersion), MIN_INFORMATION)
        return score[None], np.sqrt(information)[None, None]

    def _derivative(self, order: int, y: np.ndarray, eta: np.ndarray, dispersion: np.ndarray) -> np.ndarray:
        eta = eta.clip(-self.max_eta, self.max_eta)
        rows = np.broadcast_arrays(y, eta, dispersion)
        [values] = derivative(self.dist, order)(*map(np.ravel, rows), np.array(self.shape, float))
        return values.reshape(rows[0].shape)


class LogLink(Family):
    link_name, range, max_eta = "log", (0.0, np.inf), 230.0

    def link(self, mean: np.ndarray) -> np.ndarray:
        return np.log(mean)

    def inverse_link(self, eta: np.ndarray) -> np.ndarray:
        return np.exp(np.clip(eta, -self.max_eta, self.max_eta))

    def mean_and_excess(self, mean: np.ndarray, variance: Any, dispersion: Any) -> tuple[Any, Any]:
        """The mean of exp(η), and the squared coefficient of variation with η's own added."""
        variance = np.minimum(variance, 9)  # beyond, the distribution is already as vague as it can be
        return self.inverse_link(mean + variance / 2), (1 + dispersion) * np.exp(variance) - 1


def require_support(y: pd.Series, inside: Any, family: str, support: str, advice: str = "") -> None:
    if not np.all(inside):
        raise ValueError(
            f"The outcome {y.name!r} has {listed(y[~inside].unique().tolist())} in rows "
            f"{listed(y.index[~inside])}, but the {family} family needs {support}.{advice}"
        )
