"""Findings about per-row models: whether their slopes vary, and apart from that, whether the level does."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from ...base.fitted import declared, is_independent, training_outcome
from ...base.protocols import GivesEffects, HasRemainder, RanksCovariates, classifies
from ...base.refitting import Sample, fit_copy
from ...core.notices import held_warnings
from ...data.tables import Table
from ...estimands.variation import CLEAR, in_words, is_level, probability_in_words, term_scales, varies_with
from ...personalized.bayesian.estimator import BayesianPersonalizedClassifier, BayesianPersonalizedRegressor
from ..comparison.cross_validation import Dependence, cross_validate
from ..comparison.pointwise import on_common_cells, score_rows
from ..comparison.ranking import Comparison
from ..comparison.residuals import scores_by_residuals
from ..comparison.scores import Averaging
from ..comparison.truth import Truth
from .findings import Finding
from .groups import named_groups

FOLDS = 4
ENOUGH_HELD_OUT = 2_000
LEAST_GAIN = 0.003  # nats a row: two ways of fitting the same constant slopes differ by less
MAX_ROWS = 20_000  # to refit, and to score
MIN_REFIT_ROWS = 20

# The rival's log loss minus the model's in held-out rows, and how those rows count.
Gain = tuple[pd.Series, Averaging]


def fair_rival(model: Any) -> Any:
    """An unfitted model in which the covariates have their own effects, and every slope is constant."""
    if isinstance(model, GivesEffects):
        return clone(model).set_params(vary=False, nonlinear=False, inference="laplace")
    kind = BayesianPersonalizedClassifier if classifies(model) else BayesianPersonalizedRegressor
    study = {option: declared(model, option) for option in ("covariates", "groups", "missing")}
    return kind(**study, vary=False, nonlinear=False)


def compared_gain(model: Any, comparison: Comparison) -> Gain | None:
    """From a comparison that has scored the lines and their fair rival, so that nothing is refitted."""
    if not isinstance(model, GivesEffects):
        return None
    rival = fair_rival(model)
    own = {name: each.get_params() for name, each in comparison.models.items() if type(each) is type(rival)}
    theirs, ours = (
        next((name for name in own if own[name] == rival.get_params() | {"vary": vary}), None)
        for vary in (False, declared(model, "vary"))
    )
    if theirs is None or ours is None:
        return None
    losses = comparison.pointwise
    return losses[theirs]["log_loss"] - losses[ours]["log_loss"], comparison.averaging


def personalization_findings(
    model: Any, X: Table | None, y: pd.Series | None, gain: Gain | None = None
) -> Iterator[Finding]:
    if model.is_pooled:
        return
    if isinstance(model, HasRemainder) and (share := model.remainder_share_) >= 0.005:
        message = f"A nonlinear remainder in the intercept removes {share:.0%} of the lines' held-out loss."
        advice = "The slopes are linear approximations. `without_remainder()` gives the lines alone."
        yield Finding("remainder", "note", share, message, advice)
    training = _training_sample(model)
    rarest = training.y.value_counts().min() if classifies(model) else FOLDS
    if len(training.y) < MIN_REFIT_ROWS or rarest < FOLDS:
        message = "There are too few rows to check personalization on held-out ones."
        yield Finding("personalization", "note", np.nan, message, "Collect more before you interpret it.")
        return
    with held_warnings():  # they would be about copies of the model
        bayesian = model
        if not isinstance(model, GivesEffects):
            bayesian = fit_copy(fair_rival(model).set_params(vary=None, nonlinear=True), training)
        findings = [_level(bayesian)]
        if _has_varying_slopes(model, training.X):
            findings += _slopes(model, bayesian, *(gain or _gain(model, training, X, y)))
        else:
            findings.append(Finding("personalization", "note", 0.0, "The model keeps every slope constant."))
    yield from findings


def _has_varying_slopes(model: Any, table: Table) -> bool:
    coefficients = model.coefficients(table[:: -(-len(table) // ENOUGH_HELD_OUT)])
    return bool((coefficients.std() * term_scales(model, coefficients)).max() > 1e-9 * model.y_scale_)


def _level(model: Any) -> Finding:
    probabilities = model.variation_probability_
    probabilities = probabilities[[is_level(model, term) for term in probabilities.index]]
    probability, covariates = probabilities.max(), varies_with(model)[probabilities.idxmax()]
    verdict = f"varies with {in_words(covariates) or 'the covariates'}"
    if probability < CLEAR:
        verdict = "shows no clear variation"
    message = f"The outcome's level {verdict} (probability {probability_in_words(probability)})."
    return Finding("level", "ok", float(probability), message)


def _slopes(model: Any, bayesian: Any, gain: pd.Series, averaging: Averaging) -> Iterator[Finding]:
    mean, clear = averaging.mean(gain), averaging.distinguishable(gain)
    clear &= abs(mean) > LEAST_GAIN
    verdict = "are not distinguishable from" if not clear else "beat" if mean > 0 else "lose to"
    message = (
        f"On {len(gain):,} held-out rows, varying slopes {verdict} constant ones beside the covariates' own "
        f"effects: they gain {mean:.2g} ± {averaging.standard_error(gain):.2g} nats a row."
    )
    if not clear and isinstance(model, GivesEffects):
        # Its intervals allow for that, and a real difference can be too small to help a prediction.
        advice = "Judge each difference by its interval, from `effects` or `contrast`."
        yield Finding("personalization", "note", mean, message, advice)
        return
    if clear and mean > 0 and bayesian is not model and _finds_only_curves(bayesian):
        advice = "But a curve in a predictor explains that gain. Use a Bayesian personalized model."
        yield Finding("personalization", "problem", mean, message, advice)
        return
    advice = "Do not interpret differences between rows' slopes. Use constant slopes or other covariates."
    yield Finding.check("personalization", not (clear and mean > 0), mean, message, advice)
    # Where personalization gains nothing, the weights rank noise.
    if mean > 0 and isinstance(model, RanksCovariates) and (total := model.covariate_weights_.sum()) > 0:
        shares = model.covariate_weights_.sort_values(ascending=False) / total
        named = ", ".join(f"{name} ({share:.0%})" for name, share in shares.head(5).items() if share > 0.005)
        yield Finding("covariates", "ok", shares.iloc[0], f"The covariates that matter most are {named}.")


def _finds_only_curves(bayesian: Any) -> bool:
    """A model of lines can mimic a curve in a predictor by varying its slope with a related covariate."""
    slopes = [p for term, p in bayesian.variation_probability_.items() if not is_level(bayesian, term)]
    return bool(bayesian.remainder_share_ > 0 and max(slopes) < CLEAR)


def _training_sample(model: Any) -> Sample:
    return _thinned(Sample(model.training_, training_outcome(model), model.sample_weight_))


def _thinned(sample: Sample) -> Sample:
    return sample[np.sort(np.random.default_rng(0).permutation(len(sample.y))[:MAX_ROWS])]


def _gain(model: Any, training: Sample, X: Table | None, y: pd.Series | None) -> Gain:
    is_bayesian = isinstance(model, GivesEffects)
    if isinstance(model, HasRemainder):  # it would earn the credit that is in question
        model = model.without_remainder().set_params(inference="laplace")
    pair = {"rival": fair_rival(model), "model": model}
    scored = training if y is None else _thinned(Sample(X, y))
    truth = Truth.of(scored.y, 0.9, model.classes_.tolist() if classifies(model) else ())
    dependence = Dependence.among(scored.X, truth.y, named_groups(model, scored.X), is_independent(model))
    if y is None:
        folds = dependence.deal(FOLDS, training, truth)[: -(-ENOUGH_HELD_OUT * FOLDS // len(truth))]
        pointwise = cross_validate(pair, training, truth, folds)
    else:
        fitted = {name: each if each is model else fit_copy(each, training) for name, each in pair.items()}
        pointwise = {name: score_rows(name, each, scored.X, truth) for name, each in fitted.items()}
    rows = pointwise["model"].index.to_numpy()
    unit = pd.factorize(dependence.unit[rows])[0]
    weight = np.ones(len(rows)) if scored.sample_weight is None else scored.sample_weight[rows]
    if not (is_bayesian or truth.classes):
        # The two describe their noise differently, and only their means are in question.
        pointwise = {
            name: scores_by_residuals(scores["prediction"].to_numpy(), truth[rows], unit, weight)
            for name, scores in pointwise.items()
        }
    pointwise = on_common_cells(pointwise)[0]
    return pointwise["rival"]["log_loss"] - pointwise["model"]["log_loss"], Averaging(
        weight / weight.sum(), unit
    )
