"""Formats 1 and 2, which are skops archives that name classes, as the records of format 3."""

import io
import json
import zipfile
from typing import Any

from .records import Record, load_skops, map_records

# Objects whose fields have not changed, by their module and class in those formats.
TAGS = {
    "core.columns.Column": "column",
    "core.design.Design": "design",
    "core.tables.Table": "table",
    "core.posterior.Posterior": "draws",
    "linear.line.Line": "line",
    "personalized.matching.Matching": "distance matching",
    "personalized.mixture.Components": "mixture of lines",
    "personalized.neighbours.Forest": "pivot trees",
    "personalized.network.Network": "network",
    "personalized.spread.Spread": "held-out spread",
    "personalized.trend.Trend": "trend",
    "personalized.varying.LinearCoefficients": "linear coefficients",
    "shift.crossfit.ClassifierScore": "classifier score",
    "shift.crossfit.CrossFitted": "cross-fitted score",
    "shift.crossfit.KernelScore": "kernel score",
    "shift.logistic.LinearLogWeight": "linear log weight",
    "shift.logistic.QuadraticLogWeight": "quadratic log weight",
    "personalized.bayesian.bases.Box": "format 2 box",
    "personalized.bayesian.bases.Edge": "format 2 edge",
    "personalized.bayesian.bases.Smooth": "format 2 smooth",
    "personalized.bayesian.coordinates.Axis": "format 2 axis",
    "personalized.bayesian.coordinates.Coordinates": "format 2 coordinates",
    "personalized.bayesian.draws.Draws": "format 2 draws",
    "personalized.bayesian.expansion.Expansion": "format 2 expansion",
    "personalized.bayesian.expansion.Part": "format 2 part",
    "personalized.bayesian.fitted.Fitted": "format 2 fitted",
    "personalized.bayesian.noise.Noise": "format 2 noise",
    "personalized.bayesian.noise.NoiseShape": "format 2 noiseshape",
    "personalized.bayesian.pivots.PivotDoubt": "format 2 pivotdoubt",
    "personalized.bayesian.remainder.Remainder": "format 2 remainder",
    "personalized.bayesian.trees.Trees": "format 2 trees",
    "shift.experts.Experts": "format 2 experts",
    "shift.experts.Tuning": "format 2 tuning",
    "shift.forest.Forest": "format 2 forest",
    "shift.pool.Pool": "format 2 pool",
    "shift.process.Basis": "format 2 basis",
    "shift.process.Kernel": "format 2 kernel",
    "shift.process.Process": "format 2 process",
    "shift.warp.Warp": "format 2 warp",
}


class Stored(Record):
    """What skops builds in place of one of our classes."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.tag, self.fields = state.pop("class"), state


def read_skops_archive(archive: zipfile.ZipFile) -> Any:
    schema, copy = json.loads(archive.read("schema.json"), object_hook=_as_stored), io.BytesIO()
    with zipfile.ZipFile(copy, "w") as edited:
        for name in archive.namelist():
            edited.writestr(name, json.dumps(schema) if name == "schema.json" else archive.read(name))
    return map_records(load_skops(copy.getvalue(), (f"{__name__}.{Stored.__name__}",)), _upgrade)


def _as_stored(node: dict[str, Any]) -> dict[str, Any]:
    if node.get("__loader__") != "ObjectNode" or not node["__module__"].startswith("ppl_models."):
        return node
    name, state = f"{node['__module__'].removeprefix('ppl_models.')}.{node['__class__']}", node["content"]
    text = {"__class__": "str", "__module__": "builtins"}
    state["content"]["class"] = {**text, "__loader__": "JsonNode", "content": json.dumps(name)}
    state["key_types"]["content"].append({**text, "__loader__": "TypeNode"})
    return {**node, "__module__": __name__, "__class__": Stored.__name__}


def _upgrade(old: Record) -> Record:
    if old.tag in TAGS:
        return Record(TAGS[old.tag], old.fields)
    name, fields = old.tag.rpartition(".")[2], old.fields
    if name.startswith("BayesianPersonalized") and "nonlinear" not in fields:  # format 1
        fields = {**fields, "nonlinear": False, **({"remainder_": None} if "fitted_" in fields else {})}
    return Record(name, fields)
