"""The family for an outcome: the one that the user named, with a part of their own for far values."""

import numpy as np
import pandas as pd

from ..core.notices import listed, warn
from ..core.options import check_choice
from ..data.far import unexplained_far_outcomes
from ..data.sample import Data
from .base import Family, require_support
from .beta import Beta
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


def choose_family(name: str, auto: type[Family], data: Data, outcome: str, exposure: object = None) -> Family:
    """`auto` is the estimator's own default. With an exposure, that is the negative binomial or a gamma."""
    check_choice("family", name, ("auto", *NAMED))
    y = pd.Series(data.y, data.table.row_labels, name=outcome)
    if exposure is not None and name == "auto":
        require_support(y, y >= 0, "default", "counts or amounts from 0 when there is an exposure")
        name = "negativebinomial" if (y % 1 == 0).all() else "gamma" if (y > 0).all() else "hurdle_gamma"
    if exposure is not None and name not in WITH_EXPOSURE:
        raise ValueError(
            f"An exposure needs a family with a log link, {listed(WITH_EXPOSURE)}, not {name!r}."
        )
    kind = NAMED.get(name, auto)
    kind.for_outcome(y)  # far values must lie in the support too
    far = unexplained_far_outcomes(data.table, data.y / np.exp(data.offset))
    if not far.any() or np.ptp(data.y[~far]) == 0:
        return kind.for_outcome(y)
    warn(
        f"The outcome {outcome!r} is far from all others in rows {listed(y.index[far].sort_values())}, with "
        f"{listed(y[far].unique().tolist())}. Those rows count in the mean, and move no slope. If the value "
        "is a code for missing, drop them."
    )
    family, low, high = kind.for_outcome(y[~far]), y[~far].min(), y[~far].max()
    for side in (far & (data.y < low), far & (data.y > high)):
        if side.any():
            special = Special.of(data.y[side], data.weight[side], float(np.median(data.y)))
            family = TwoPart.around(family, special)
    return family
