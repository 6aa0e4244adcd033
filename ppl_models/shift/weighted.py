"""Importance-weighted least squares."""

from typing import Any

import numpy as np
from scipy.special import softmax

from ..core.notices import number
from ..core.options import check_number
from ..data.declarations import GroupColumn
from ..data.folds import splits
from ..data.sample import Data
from ..linear.evidence import gather
from ..linear.simple import WeightedLine, least_squares
from .base import RatioOption, ShiftAware
from .ratio.density_ratio import DensityRatio

FLATTENINGS = np.linspace(0, 1, 6)
FOLDS = 5


class ImportanceWeightedRegressor(ShiftAware, WeightedLine):
    """Least squares with each source row weighted by (f_target / f_source)^flattening (IWLS, AIWLS).

    Parameters
    ----------
    flattening : float from 0 to 1, or "cv"
        0 is least squares and 1 is full weighting. "cv" chooses by importance-weighted log loss on
        held-out source rows, and needs no target labels.
    density_ratio : DensityRatio or function, optional
        A function maps rows in the user's units to log(f_target / f_source).
    groups, plug_in
        As in `LeastSquaresRegressor`.
    random_state : int, Generator or None
        For the folds of "cv".

    Attributes
    ----------
    coef_, intercept_, sigma_ : the line and its noise, in the user's units.
    flattening_ : the flattening used.
    """

    def __init__(
        self,
        *,
        flattening: float | str = 1.0,
        density_ratio: RatioOption = None,
        groups: GroupColumn = None,
        plug_in: bool = False,
        random_state: Any = 0,
    ) -> None:
        self.flattening = flattening
        self.density_ratio = density_ratio
        self.groups = groups
        self.plug_in = plug_in
        self.random_state = random_state

    def _fit(self, data: Data) -> None:
        x = self.design_.matrix(data.table)
        if self.flattening == "cv":
            self.flattening_ = self._choose_flattening(data, x)
        else:
            self.flattening_ = check_number("flattening, unless it is 'cv',", self.flattening, 0, 1)
        self._fit_weighted(data, x, _weights(data, self.flattening_))

    def _study_design(self) -> list[str]:
        lines = [
            f"Rows are weighted by w^{number(self.flattening_)}, which is taken as known.",
            ratio_in_words(self),
        ]
        if self.flattening == "cv":
            lines.append(f"The power has the least weighted log loss in {FOLDS}-fold cross-validation.")
        return lines + super()._study_design()

    def _choose_flattening(self, data: Data, x: np.ndarray) -> float:
        if np.ptp(data.log_ratio) == 0:
            return 0.0
        y, log_density = self._standardized(data.y), np.empty((len(FLATTENINGS), len(data)))
        for kept, held in splits(data.table, y, FOLDS, np.random.default_rng(self.random_state), data.group):
            some, x_kept = data[kept], x[kept]
            for i, flattening in enumerate(FLATTENINGS):
                evidence = gather(x_kept, y[kept], _weights(some, flattening), some.group)
                line = least_squares(evidence, bool(self.plug_in))
                log_density[i, held] = line.predictive(x[held]).logpdf(y[held])
        return float(FLATTENINGS[np.argmax(log_density @ _weights(data, 1))])


def ratio_in_words(model: ShiftAware) -> str:
    ratio = model.density_ratio_
    if ratio is None:
        return "w = 1, since no target was given."
    if not isinstance(ratio, DensityRatio):
        return "w = f_target / f_source, from the function that was given."
    found = "" if ratio.shifted_ else " It found no shift, so w = 1."
    return f"w = f_target / f_source, estimated by DensityRatio({ratio.method!r}).{found}"


def _weights(data: Data, flattening: float) -> np.ndarray:
    return softmax(np.log(data.weight) + flattening * data.log_ratio)
