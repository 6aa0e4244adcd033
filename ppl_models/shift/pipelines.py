"""A Pipeline transforms X but passes X_target as it is, unless it is told otherwise.

scikit-learn tells a step nothing of the steps before it, and no test of the rows can tell other units from a
real shift. So the rows are compared with those that a calling Pipeline was given.
"""

import inspect
import sys
from collections.abc import Iterator
from typing import Any

import pandas as pd

from ..data.tables import as_frame


def refuse_untransformed(X: Any, X_target: Any) -> None:
    """Raise if a Pipeline has changed X on its way here, and not X_target."""
    for given_X, given_target in _given_to_pipelines():
        if _are_from(X_target, given_target) and not _are_from(X, given_X):
            raise ValueError(
                "This Pipeline transforms X but would pass X_target untransformed. Call "
                "sklearn.set_config(enable_metadata_routing=True), build it with "
                "transform_input=['X_target'], and fit with X_target=. The model scales and encodes by "
                "itself, so it may need no Pipeline."
            )


def _given_to_pipelines() -> Iterator[tuple[Any, Any]]:
    if not (module := sys.modules.get("sklearn.pipeline")):
        return
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        call = frame.f_locals if frame.f_code.co_name in ("fit", "fit_predict", "fit_transform") else {}
        pipeline = call.get("self")
        if isinstance(pipeline, module.Pipeline) and "X_target" not in (pipeline.transform_input or ()):
            for name, rows in call.get("params", {}).items():
                if name.endswith("X_target") and rows is not None:
                    yield call.get("X"), rows


def _are_from(rows: Any, given: Any) -> bool:
    """By value: on their way, rows may have been sliced, or converted, or have lost some named columns."""
    try:
        (rows, named), (given, given_named) = as_frame(rows), as_frame(given)
    except TypeError, ValueError:  # no table, such as texts for a vectorizer
        return False
    if named and given_named and rows.columns.isin(given.columns).all():
        given = given[rows.columns]
    rows, given = _hashes(rows), _hashes(given)
    return bool((rows.to_numpy() == given.to_numpy() if len(rows) == len(given) else rows.isin(given)).all())


def _hashes(frame: pd.DataFrame) -> pd.Series:
    numbers = frame.infer_objects().select_dtypes(["number", "bool"], exclude="timedelta").columns
    return pd.util.hash_pandas_object(frame.astype(dict.fromkeys(numbers, float)), index=False)
