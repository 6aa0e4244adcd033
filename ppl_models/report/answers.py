"""What a fitted model says of the user's question: its effects, or the target's mean."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ..base.model import Summarized
from ..base.protocols import GivesEffects, Line, PerRow, classifies, target_of
from ..core.notices import held_warnings
from ..data.tables import Table
from ..estimands.population import estimate
from ..estimands.variation import CLEAR, in_words, is_level, probability_in_words, varies_with
from .coefficient_plots import per_row_sample, plot_coefficients
from .effect_plots import draw_effect, effect_panels
from .numbers import rounded, with_interval
from .page import Section, image

MAX_TERMS = 30
MAX_SENTENCES = 4


@dataclass(frozen=True)
class Answer:
    sentences: list[str] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)


def target_answer(name: str, model: Any, target: Table, weights: Any, confidence: float) -> Answer:
    """The target's mean or class shares, beside what the source alone suggests."""
    with held_warnings():  # the page repeats them
        found = estimate(
            model, None if target is target_of(model) else target, weights=weights, confidence=confidence
        )
    outcome, y = model.outcome_name_, model.outcome_[:, None]
    labels = [f"mean of {outcome}"]
    if classifies(model):
        y, labels = (
            y == np.arange(len(model.classes_)),
            [f"share with {outcome} = {each}" for each in model.classes_],
        )
    table = _intervals(found.set_axis(labels), confidence, "estimate for the target")
    naive = np.average(y, axis=0, weights=model.sample_weight_)
    table["in the source"] = list(map(rounded, naive, (found["upper"] - found["lower"]) / 2, strict=False))
    sentences = [
        f"The target's {label} is {value} ({confidence:.0%} interval {interval}), against {source} in the "
        "source."
        for label, value, interval, source in table.iloc[int(len(table) == 2) :]
        .head(MAX_SENTENCES)
        .itertuples()
    ]
    note = f"By {name}, corrected by its held-out errors under weights that balance source and target."
    return Answer([*sentences, *found.attrs["notes"]], [Section("The target", table.head(MAX_TERMS), note)])


def effects_answer(name: str, model: Any, confidence: float) -> Answer:
    """Empty for a model without coefficients."""
    title = f"Effects on {_outcome(model)}"
    if isinstance(model, GivesEffects):
        return _varying_effects(title, name, model, confidence)
    if isinstance(model, PerRow):
        rows = model.coefficients(per_row_sample(model, None))
        table = pd.DataFrame(
            {
                "average": rows.mean(),
                "standard deviation over rows": rows.std().where(rows.nunique() > 1, 0.0),
            }
        )
        note = f"By {name}, which gives no intervals. The Bayesian personalized models do."
        plots = (
            []
            if model.is_pooled
            else [("The coefficient that varies most.", image(plot_coefficients, model))]
        )
        return Answer([], [_terms_section(title, table, note, plots)])
    if (
        isinstance(model, Line)
        and isinstance(model, Summarized)
        and len(summary := model.summary(confidence)) > 1
    ):
        return Answer(
            [], [_terms_section(title, _intervals(summary, confidence), f"By {name}, in the data's units.")]
        )
    return Answer()


def _varying_effects(title: str, name: str, model: Any, confidence: float) -> Answer:
    ratio = model.family_.ratio_name
    scale = "ratio" if ratio else "link"
    summary = model.summary(confidence, scale)
    probability, moderators = summary["variation_probability"], varies_with(model)
    table = _intervals(summary, confidence, ratio or "estimate").assign(
        **{
            "probability that it varies": probability.map(probability_in_words),
            "varies with": [in_words(moderators[term]) or "–" for term in summary.index],
        }
    )
    note = (
        f"By {name}. Each is the {ratio or 'change in the outcome'} for one unit of its predictor, "
        "averaged over the rows, with its credible interval."
    )
    if ratio:
        note += " The intercept is the baseline, where every predictor is 0."
    if any(term.endswith(": zero") for term in summary.index):
        note += ' Terms that end in "zero" are for the odds of an outcome of exactly 0.'
    panels = effect_panels(model)
    curves = {
        each: model.effect_curve(each, None, confidence, scale) for each in {each for _, each in panels}
    }
    plots = [
        (
            f"The effect of {term} by {covariate}, with {confidence:.0%} credible intervals.",
            image(draw_effect, model, None, term, covariate, curves[covariate].loc[term], scale),
        )
        for term, covariate in panels
    ]
    if len(table) > MAX_TERMS:
        table = table.loc[probability.sort_values(ascending=False, kind="stable").index]
    return Answer(_variation_sentences(model, probability), [_terms_section(title, table, note, plots)])


def _variation_sentences(model: Any, probability: pd.Series) -> list[str]:
    moderators = varies_with(model)

    def varies(term: str) -> str:
        covariates = in_words(moderators[term]) or "the covariates"
        return f"varies with {covariates} (probability {probability_in_words(probability[term])})"

    outcome, is_slope = (
        model.outcome_name_,
        np.array([not is_level(model, term) for term in probability.index]),
    )
    slopes, levels = probability[is_slope].sort_values(ascending=False, kind="stable"), probability[~is_slope]
    clear = list(slopes.index[slopes >= CLEAR])
    sentences = [f"The effect of {term} on {outcome} {varies(term)}." for term in clear[:MAX_SENTENCES]]
    if clear[MAX_SENTENCES:]:
        sentences.append(f"So do the effects of {in_words(clear[MAX_SENTENCES:])}.")
    if not clear and len(slopes):
        sentences.append(f"No effect on {outcome} clearly varies with {in_words(model.covariate_names_)}.")
    elif len(clear) < len(slopes):
        sentences.append(f"No clear variation shows for {in_words(slopes.index[len(clear) :])}.")
    if levels.max() >= CLEAR:
        sentences.append(f"The level of {outcome} {varies(levels.idxmax())}.")
    return sentences


def _intervals(summary: pd.DataFrame, confidence: float, label: str = "estimate") -> pd.DataFrame:
    cells = [with_interval(*row) for row in summary[["estimate", "lower", "upper"]].to_numpy()]
    return pd.DataFrame(cells, summary.index, [label, f"{confidence:.0%} interval"])


def _terms_section(title: str, table: pd.DataFrame, note: str, plots: Any = ()) -> Section:
    if len(table) > MAX_TERMS:
        note += f" The table shows {MAX_TERMS} of {len(table):,} terms."
    return Section(title, table.head(MAX_TERMS).rename_axis("term"), note, plots)


def _outcome(model: Any) -> str:
    if not classifies(model):
        return model.outcome_name_
    first, second, *others = model.classes_
    return f"{model.outcome_name_}: {'each class' if others else second} against {first}"
