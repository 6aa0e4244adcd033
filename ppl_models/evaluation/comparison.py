"""Which model predicts best, on held-out rows, by cross-validation or by PSIS-LOO."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import joblib
import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold, check_cv
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import has_fit_parameter

from ..core.notices import listed, progress, warn
from ..core.options import check_number
from ..data.outcomes import as_series
from ..data.tables import read_table
from .overlap import MAX_PARETO_K, Overlap, estimate_log_weight, measure_overlap
from .pointwise import classifies, score_by_loo, score_rows, trained_on
from .scores import TIED, Averaging, score_table


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """
    Attributes
    ----------
    table : a row for each model, the best first. `difference` is its mean log loss minus the best
        model's, `verdict` says whether that is beyond chance, and `weight` is its stacking weight.
    pointwise : for each model, the scores of each row, indexed by the row's position.
    cautions : reasons to doubt the table. `reliable` is true when there are none.
    overlap : with `X_target`, the importance weights and their diagnostics.
    """

    table: pd.DataFrame
    pointwise: dict[str, pd.DataFrame]
    method: str
    cautions: list[str]
    confidence: float
    averaging: Averaging
    overlap: Overlap | None
    models: dict[str, Any]
    X: Any
    y: pd.Series
    X_target: Any
    held_out: bool  # whether the models never saw X

    @property
    def reliable(self) -> bool:
        return not self.cautions

    @property
    def conclusion(self) -> str:
        best, *others = self.table.index
        if not others:
            return f"{best} has a log loss of {self.table['log_loss'].iloc[0]:.3g} nats a row."
        lead = "This ranking is not reliable. As it stands, " if self.cautions else ""
        if tied := list(self.table.index[self.table["verdict"] == TIED]):
            return f"{lead}{best} has the lowest log loss, but is not distinguishable from {', '.join(tied)}."
        gap, error = self.difference(others[0], best)
        return f"{lead}{best} predicts best, {gap:.3g} ± {error:.2g} nats a row ahead of {others[0]}."

    def difference(self, first: str, second: str) -> tuple[float, float]:
        """The first model's mean log loss minus the second's, and the paired standard error."""
        paired = self.pointwise[first]["log_loss"] - self.pointwise[second]["log_loss"]
        return self.averaging.mean(paired), self.averaging.standard_error(paired)

    def __repr__(self) -> str:
        table = self.table.round({"weight": 3}).to_string(float_format=lambda value: f"{value:.3g}")
        return "\n".join([self.conclusion, *self.cautions, self.method, "", table])


def compare(
    models: Mapping[str, Any] | Sequence[Any],
    X: Any = None,
    y: Any = None,
    *,
    cv: Any = None,
    groups: Any = None,
    X_target: Any = None,
    density_ratio: Any = None,
    confidence: float = 0.9,
    n_jobs: int | None = None,
) -> Comparison:
    """Score models by their predictive distributions, and rank them by log loss.

    Parameters
    ----------
    models : dict of models by name, or a list
        Ours, or any with `predict(X, return_std=True)` or `predict_proba`.
    X, y : labelled rows
        Without `cv`, rows that the fitted models have not seen.
    cv : int, scikit-learn splitter or "loo"
        Fit copies of the models on each split of X; an int gives shuffled folds. "loo" is PSIS-LOO on
        the training rows of fitted models with a posterior, and needs no X or y.
    groups : a label for each row
        Passed to the splitter. Standard errors then treat each group as one unit.
    X_target : unlabelled rows
        Estimate the scores in their population, by importance weighting the labelled rows.
    density_ratio : DensityRatio or function
        For those weights. The default is `DensityRatio()`.
    confidence : float
        The probability of the intervals behind `coverage` and `width`.
    n_jobs : int
        Parallel fits, on joblib's active backend.
    """
    named = _by_name(models)
    check_number("confidence", confidence, 0, 1, above=True)
    cautions = []
    if isinstance(cv, str) and cv == "loo":
        pointwise = {name: score_by_loo(name, model, confidence) for name, model in named.items()}
        X, y = _shared_training_rows(named, y)
        method = f"Scored by PSIS-LOO on {len(y):,} training rows."
        cautions += _loo_cautions(pointwise)
    elif X is None or isinstance(cv, str):
        raise ValueError("Pass X and y, alone or with a splitter or a number as cv; or pass cv='loo'.")
    else:
        y = as_series(y, X)
        groups = None if groups is None else as_series(groups, X, "groups")
        if cv is None:
            pointwise = {name: score_rows(name, model, X, y, confidence) for name, model in named.items()}
            method = f"Scored on {len(y):,} held-out rows."
            cautions += _reuse_cautions(named, X, pointwise)
        else:
            splits = _splits(cv, X, y, groups, classifies(next(iter(named.values()))))
            pointwise = _cross_validate(named, X, y, X_target, splits, confidence, n_jobs)
            scored = len(next(iter(pointwise.values())))
            method = (
                f"Scored on {scored:,} of {len(y):,} rows, held out by {len(splits)}-split cross-validation."
            )

    rows = next(iter(pointwise.values())).index.to_numpy()
    weights, overlap = np.full(len(rows), 1 / len(rows)), None
    if X_target is not None:
        source = read_table(X)[rows]
        target = source.read_like(X_target, "X_target")
        overlap = measure_overlap(source, target, estimate_log_weight(source, target, density_ratio))
        weights = overlap.weights
        method += f" Weighted toward {len(target):,} unlabelled target rows, they count as "
        method += f"{overlap.effective_rows:,.0f}."
        cautions += _overlap_cautions(overlap)
    codes = None if groups is None else pd.factorize(np.asarray(groups)[rows], use_na_sentinel=False)[0]
    averaging = Averaging(weights, codes)
    for caution in cautions:
        warn(caution)
    table = score_table(pointwise, averaging)
    return Comparison(
        table, pointwise, method, cautions, confidence, averaging, overlap, named, X, y, X_target, cv is None
    )


def _by_name(models: Mapping[str, Any] | Sequence[Any]) -> dict[str, Any]:
    if not isinstance(models, Mapping | list | tuple) or not models:
        raise ValueError("models must be a dict of one or more models by name, or a list of them.")
    pairs = (
        models.items() if isinstance(models, Mapping) else [(type(each).__name__, each) for each in models]
    )
    named = {str(name): model for name, model in pairs}
    if len(named) < len(models):
        raise ValueError("Two models have the same name. Pass a dict with a distinct name for each.")
    if len({classifies(model) for model in named.values()}) > 1:
        raise ValueError("Classifiers and regressors cannot be compared with each other.")
    return named


def _splits(cv: Any, X: Any, y: pd.Series, groups: Any, stratify: bool) -> list[tuple[Any, Any]]:
    if isinstance(cv, int | np.integer):
        if groups is not None:
            return list(GroupKFold(cv, shuffle=True, random_state=0).split(X, y, groups))
        cv = (StratifiedKFold if stratify else KFold)(cv, shuffle=True, random_state=0)
    return list(check_cv(cv).split(X, y, groups))


def _cross_validate(
    models: dict[str, Any],
    X: Any,
    y: pd.Series,
    X_target: Any,
    splits: list[tuple[Any, Any]],
    confidence: float,
    n_jobs: int | None,
) -> dict[str, pd.DataFrame]:
    tasks = [(name, split) for name in models for split in splits]
    results = joblib.Parallel(n_jobs, return_as="generator")(
        joblib.delayed(_fit_and_score)(name, models[name], X, y, X_target, split, confidence)
        for name, split in tasks
    )
    frames = pd.concat(
        list(progress(results, "Cross-validating", len(tasks))), keys=[task[0] for task in tasks]
    )
    # A row that several splits hold out still counts once.
    return {name: frames.loc[name].groupby(level=0).mean() for name in models}


def _fit_and_score(
    name: str, model: Any, X: Any, y: pd.Series, X_target: Any, split: tuple[Any, Any], confidence: float
) -> pd.DataFrame:
    train, test = split
    final = model[-1] if isinstance(model, Pipeline) else model
    target = {"X_target": X_target} if X_target is not None and has_fit_parameter(final, "X_target") else {}
    try:
        fitted = clone(model, safe=False).fit(_safe_indexing(X, train), y.iloc[train], **target)
    except ValueError as error:
        raise ValueError(f"Cannot fit model {name!r} on a split: {error}") from error
    return score_rows(name, fitted, _safe_indexing(X, test), y.iloc[test], confidence).set_axis(test)


def _shared_training_rows(models: dict[str, Any], y: Any) -> tuple[Any, pd.Series]:
    first = next(iter(models.values()))
    if any(not np.array_equal(model.outcome_, first.outcome_) for model in models.values()):
        raise ValueError("cv='loo' needs models that were fitted to the same rows, in the same order.")
    if y is not None and len(y) != len(first.outcome_):
        raise ValueError("cv='loo' scores the models' own training rows, and y has other rows.")
    return first.training_.as_given(), pd.Series(first.outcome_, name=first.outcome_name_)


def _loo_cautions(pointwise: dict[str, pd.DataFrame]) -> list[str]:
    return [
        f"PSIS-LOO is unreliable for {name}: rows {listed(rows.index[high])} have a Pareto k above "
        f"{MAX_PARETO_K}. Cross-validate with cv=10 instead."
        for name, rows in pointwise.items()
        if (high := rows["pareto_k"] > MAX_PARETO_K).any()
    ]


def _reuse_cautions(models: dict[str, Any], X: Any, pointwise: dict[str, pd.DataFrame]) -> list[str]:
    reused = [name for name, model in models.items() if trained_on(model, X, pointwise[name]["y"].to_numpy())]
    advice = "so their scores flatter them. Pass held-out rows, or cv=5."
    return [f"Most of these are rows that {listed(reused)} trained on, {advice}"] if reused else []


def _overlap_cautions(overlap: Overlap) -> list[str]:
    if overlap.adequate:
        return []
    faults = {
        f"the weights leave {overlap.effective_rows:.0f} effective rows": overlap.too_few_rows,
        f"their Pareto k is {overlap.pareto_k:.2f}": overlap.heavy_tailed,
        f"{overlap.outside:.0%} of the target lies outside the labelled rows": overlap.unsupported,
        f"weighting does not balance {listed(overlap.unbalanced)}": bool(overlap.unbalanced),
    }
    reasons = "; ".join(fault for fault, present in faults.items() if present)
    return [f"The overlap is too poor to estimate target scores without labels: {reasons}."]
