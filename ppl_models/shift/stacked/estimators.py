"""The recommended estimators under covariate shift."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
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
from ...families.warped import Warped
from ..base import RatioOption
from .factor import Factor, Moments, location_for
from .model import Stacked

MIN_SPECIAL = 25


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

    def _is_constant(self, factor: int, y: np.ndarray) -> bool:
        """A few special outcomes, such as far ones, cannot show what makes them likely."""
        return factor > 0 and y.sum() < MIN_SPECIAL

    @property
    def _main_factors(self) -> list[Factor]:
        """The others give the chances of special outcomes."""
        return self.factors_[:1]

    def _law(self, moments: list[Moments], offset: np.ndarray) -> Predictive:
        """The hedge widens the usual outcomes' distribution, and leaves its mean as it was."""
        usual, families = moments[0], [factor.stack.family for factor in self.factors_]
        means, variances = (
            np.array([each.mean for each in moments]),
            np.array([each.variance for each in moments]),
        )
        means[0] += offset
        variances[0] += usual.hedge
        mean = families[0].predictive(means[0], usual.variance, usual.dispersion).mean()
        families[0] = families[0].hedged(self.outside_ * self.factors_[0].unlabelled)
        means[0] = location_for(families[0], mean, means[0], variances[0], usual.dispersion)
        return self.family_.with_factors(families).distribution(means, variances, usual.dispersion)

    def _expected(self, law: Predictive) -> np.ndarray:
        return law.mean()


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

    def _law(self, moments: list[Moments], offset: np.ndarray) -> Classes:
        means, variances = np.array([[each.mean, each.variance + each.hedge] for each in moments]).swapaxes(
            0, 1
        )
        return self.family_.distribution(means, variances, moments[0].dispersion)

    def _expected(self, law: Classes) -> np.ndarray:
        return law.probabilities().T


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
