"""Result tables as CSV files that stay text in a spreadsheet."""

from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv
from sklearn.base import is_classifier

from .inputs import Input

FORMULA = r"^(\s*[=+\-@]|[\t\r])"


def row_results(model: Any, X: pd.DataFrame, source: Input, confidence: float) -> dict[str, pd.DataFrame]:
    """Tables by file name, with a line for every row of the input. Skipped rows are blank."""
    if is_classifier(model):
        predictions = {
            "prediction": model.predict(X),
            f"probability of {model.classes_[1]}": model.predict_proba(X)[:, 1],
        }
    else:
        dist = model.predict_dist(X)
        lower, upper = dist.interval(confidence)
        predictions = {"prediction": dist.mean(), "std": dist.std(), "lower": lower, "upper": upper}
    tables = {"predictions": pd.DataFrame(predictions, X.index)}
    if hasattr(model, "covariates"):
        tables["coefficients"] = model.coefficients(X)
    if hasattr(model, "coefficient_interval"):
        tables["coefficients-lower"], tables["coefficients-upper"] = model.coefficient_interval(X, confidence)
    labels = source.cells[source.identifiers([*X.columns, model.outcome_name_])]
    return {
        name: labels.join(table, lsuffix=" (input)").rename_axis("input row")
        for name, table in tables.items()
    }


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
