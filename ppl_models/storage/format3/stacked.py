"""The records of format 3's shift models as today's."""

from typing import Any

import numpy as np
from scipy import linalg

from ..records import Record


def upgrade(old: Record) -> Record:
    fields = dict(old.fields)
    match old.tag:
        case "ShiftRegressor" | "ShiftClassifier" if "factors_" in fields:
            return Record(f"format 3 {old.tag}", fields)
        case "stacked factor":
            usual = dict(zip(("variance", "process_variance"), fields["usual"].tolist(), strict=True))
            fields["usual"] = Record("format 3 usual variances", usual)
            fields["noise_features"], fields["labelled"] = fields.pop("cues"), fields["drift"]
            error = fields.pop("error")
            prior = {"error": error, "size": 0.9 * error * fields["spread"], "shift": 0.0}
            fields["drift"] = Record("drift prior", prior)
            return Record("format 3 stacked factor", fields | {"level_variance": 0.0})
        case "input scale":
            return Record(old.tag, fields | {"reach": 1.5})
        case "noise cues":
            return Record("noise features", fields)
        case "expert process":
            return _process(**fields)
        case "drift":
            return _drift(**fields)
    return old


def _process(
    relevance: Any, inducing: Any, whitener: Any, base: float, smooth: float, mean: Any, root: Any
) -> Record:
    """The weights of the smooth part came first."""
    order = np.roll(np.arange(len(mean)), -len(inducing))
    latent = _latent(inducing, whitener, smooth, base, mean[order], root[order])
    return Record("expert process", {"relevance": relevance, "latent": latent})


def _drift(features: Record, mean: Any, root: Any, scatter: float, labels: int) -> Record:
    """The level came first, and the curve's features had their own share of the variance."""
    kept = features.fields
    width, points = len(kept["center"]) + 1, kept["landmarks"]
    order = np.r_[1:width, 0, width : len(mean)]
    units = np.repeat([1, np.sqrt(0.3 / 0.4)], [width, len(points)])
    latent = _latent(points, kept["whitener"], 1.0, 0.0, units * mean[order], units[:, None] * root[order])
    own = {"center": kept["center"], "scale": kept["scale"], "scatter": scatter, "labels": labels}
    return Record("drift", own | {"latent": latent})


def _latent(points: Any, whitener: Any, variance: float, origin: float, mean: Any, root: Any) -> Record:
    """Lines, the last of them the level, and a process."""
    width, basis = (
        len(mean) - len(points),
        Record("inducing points", {"points": points, "whitener": whitener}),
    )
    part = Record("part", {"basis": basis, "term": width - 1, "rank": len(points), "variance": variance})
    expansion = Record("expansion", {"own_variances": np.ones(width), "parts": (part,)})
    weights = {"mean": mean, "root": linalg.rq(root, mode="r"), "effects": None}
    return Record("normal posterior", weights | {"expansion": expansion, "origin": np.array([origin])})
