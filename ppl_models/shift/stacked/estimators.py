"""The recommended estimators under covariate shift."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy import special
from sklearn.utils.validation import check_is_fitted

from ...base.estimator import Classifier, FamilyRegressor
from ...core.notices import listed
from ...data.declarations import GroupColumn, Limits, Missing
from ...data.outcomes import read_numbers
from ...data.sample import Data
from ...families.base import Family
from ...families.bernoulli import Bernoulli
from ...families.categorical import EachAgainstRest
from ...families.classes import Classes
from ...families.distributions import Predictive
from ...families.mixture import Mixture
from ...families.two_part import Spliced
from ...families.warped import Warped
from ..base import RatioOption
from .calibration import location_for
from .factor import Factor
from .model import Stacked
from .moments import Moments


class ShiftRegressor(Stacked, FamilyRegressor):
    """Sharp and unbiased where the source has evidence, and wide where it has none.

    It stacks two Gaussian processes, a forest and boosted trees on held-out rows, and puts one distribution
    around their mean. It handles skewed, bounded and whole outcomes, spikes, far values, noise that varies
    with x, missing predictors, and tables with no shift at all.

    Parameters
    ----------
    family : str
        "auto" suits a warped skew t to the outcome. The others are "gaussian", "t", "poisson",
        "negativebinomial", "gamma", "hurdle_gamma" and "beta".
    exposure : column name or number, optional
        The column that a count or an amount is proportional to, such as years at risk.
    groups : column name or number, optional
        The column of subjects or clusters. Each gets a random intercept. [] declares the rows independent.
    missing : "auto" or dict
        Each column's codes for a missing value, as in {"age": [99]}. Rows whose outcome is a declared code
        are left out. With a dict nothing else is inferred, so {} takes every value as given.
    bounds : "auto" or (low, high)
        The outcome's range, with None for an open end, as in (0, None). "auto" adopts an evident one.
    density_ratio : DensityRatio or function, optional
        A function maps rows in the user's units to log(f_target / f_source).
    random_state : int, Generator or None
        For the folds, the inducing points and the trees.
    """

    _has_slopes = False

    def __init__(
        self,
        *,
        family: str = "auto",
        exposure: str | int | None = None,
        groups: GroupColumn = None,
        missing: Missing = "auto",
        bounds: Limits = "auto",
        density_ratio: RatioOption = None,
        random_state: Any = 0,
    ) -> None:
        self.family = family
        self.bounds = bounds
        self.exposure = exposure
        self.groups = groups
        self.missing = missing
        self.density_ratio = density_ratio
        self.random_state = random_state

    def _choose_family(self, data: Data) -> Family:
        return self._family_for(data, Warped)

    def _read_labels(self, y: pd.Series) -> np.ndarray:
        return read_numbers(y)

    @property
    def _main_factors(self) -> list[Factor]:
        """The others give the chances of special outcomes."""
        return self.factors_[:1]

    def _law(self, moments: list[Moments], log_exposure: np.ndarray) -> Predictive:
        """The usual outcomes follow the source's law or, after a drift, a wider one with the same mean."""
        means, variances = self._predictors(moments, log_exposure)
        factor, usual = self.factors_[0], moments[0]
        (chance, drift), family = factor.slab(usual), factor.drift.slab_family(factor.stack.family)
        variance, rows = usual.variance + drift, chance > 0

        def with_slab(spike: Predictive) -> Predictive:
            if isinstance(spike, Spliced):
                return Spliced(with_slab(spike.usual), spike.special, spike.chance)
            eta = means[0].copy()
            eta[rows] = location_for(
                family, spike.mean()[rows], eta[rows], variance[rows], usual.dispersion[rows]
            )
            return Mixture([spike, family.predictive(eta, variance, usual.dispersion)], [1 - chance, chance])

        law = self.family_.distribution(means, variances, usual.dispersion)
        return with_slab(law) if rows.any() else law

    def _expected(self, law: Predictive) -> np.ndarray:
        return law.mean()

    def _expected_given(self, etas: np.ndarray) -> np.ndarray:
        return self.family_.expected(etas)


class ShiftClassifier(Stacked, Classifier):
    """ShiftRegressor's model for two or more classes. Outside the source, its probabilities even out.

    Parameters
    ----------
    groups, missing, density_ratio, random_state : as for `ShiftRegressor`.
    """

    _takes_many_classes = True

    def __init__(
        self,
        *,
        groups: GroupColumn = None,
        missing: Missing = "auto",
        density_ratio: RatioOption = None,
        random_state: Any = 0,
    ) -> None:
        self.groups = groups
        self.missing = missing
        self.density_ratio = density_ratio
        self.random_state = random_state

    def _choose_family(self, data: Data) -> Family:
        return Bernoulli() if len(self.classes_) == 2 else EachAgainstRest(classes=len(self.classes_))

    def _read_labels(self, y: pd.Series) -> np.ndarray:
        codes = pd.Index(self.classes_).get_indexer(y.astype(object).infer_objects())
        if (codes < 0).any():
            raise ValueError(
                f"y_target has classes that y does not: {listed(y[codes < 0].unique().tolist())}."
            )
        return codes.astype(float)

    def _predictors(self, moments: list[Moments], log_exposure: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A class has no tails, so only the drift's variance matters."""
        means, variances = super()._predictors(moments, log_exposure)
        drifts = [
            np.multiply(*factor.slab(each)) for factor, each in zip(self.factors_, moments, strict=True)
        ]
        return means, variances + drifts

    def _law(self, moments: list[Moments], log_exposure: np.ndarray) -> Classes:
        return self.family_.distribution(*self._predictors(moments, log_exposure), moments[0].dispersion)

    def _expected(self, law: Classes) -> np.ndarray:
        return law.probabilities().T

    def _expected_given(self, etas: np.ndarray) -> np.ndarray:
        if len(etas) == 1:
            return special.expit(etas[0])
        return special.softmax(special.log_expit(np.moveaxis(etas, 0, -1)), axis=-1)


def suggest_labels(model: ShiftRegressor | ShiftClassifier, X: Any, n: int = 20) -> np.ndarray:
    """The positions of the `n` rows of X that are most worth labelling, the best first.

    Their labels, passed to `fit` as `y_target`, say most about how far the relation has moved over all of X.
    """
    if not isinstance(model, Stacked):
        raise TypeError(
            f"suggest_labels needs a ShiftRegressor or a ShiftClassifier, not {type(model).__name__}."
        )
    check_is_fitted(model)
    if not isinstance(n, Integral) or not 0 < n <= len(X):
        raise ValueError(f"n must be a whole number from 1 to the {len(X):,} rows of X, not {n!r}.")
    return model._suggest_labels(X, int(n))
