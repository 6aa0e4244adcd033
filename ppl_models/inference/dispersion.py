"""How a family's dispersion changes from row to row, learned from held-out predictions."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize

from ..families.base import Family
from ..terms.features import Inputs

MIN_ROWS = 100
ROWS_PER_REGRESSOR, MAX_REGRESSORS = 15, 100
MAX_LEVELS = 12
MAX_WORKING = 14.0  # of a row's score over its information, so that no outlier steers the fit
LOG_RANGE = 4.0
LOWEST, HIGHEST = -28.0, 8.0
DELTA = 0.05
MIN_EVIDENCE = 4.0  # twice the log Bayes factor for any pattern
PENALTIES = np.logspace(0, 6, 19)

LogDensity = Callable[[Family, np.ndarray], np.ndarray]  # of each row's outcome, given its dispersion


@dataclass(frozen=True, eq=False)
class Dispersion:
    """exp(level + pattern). The pattern is linear in the regressors, and stays within `bounds`.

    The regressors are ramps in the linear predictor between `knots`, a row's distance from the centre and, if
    `detailed`, each coordinate.

    That predictor must not give a row's outcome away. So it has no offset, since an event may have ended the
    exposure; and it is not held out, which among like rows differs only by the outcome.
    """

    level: float = 0.0
    knots: np.ndarray | None = None
    detailed: bool = False
    slopes: np.ndarray | None = None
    bounds: tuple[float, float] = (0.0, 0.0)

    def __call__(self, inputs: Inputs, eta: np.ndarray) -> np.ndarray:
        if self.slopes is None:
            return np.full(len(inputs), np.exp(self.level))
        return np.exp(self.level + (self._regressors(inputs, eta) @ self.slopes).clip(*self.bounds))

    def refitted(
        self,
        family: Family,
        density: LogDensity,
        inputs: Inputs,
        eta: np.ndarray,
        weight: np.ndarray,
        steps: int,
    ) -> Dispersion:
        """Some steps of Fisher scoring, each a ridge regression whose penalty the evidence chooses."""
        if not family.has_dispersion or len(inputs) < MIN_ROWS:
            return self
        current = np.log(self(inputs, eta))
        count = 2 * inputs.u.shape[1] + MAX_LEVELS * inputs.coordinates.categorical.sum() // 2
        detailed = bool(count < min(MAX_REGRESSORS, len(inputs) / ROWS_PER_REGRESSOR))
        fitted = replace(self, knots=np.quantile(eta, [0.02, 0.2, 0.5, 0.8, 0.98]), detailed=detailed)
        regressors, weight = fitted._regressors(inputs, eta), weight / weight.mean()
        center = weight @ regressors / len(regressors)
        centred = regressors - center
        spectrum, rotation = np.linalg.eigh(centred.T @ (centred * weight[:, None]))
        for _ in range(steps):
            below, at, above = density(family, np.exp(current + np.array([[-DELTA], [0], [DELTA]])))
            score, curvature = (above - below) / (2 * DELTA), (2 * at - above - below) / DELTA**2
            information = max(
                weight @ curvature.clip(-2, 8) / len(at), np.mean(score.clip(-3, 3) ** 2) / 2, 1e-3
            )
            working = current + np.nan_to_num(score / information).clip(-MAX_WORKING, MAX_WORKING)
            level = float(np.clip(weight @ working / len(at), LOWEST, HIGHEST))
            moments = (weight * (working - level)) @ centred @ rotation
            total = weight @ (working - level) ** 2
            explained = np.sum(moments**2 / (spectrum + PENALTIES[:, None]), axis=1)
            evidence = -(len(at) ** 2) / (weight @ weight) * np.log(np.maximum(total - explained, 1e-300))
            evidence -= np.log1p(spectrum / PENALTIES[:, None]).sum(axis=1)
            slopes = rotation @ (moments / (spectrum + PENALTIES[evidence.argmax()]))
            if evidence.max() < evidence[-1] + MIN_EVIDENCE:
                slopes[:] = 0
            pattern = centred @ slopes
            low, high = np.quantile(pattern, [0.005, 0.995]).clip(-LOG_RANGE, LOG_RANGE)
            current, shift = level + pattern.clip(low, high), float(center @ slopes)
        return replace(fitted, level=level - shift, slopes=slopes, bounds=(low + shift, high + shift))

    def with_shape(
        self, family: Family, density: LogDensity, inputs: Inputs, eta: np.ndarray, weight: np.ndarray
    ) -> tuple[Dispersion, Family]:
        """The level and the family's shape at their posterior mode."""
        if not family.has_dispersion:
            return self, family
        start, size = self(inputs, eta), np.sqrt(weight.sum())

        def loss(values: np.ndarray) -> float:
            log_density = density(family.with_shape(values[1:]), start * np.exp(values[0]))
            return (
                float(values[1:] @ values[1:] / 2 + values[0] ** 2 / 20 - weight @ log_density.clip(min=-1e3))
                / size
            )

        bounds = [(np.clip(LOWEST - self.level, -12, 0), 6), *[(-4, 4)] * len(family.shape)]
        options = {"maxiter": 15, "gtol": 0.1, "eps": 1e-5}
        found = optimize.minimize(
            loss, [0, *family.shape], method="L-BFGS-B", bounds=bounds, options=options
        ).x
        return replace(self, level=self.level + float(found[0])), family.with_shape(found[1:])

    def _regressors(self, inputs: Inputs, eta: np.ndarray) -> np.ndarray:
        assert self.knots is not None
        width = np.diff(self.knots) + np.ptp(self.knots) / 20 + 1e-6
        regressors = [3 * ((eta[:, None] - self.knots[:-1]) / width).clip(0, 1)]
        regressors.append(np.log(np.square(inputs.x).mean(axis=1, keepdims=True) + 0.5))
        if self.detailed:
            coordinates = inputs.coordinates
            values = np.nan_to_num(inputs.u[:, ~coordinates.categorical & ~coordinates.circular]).clip(-3, 3)
            angles = inputs.u[:, coordinates.circular]
            regressors += [
                values,
                np.sqrt(values**2 + 0.25),
                *(np.nan_to_num(wave(angles)) for wave in (np.cos, np.sin)),
            ]
            for axis, codes in zip(coordinates.axes, inputs.u.T, strict=True):
                if axis.kind == "category" and axis.levels <= MAX_LEVELS:
                    regressors.append(codes[:, None] == np.arange(axis.levels))
        return np.hstack(regressors)
