"""What the commands print first: a population's mean, or who an effect differs for."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

import ppl_models as ppl

from ..core.notices import listed, number
from ..estimands.variation import CLEAR, in_words, is_level, probability_in_words, varies_with
from ..evaluation.comparison.ranking import Comparison
from .study import Rows

MAX_LINES = 60
WHOLE = "(all)"


def population_means(model: Any, source: Rows, target: Rows, confidence: float) -> pd.DataFrame:
    """For the whole target and for each subgroup, beside the plain mean of the source."""
    by, name = list(target.by), model.outcome_name_
    table = ppl.estimate(model, target.X, weights=target.weights, confidence=confidence)
    classes = table.index if is_classifier(model) else None
    outcomes = pd.DataFrame(
        {name: source.y} if classes is None else {each: source.y == each for each in classes}
    )
    weights = pd.Series(1.0 if source.weights is None else source.weights, source.y.index)
    weighted = outcomes.mul(weights, axis=0)
    table["source mean"] = weighted.sum() / weights.sum()
    order = list(source.y.cat.categories) if source.y.dtype == "category" else []
    table = _in_order(table, order)
    if not by:
        return table
    keys = [cells for _, cells in target.by.items()]
    subgroups = ppl.estimate(model, target.X, by=keys, weights=target.weights, confidence=confidence)
    subgroups = _in_order(subgroups, order)
    if list(source.by) == by:
        sums = weighted.groupby([cells for _, cells in source.by.items()], observed=True).sum()
        means = sums.div(
            weights.groupby([cells for _, cells in source.by.items()], observed=True).sum(), axis=0
        )
        found = (means[name] if classes is None else means.stack()).to_dict()
        subgroups["source mean"] = [found.get(label, np.nan) for label in subgroups.index]
    whole = table.reset_index(drop=classes is None).assign(**dict.fromkeys(by, WHOLE))
    labels = [*by, *([] if classes is None else [name])]
    return pd.concat([whole, subgroups.reset_index()]).set_index(labels)


def _in_order(table: pd.DataFrame, classes: list[Any]) -> pd.DataFrame:
    """A classifier sorts its classes by name, but a scale has its own order within each subgroup."""
    names = table.index.get_level_values(-1)
    if not classes or not names.isin(classes).all():
        return table
    subgroup = np.arange(len(table)) // names.nunique()
    return table.iloc[np.lexsort([pd.Index(classes).get_indexer(names), subgroup])]


def means_in_words(model: Any, table: pd.DataFrame, confidence: float) -> str:
    what = "shares" if is_classifier(model) else "mean"
    title = f"The target's {what} of {model.outcome_name_}, with {confidence:.0%} intervals:"
    return f"{title}\n{shown(table)}"


def effects_in_words(model: Any, tables: dict[str, pd.DataFrame], confidence: float) -> str:
    units = f", as logs of {ratio}s" if (ratio := model.family_.ratio_name) else ""
    title = f"Effects on {model.outcome_name_}{units}, with {confidence:.0%} credible intervals:"
    if is_classifier(model):
        title = f"{title[:-1]}, against the class {listed(model.classes_.tolist()[:1])}:"
    return "\n".join(
        [title, "\n\n".join(shown(tables[name]) for name in ("summary", "effects") if name in tables)]
    )


def variation_in_words(model: Any, comparison: Comparison) -> str:
    """One line for the level and one for the slopes. `model` is Bayesian, and may be the rival."""
    probability, moderators = model.variation_probability_, varies_with(model)
    levels = probability[[is_level(model, term) for term in probability.index]]
    slopes = probability.drop(levels.index).sort_values(ascending=False, kind="stable")

    def varies(term: str) -> str:
        covariates = in_words(moderators[term]) or "the covariates"
        verb = f"varies with {covariates}" if probability[term] >= CLEAR else "does not clearly vary"
        return f"{verb} (probability {probability_in_words(probability[term])})"

    level = "Apart from the groups' own effects, the level" if model.groups_ else "The level"
    lines = [f"{level} {varies(levels.idxmax())}."]
    if slopes.empty:
        return lines[0]
    if model.vary is not False:
        clear = [f"The slope of {term} {varies(term)}." for term in slopes.index[slopes >= CLEAR][:MAX_LINES]]
        lines += clear or ["No slope clearly varies."]
    *_, varying, constant = comparison.models
    gain, error = comparison.difference(constant, varying)
    lines.append(
        f"On held-out rows, varying slopes gain {gain:z.3f} ± {error:.3f} nats a row over constant ones."
    )
    return "\n".join(lines)


def shown(table: pd.DataFrame) -> str:
    rounded = table.round({"variation_probability": 2})
    return rounded.to_string(float_format=lambda value: number(value, 4), na_rep="–", max_rows=MAX_LINES)
