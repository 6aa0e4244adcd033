"""Findings about the shift from source to target."""

from collections.abc import Iterator

import numpy as np

from ...core.notices import listed
from ..overlap import Overlap
from .findings import Finding

USE_FALLBACK = (
    "Do not trust weighted fits or label-free scores: use a model that widens, and label some target rows."
)


def shift_findings(overlap: Overlap) -> Iterator[Finding]:
    balance = overlap.balance.sort_values("before", key=np.abs, ascending=False)
    shifted, largest = balance[balance["shifted"]], float(balance["before"].abs().max())
    advice = "Scores on source rows do not carry over: `fit` and `compare` both need X_target."
    if shifted.empty and overlap.unbalanced:
        message = "No single column differs between source and target, but their combinations do."
        yield Finding("shift", "note", largest, message, advice)
    elif shifted.empty:
        yield Finding("shift", "ok", largest, "No column differs between source and target beyond chance.")
    else:
        details = "; ".join(
            f"{name} by {row['before']:+.2f} sd ({row['after']:+.2f} after weighting)"
            + (f", with {row['spread']:.1f} times the spread" if not 0.8 < row["spread"] < 1.25 else "")
            for name, row in shifted.fillna({"spread": 1}).head(3).iterrows()
        )
        message = (
            f"The target differs from the source in {len(shifted)} of {len(balance)} columns: {details}."
        )
        yield Finding("shift", "note", largest, message, advice)
    if overlap.unbalanced or not shifted.empty:
        left = max([overlap.joint_gap, *shifted["after"].abs()])
        message = f"After weighting, source and target still differ by up to {left:.2f} standard deviations."
        advice = f"Weighting cannot balance {listed(overlap.unbalanced)}. {USE_FALLBACK}"
        yield Finding.check("balance", bool(overlap.unbalanced), left, message, advice)

    rows = overlap.effective_rows
    message = f"Weighted toward the target, the {len(overlap.weights):,} source rows count as {rows:,.0f}."
    yield Finding.check("weight_ess", overlap.too_few_rows, rows, message, USE_FALLBACK)
    if not np.isnan(k := overlap.pareto_k):
        limit = overlap.pareto_limit
        message = (
            f"The weights' Pareto k is {k:.2f}; above {limit:.2g}, large weights make averages unstable."
        )
        yield Finding.check("weight_pareto_k", overlap.heavy_tailed, k, message, USE_FALLBACK)
    message = f"{overlap.outside:.0%} of the target rows lie outside the source's support."
    advice = "Predictions there are extrapolations: read their intervals, and collect labels in that region."
    yield Finding.check("support", overlap.unsupported, overlap.outside, message, advice)
