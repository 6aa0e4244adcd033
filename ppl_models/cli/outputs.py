"""The files of a run. Its tables are CSV files that stay text in a spreadsheet."""

import argparse
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv
from sklearn.base import is_classifier

import ppl_models as ppl

from ..base.protocols import GivesIntervals
from ..core.files import staged
from ..data.declarations import group_column
from ..personalized.base import PerRowModel
from .inputs import Input
from .messages import say

FORMULA = r"^(\s*[=+\-@]|[\t\r])"


def row_results(model: Any, X: pd.DataFrame, source: Input, confidence: float) -> dict[str, pd.DataFrame]:
    """Tables by file name, with a line for every row of the input. Skipped rows are blank."""
    if is_classifier(model):
        chances = dict(zip(model.classes_, model.predict_proba(X).T, strict=True))
        shown = model.classes_[1:] if len(chances) == 2 else model.classes_
        predictions = {
            "prediction": model.predict(X),
            **{f"probability of {each}": chances[each] for each in shown},
        }
    else:
        dist = model.predict_dist(X)
        lower, upper = dist.interval(confidence)
        predictions = {"prediction": dist.mean(), "std": dist.std(), "lower": lower, "upper": upper}
    tables = {"predictions": pd.DataFrame(predictions, X.index)}
    if isinstance(model, PerRowModel):
        tables["coefficients"] = model.coefficients(X)
    if isinstance(model, GivesIntervals):
        tables["coefficients-lower"], tables["coefficients-upper"] = model.coefficient_interval(X, confidence)
    named = group_column(model.get_params().get("groups"))
    group = [name for name in X if name == named and source.has(name)]
    labels = source.cells[[*map(source.find, group), *source.identifiers([*X.columns, model.outcome_name_])]]
    return {
        name: labels.rename(columns={each: f"{each} (input)" for each in table})
        .join(table)
        .rename_axis("input row")
        for name, table in tables.items()
    }


def publish(
    args: argparse.Namespace,
    inputs: list[Path],
    tables: dict[str, pd.DataFrame],
    model: Any = None,
    comparison: Any = None,
    answer: str = "",
) -> None:
    """Write all the results or none, and then print the answer and the scores."""
    with staged(args.out) as scratch:
        write_tables(tables, scratch)
        if comparison is not None:
            say("writing the model and the report.")
            write_tables({"comparison": comparison.table}, scratch)
            ppl.save(model, scratch / "model.ppl", training_rows=args.keep_rows)
            comparison.to_html(scratch / "report.html")
        names = sorted(path.name for path in scratch.iterdir())
        for path in inputs:
            if path.resolve() in [(args.out / name).resolve() for name in names]:
                raise ValueError(f"A result would replace the input {path}. Choose another --out.")
    if "coefficients" in tables and "coefficients-lower" not in tables:  # an earlier run's would mislead
        for bound in ("lower", "upper"):
            (args.out / f"coefficients-{bound}.csv").unlink(missing_ok=True)
    if comparison is not None:
        print(f"{answer}\n\n{comparison}")
    say(f"wrote {', '.join(names)} in {args.out}.")


def write_tables(tables: dict[str, pd.DataFrame], folder: Path) -> None:
    for name, table in tables.items():
        table = table.reset_index(allow_duplicates=True)
        columns = [pa.array(_as_text(cells)) for _, cells in table.items()]
        names = list(_as_text(table.columns.to_series()))
        arrow_csv.write_csv(pa.Table.from_arrays(columns, names), folder / f"{name}.csv")


def _as_text(cells: pd.Series) -> pd.Series:
    """A leading apostrophe keeps a spreadsheet from running a cell as a formula."""
    if pd.api.types.is_numeric_dtype(cells):
        return cells
    text = cells.astype("string")
    return text.where(
        text.str.fullmatch(r"-[\d.]+").fillna(False), text.str.replace(FORMULA, r"'\1", regex=True)
    )
