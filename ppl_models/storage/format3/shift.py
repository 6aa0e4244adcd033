"""Format 3's shift models. Their parts are today's, but every row had an allowance for drift."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

import ppl_models as ppl

from ...data.tables import Table
from ...families.student_t import degrees_of_freedom
from ...families.warped import Warped
from ...shift.stacked import factor, novelty
from ...shift.stacked.calibration import location_for
from ...shift.stacked.moments import Moments
from ...shift.stacked.stack import Covariates, Stack
from ..format2.base import Earlier


class Usual(novelty.Usual):
    def split(self, stack: Stack, given: Covariates, trend: np.ndarray | float) -> Moments:
        """The variance of gaps counted too."""
        moments, of_process = stack(given), 1.5 * (given.process_variance - self.process_variance)
        excess = np.maximum(moments.variance - self.variance, of_process).clip(min=0)
        variance = np.minimum(moments.variance, self.variance)
        return replace(moments, variance=variance, novelty=excess + (0.65 * trend) ** 2)


@dataclass(frozen=True, eq=False, kw_only=True)
class Factor(factor.Factor):
    rows: float

    def slab(self, moments: Moments) -> tuple[np.ndarray, np.ndarray]:
        """Every row had the allowance, and a small source had more."""
        learned = moments.variance - moments.labelled_variance
        learned += moments.dispersion * self.stack.family.has_dispersion
        outside = special.expit((moments.log_weight - 2.8) / 0.35) * self.drift.size / (1 + self.labels)
        return np.ones(len(learned)), moments.novelty + outside + learned * min(20 / self.rows, 1)

    def drift_share(self, moments: Moments) -> np.ndarray:
        drift = moments.labelled_variance + self.slab(moments)[1]
        return drift / (drift + self.noise(moments))


class Stacked(Earlier):
    _unanswered = ("mean_draws",)
    density_ratio_: Any

    def _moments(self, table: Table) -> list[Moments]:
        moments = super()._moments(table)  # type: ignore[misc]
        if self.density_ratio_ is None:  # then no row was outside at all
            return [replace(each, log_weight=each.log_weight - np.inf) for each in moments]
        return moments

    def _description(self) -> Any:
        return {}


class ShiftClassifier(Stacked, ppl.ShiftClassifier): ...


class ShiftRegressor(Stacked, ppl.ShiftRegressor):
    outside_: float

    def _law(self, moments: list[Moments], log_exposure: np.ndarray) -> Any:
        (means, variances), main, usual = (
            self._predictors(moments, log_exposure),
            self.factors_[0],
            moments[0],
        )
        variances -= [each.labelled_variance for each in moments]
        family = main.stack.family
        mean = family.predictive(means[0], variances[0], usual.dispersion).mean()
        variances[0] += usual.labelled_variance + main.slab(usual)[1]
        if isinstance(family, Warped):
            share, df = self.outside_ / (1 + main.labels), degrees_of_freedom(family.shape)
            df = max(1 / (1 / df + 0.75 * share), min(2.5, df))
            skew = family.shape[1] - 3 * share * family.warp.sign * (family.link_name == "warp")
            family = family.with_shape([np.log((df - 2.2) / 10) / 1.5, skew])
        means[0] = location_for(family, mean, means[0], variances[0], usual.dispersion)
        families = [family, *(other.stack.family for other in self.factors_[1:])]
        return self.family_.with_factors(families).distribution(means, variances, usual.dispersion)
