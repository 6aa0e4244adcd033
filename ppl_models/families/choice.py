"""The family for an outcome: the one that the user named, with a part of their own for far values."""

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


def choose_family(
    name: str,
    auto: type[Family],
    y: pd.Series,
    weight: np.ndarray,
    far: np.ndarray,
    limits: tuple[float, float] | None,
    has_exposure: bool,
) -> Family:
    """`auto` is the estimator's own default. With an exposure, that is the negative binomial or a gamma.

    The `far` outcomes get parts of their own. `limits` are the declared bounds, if any.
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
    if far.any():
        family, usual = kind.for_outcome(y[~far]), y[~far]
        for side in (far & (y < usual.min()), far & (y > usual.max())):
            if side.any():
                special = Special.of(y[side].to_numpy(), weight[side], float(y.median()))
                family = TwoPart.around(family, special)
    return family if limits is None else family.within(Bounds.declared(*limits, y.to_numpy()))
