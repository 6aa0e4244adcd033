"""Amounts with exact zeros: a logistic model of the zeros, and a gamma model of the rest."""

import pandas as pd

from .base import Family, require_support
from .gamma import Gamma
from .two_part import Special, TwoPart


class HurdleGamma(TwoPart):
    name = "hurdle_gamma"

    @classmethod
    def for_outcome(cls, y: pd.Series) -> Family:
        require_support(y, y >= 0, cls.name, "amounts from 0")
        if y[y > 0].nunique() < 3:
            raise ValueError(
                f"The outcome {y.name!r} needs three different amounts above 0 for {cls.name!r}."
            )
        return cls.around(Gamma(), Special.exactly(0.0)) if (y == 0).any() else Gamma()
