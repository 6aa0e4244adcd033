"""The family for an outcome: the one that the user named, with a part of their own for far values."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..core.notices import listed
from ..core.options import check_choice
from .base import Family, require_support
from .beta import Beta
from .bounds import Bounds
from .gamma import Gamma
from .gaussian import Gaussian
from .hurdle_gamma import HurdleGamma
from .negative_binomial import NegativeBinomial
from .poisson import Poisson
from .student_t import StudentT
from .two_part import Special, TwoPart

NAMED: dict[str, type[Family]] = {
    each.name: each for each in (Gaussian, StudentT, Poisson, NegativeBinomial, Gamma, HurdleGamma, Beta)
}
WITH_EXPOSURE = ("poisson", "negativebinomial", "gamma", "hurdle_gamma")


def choose_family(name: str, auto: type[Family], y: pd.Series, far: np.ndarray, has_exposure: bool) -> Family:
    """For all but the `far` outcomes.

    `auto` is the estimator's own default. With an exposure, that is the negative binomial or a gamma.
    """
    check_choice("family", name, ("auto", *NAMED))
    if has_exposure and name == "auto":
        require_support(y, y >= 0, "default", "counts or amounts from 0 when there is an exposure")
        name = "negativebinomial" if (y % 1 == 0).all() else "gamma" if (y > 0).all() else "hurdle_gamma"
    if has_exposure and name not in WITH_EXPOSURE:
        raise ValueError(
            f"An exposure needs a family with a log link, {listed(WITH_EXPOSURE)}, not {name!r}."
        )
    kind = NAMED.get(name, auto)
    family = kind.for_outcome(y)  # far values must lie in the support too
    return kind.for_outcome(y[~far]) if far.any() else family


def within_evident(family: Family, y: np.ndarray, limits: tuple[float, float]) -> Family:
    """Any spike has a part of its own, so only the other outcomes say whether there is a mass at an end."""
    if np.isinf(limits).all():
        return family
    return family.within(replace(Bounds.declared(*limits, family.factors(y)[0][2]), leak=1 / len(y)))


def with_far_parts(family: Family, y: np.ndarray, weight: np.ndarray, far: np.ndarray) -> Family:
    for side in (far & (y < y[~far].min()), far & (y > y[~far].max())):
        if side.any():
            family = TwoPart.around(family, Special.of(y[side], weight[side], float(np.median(y))))
    return family
