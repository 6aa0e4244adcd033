"""Formats 1 and 2, which are skops archives that name classes, as the records of format 3."""

import io
import json
import zipfile
from typing import Any

import numpy as np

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
}
# The parts of models that are fitted in another way now. format2/ evaluates them.
RETIRED = (
    "personalized.bayesian.",
    "shift.experts.",
    "shift.forest.",
    "shift.pool.",
    "shift.process.",
    "shift.warp.",
)
DRIFT = {
    "clear_shift": 0.15,
    "widening": 0.2,
    "noise_damping": 0.5,
    "evening": 0.6,
    "fallback": 0.1,
    "if_rare": 0.25,
    "if_untested": 0.5,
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
    if name.startswith("BayesianPersonalized"):  # format 1 had no remainder
        fields = _with_recoding(fields)
        lines = {"nonlinear": False, "remainder_": None} if "fitted_" in fields else {"nonlinear": False}
        return Record(f"format 2 {name}" if "fitted_" in fields else name, {**lines, **fields})
    if name == "ShiftRegressor" and "experts_" in fields:
        drift = Record("format 2 fields", {**DRIFT, "source_rows": len(fields["outcome_"])})
        return Record(f"format 2 {name}", {**fields, "drift_": drift})
    if name == "RobustRegressor" and "m_yx_" in fields and "coef_" not in fields:
        return Record(f"format 2 {name}", fields)
    if name == "BayesianLinearRegressor" and "covariance_root_" in fields:
        rest = dict(fields)
        root, df, line = rest.pop("covariance_root_"), rest.pop("df_"), rest.pop("line_").fields
        scale = np.sqrt(1 - 2 / df)
        line = {**line, "noise": line["noise"] * scale, "root": root * scale, "df": df}
        return Record(name, {**rest, "line_": Record("line", line), "plug_in": rest["inference"] == "exact"})
    if old.tag.startswith(RETIRED):
        return Record("format 2 fields", {"edges": (), **fields} if name == "Smooth" else fields)
    return Record(name, fields)


def _with_recoding(model: dict[str, Any]) -> dict[str, Any]:
    """These models recoded covariates for their density ratio from their training rows."""
    ratio = model.get("density_ratio_")
    if model.get("target_") is None or not isinstance(ratio, Record):
        return model
    training, recoded = model["training_"].fields, ratio.fields["layout_"].fields["columns"]
    columns = list(recoded)
    codes: list[np.ndarray | None] = []
    for j, (column, values) in enumerate(zip(training["columns"], training["values"].T, strict=True)):
        levels, kept = column.fields["levels"], recoded[j].fields["levels"]
        if kept[:1] != ("(rare or missing)",):
            codes.append(None)
            continue
        counts = np.bincount(values[~np.isnan(values)].astype(int), minlength=len(levels))
        new = [len(kept) - 1 if count < 2 else 0 for count in counts]
        new = [kept.index(level) if level in kept else code for level, code in zip(levels, new, strict=True)]
        columns[j] = column
        codes.append(np.array([*new, len(kept) - 1, 0]))
    present = np.maximum(np.sum(~np.isnan(training["values"]), axis=0), 1)
    fill = np.nansum(training["values"], axis=0) / present
    recoding = Record("recoding", {"columns": recoded, "codes": tuple(codes), "fill": fill, "gaps": ()})
    layout = Record("table", {**ratio.fields["layout_"].fields, "columns": tuple(columns)})
    return {
        **model,
        "density_ratio_": Record(ratio.tag, {**ratio.fields, "recoding_": recoding, "layout_": layout}),
    }
