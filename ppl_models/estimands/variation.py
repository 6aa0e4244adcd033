"""What a personalized model says varies, and with what."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from ..base.protocols import RanksCovariates

CLEAR = 0.9  # the probability at which a report says that an effect varies


def predictor_term(model: Any, term: str) -> str:
    """Of a term such as "dose: class b" or "dose: zero", this is "dose"."""
    return term if term in model.design_.coefficient_names else term.rpartition(": ")[0]


def is_level(model: Any, term: str) -> bool:
    return predictor_term(model, term) == "intercept"


def varies_with(model: Any) -> dict[str, list[str]]:
    """The covariates in each term's parts."""
    found: dict[str, list[str]] = {term: [] for term in model.variation_probability_.index}
    named = model.parts_[["term", "covariates"]].explode("covariates").drop_duplicates()
    for term, name in named[named["covariates"].isin(model.covariate_names_)].itertuples(index=False):
        found.setdefault(term, []).append(name)
    return found


def main_covariate(model: Any) -> str:
    if isinstance(model, RanksCovariates):
        return model.covariate_weights_.idxmax()
    return model.covariate_names_[0]


def term_scales(model: Any, terms: Iterable[str]) -> pd.Series:
    """The standard deviation of each term's predictor, and 0 for the intercept."""
    scale = dict(zip(model.design_.names, np.nan_to_num(model.design_.scale, posinf=0), strict=True))
    return pd.Series({term: scale.get(predictor_term(model, term), 0.0) for term in terms})


def in_words(names: Iterable[str], most: int = 4) -> str:
    names = list(names)
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def probability_in_words(probability: float) -> str:
    """No model is certain, so the ends are not rounded to 0 or 1."""
    return "over 0.99" if probability > 0.99 else "under 0.01" if probability < 0.01 else f"{probability:.2f}"
