"""A Pipeline transforms X but passes X_target as it is, unless `transform_input` names it.

No test of the rows can tell other units from a real shift, so this asks scikit-learn. With metadata routing
it shows a step the Pipeline itself. Without, it only tells a step where in a Pipeline it stands.
"""

from typing import Any

import numpy as np
import sklearn
from sklearn.utils.metadata_routing import MetadataRequest

from ..core.notices import warn
from ..data.ranges import far_rows
from ..data.tables import Table

REMEDY = (
    "Call sklearn.set_config(enable_metadata_routing=True), build it with transform_input=['X_target'], and "
    "fit with X_target=. The model scales and encodes by itself, so it may need no Pipeline."
)
UNTRANSFORMED = f"This Pipeline transforms X but would pass X_target untransformed. {REMEDY}"


class TargetRequest(MetadataRequest):
    """A model's routing request, which refuses an X_target that would miss the steps before the model."""

    @classmethod
    def like(cls, request: MetadataRequest) -> TargetRequest:
        guarded = cls(request.owner)
        guarded.__dict__.update(vars(request))
        return guarded

    def __sklearn_clone__(self) -> TargetRequest:
        return self.like(super().__sklearn_clone__())

    def _route_params(self, *, parent: Any, **call: Any) -> Any:
        routed = super()._route_params(parent=parent, **call)
        if routed.get("X_target") is not None and hasattr(parent, "transform_input"):
            alias = self.fit.requests["X_target"]
            is_transformed = (alias if isinstance(alias, str) else "X_target") in (
                parent.transform_input or ()
            )
            if not is_transformed and any(step not in (None, "passthrough") for _, step in parent.steps[:-1]):
                raise ValueError(UNTRANSFORMED)
        return routed


def check_pipeline(model: Any, source: Table, target: Table) -> None:
    """For what `TargetRequest` cannot see: routing is off, or something stands between Pipeline and model."""
    depth, is_routed = _depth_in_pipeline(model), sklearn.get_config()["enable_metadata_routing"]
    is_standardized = np.allclose([source.values.mean(axis=0), source.values.std(axis=0) - 1], 0)
    if not depth and not is_standardized:
        return
    pairs = zip(source.columns, target.values.T, strict=True)
    is_far = any(far_rows(column, values).mean() > 0.5 for column, values in pairs)
    if depth and not is_routed and (is_standardized or is_far):
        raise ValueError(UNTRANSFORMED)
    # A user's own wrapper hides the Pipeline, and then only the rows can show it.
    if (depth > 1 or not is_routed) if depth else is_far:
        warn(f"If a Pipeline's steps changed X, they must change X_target too. {REMEDY}")


def _depth_in_pipeline(model: Any) -> int:
    """1 for a Pipeline's last step, more inside that step, and 0 where no steps come before the model."""
    # scikit-learn's meta-estimators leave their tree of tasks on the estimator that they are fitting.
    task, depth = getattr(model, "_parent_callback_ctx", None), 1
    while task is not None:
        if "fit-final-estimator" in (task.task_name, task.source_task_name) and task.task_id > 0:
            return depth
        task, depth = task.parent, depth + 1
    return 0
