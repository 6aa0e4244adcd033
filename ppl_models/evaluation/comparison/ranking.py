"""Which model predicts best, on held-out rows, by cross-validation or by PSIS-LOO."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...base.protocols import DataTree, classifies
from ...base.refitting import Sample
from ...core.notices import listed, number, warn
from ...core.options import check_number
from ...data.sample import read_weights
from ...data.tables import as_frame, read_table
from ..overlap import Overlap, estimate_log_weight, measure_overlap
from .pointwise import on_common_cells
from .request import Request
from .residuals import scores_by_residuals
from .schemes import Scored, score_held_out, score_left_out, score_refitted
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
    sample: Sample
    held_out: bool  # whether the models never saw its rows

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
        table = self.table.round({"weight": 3}).to_string(float_format=number)
        return "\n".join([self.conclusion, *self.cautions, self.method, "", table])


def compare(
    models: Mapping[str, Any] | Sequence[Any],
    X: Any = None,
    y: Any = None,
    *,
    cv: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
    X_target: Any = None,
    target_weight: Any = None,
    density_ratio: Any = None,
    confidence: float = 0.9,
    n_jobs: int | None = None,
) -> Comparison:
    """Score models by their predictive distributions, and rank them by log loss.

    Parameters
    ----------
    models : dict of models by name, or a list
        Ours; any regressor, or any classifier with `predict_proba`, alone or in a Pipeline; and with
        `cv="loo"`, ArviZ DataTrees.
    X, y : labelled rows
        Without `cv`, rows that the fitted models have not seen.
    cv : int, scikit-learn splitter or "loo"
        Fit copies of the models on each split of X; an int gives shuffled folds. "loo" is PSIS-LOO on
        the training rows of fitted models with a posterior, and needs no X or y.
    groups : a column of X, or a label for each row
        A group's rows share a fold and are one unit of the standard errors. The default is the column
        that a model names as its `groups`, or else any subjects that are evident in X. [] declares
        the rows independent.
    sample_weight : sampling weights of the labelled rows
        They weight the scores, and the fits that take them.
    X_target, target_weight : unlabelled rows, and their sampling weights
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
    if X_target is None and target_weight is not None:
        raise ValueError("target_weight weights the rows of X_target, so it needs X_target.")
    given, kept = Request(
        named,
        X,
        y,
        cv,
        groups,
        sample_weight,
        X_target,
        read_weights(target_weight, X_target, "target_weight"),
        confidence,
    ).without_coded_outcomes()
    if isinstance(cv, str) and cv == "loo":
        scored = score_left_out(given)
    elif trees := [name for name, model in named.items() if isinstance(model, DataTree)]:
        raise ValueError(f"A DataTree cannot predict new rows, so {listed(trees)} needs cv='loo'.")
    elif X is None or isinstance(cv, str):
        raise ValueError("Pass X and y, alone or with a splitter or a number as cv; or pass cv='loo'.")
    else:
        scored = score_held_out(given) if cv is None else score_refitted(given, n_jobs)
    pointwise, notes = _on_one_scale(scored)
    weights, overlap = _row_weights(scored, given, density_ratio)
    if kept is not None:
        pointwise = {name: rows.set_axis(kept[rows.index]) for name, rows in pointwise.items()}
        notes.append(f"{len(y) - len(kept):,} rows are left out, whose outcome is a declared code.")
    cautions = [*scored.cautions, *_impossible_rows(pointwise)]
    if scored.sample.sample_weight is not None:
        notes.append("Rows count by their sampling weights.")
    if overlap is not None:
        count = overlap.effective_rows
        notes.append(f"Weighted toward {len(X_target):,} unlabelled target rows, they count as {count:,.0f}.")
        cautions += _overlap_cautions(overlap)
    for caution in cautions:
        warn(caution)
    averaging = Averaging(weights, pd.factorize(scored.unit[scored.rows])[0])
    return Comparison(
        table=score_table(pointwise, averaging),
        pointwise=pointwise,
        method=" ".join([*scored.notes, *notes]),
        cautions=cautions,
        confidence=confidence,
        averaging=averaging,
        overlap=overlap,
        models=named,
        sample=scored.sample,
        held_out=cv is None,
    )


def _by_name(models: Mapping[str, Any] | Sequence[Any]) -> dict[str, Any]:
    if isinstance(models, DataTree) or not isinstance(models, Mapping | list | tuple) or not models:
        raise ValueError("models must be a dict of one or more models by name, or a list of them.")
    if isinstance(models, Mapping):
        named = {str(name): model for name, model in models.items()}
    else:
        named = {type(model).__name__: model for model in models}
    if len(named) < len(models):
        raise ValueError("Two models have the same name. Pass a dict with a distinct name for each.")
    if len({classifies(model) for model in named.values() if not isinstance(model, DataTree)}) > 1:
        raise ValueError("Classifiers and regressors cannot be compared with each other.")
    return named


def _on_one_scale(scored: Scored) -> tuple[dict[str, pd.DataFrame], list[str]]:
    """Scores with a log loss for every model, each meaning the same, and sentences on how."""
    pointwise, rows, notes = dict(scored.pointwise), scored.rows, []
    if plain := [name for name, scores in pointwise.items() if "log_loss" not in scores]:
        for name in plain:
            prediction = pointwise[name]["prediction"].to_numpy()
            scores = scores_by_residuals(prediction, scored.truth[rows], scored.unit[rows], scored.weight)
            pointwise[name] = scores.set_axis(rows)
        notes.append(
            f"For lack of a spread of their own, the predictions of {listed(plain)} get a Student t fitted "
            "to their residuals in the other scored rows."
        )
    pointwise, by_cell = on_common_cells(pointwise)
    if by_cell:
        notes.append(
            f"Only some models give exact values a probability, so in {by_cell:,} rows all are scored by the "
            "probability of the cell around the outcome."
        )
    return pointwise, notes


def _row_weights(scored: Scored, given: Request, density_ratio: Any) -> tuple[np.ndarray, Overlap | None]:
    sample = scored.sample
    if sample.X_target is None:
        return scored.weight / scored.weight.sum(), None
    if sample.X is None:
        raise ValueError("To weight DataTrees toward X_target, pass their training rows as X.")
    source = read_table(sample.X)[scored.rows]
    (target, named), labels = as_frame(sample.X_target, "X_target"), given.group_labels(sample.y)
    groups: dict[str, Any] = {} if labels is None else {"groups": labels.to_numpy()[scored.rows]}
    groups = {"groups": []} if given.independent else groups
    if labels is not None and labels.name in target:
        groups["target_groups"] = target[labels.name].to_numpy()
    if labels is not None and labels.name in source.names and not callable(density_ratio):
        # Other subjects are no shift.
        source = source.select([j for j, name in enumerate(source.names) if name != labels.name])
        target = target.drop(columns=labels.name, errors="ignore")
    target = source.read_like(target if named else target.to_numpy(), "X_target")
    weights = None if sample.sample_weight is None else scored.weight, sample.target_weight
    log_weight = estimate_log_weight(source, target, density_ratio, *weights, **groups)
    overlap = measure_overlap(source, target, log_weight, *weights, **groups)
    return overlap.weights, overlap


def _impossible_rows(pointwise: dict[str, pd.DataFrame]) -> list[str]:
    return [
        f"The log loss of {name} is not finite in the rows at positions {listed(rows.index[impossible])}: "
        "their outcomes lie outside its family's support."
        for name, rows in pointwise.items()
        if (impossible := ~np.isfinite(rows["log_loss"])).any()
    ]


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
