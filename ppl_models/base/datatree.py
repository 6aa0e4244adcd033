"""A fitted model as the DataTree that ArviZ reads."""

from typing import Any, Protocol

import numpy as np
import pandas as pd
import xarray as xr

from ..core.notices import warn
from ..core.threads import row_blocks
from ..data.tables import Table
from ..inference.draws import Draws

MAX_POINTWISE_CELLS = 100_000_000
SAMPLE = ("chain", "draw")


class Exported(Protocol):
    training_: Table
    outcome_: np.ndarray
    outcome_name_: str
    posterior_: Draws | None

    def likelihood(self, rows: slice) -> Any: ...

    def _prior_draws(self, with_outcomes: bool) -> tuple[dict[str, np.ndarray], np.ndarray | None]: ...

    def _point_estimates(self) -> dict[str, float | pd.Series | pd.DataFrame]: ...


def build_datatree(model: Exported, pointwise: bool | None) -> xr.DataTree:
    rows = {"obs": np.arange(len(model.outcome_))}
    outcome = model.outcome_name_.replace("/", "_")  # a DataTree reads a slash as a path
    outcome += "_" if outcome in (*SAMPLE, "obs") else ""
    X = xr.DataArray(model.training_.values.copy(), {**rows, "column": model.training_.names})
    groups = {
        "observed_data": xr.Dataset({outcome: ("obs", model.outcome_.copy())}, rows),
        "constant_data": xr.Dataset({"X": X}),
    }
    posterior = model.posterior_
    if posterior is None:
        estimates = {name: xr.DataArray(value) for name, value in model._point_estimates().items()}
        return xr.DataTree.from_dict({**groups, "point_estimate": xr.Dataset(estimates)})

    if pointwise is None and posterior.size * len(model.outcome_) > MAX_POINTWISE_CELLS:
        warn("The log likelihood and the predictive groups are too large to add; `pointwise=True` adds them.")
        pointwise = False
    prior, outcomes = model._prior_draws(with_outcomes=pointwise is not False)
    if pointwise is not False:
        for group, values in {**_pointwise(model, posterior), "prior_predictive": outcomes}.items():
            if values is not None:
                groups[group] = _dataset({outcome: values}, {outcome: ["obs"]}, rows)
    for group, arrays in {
        "prior": prior,
        "log_prior": posterior.log_prior,
        "sample_stats": posterior.stats,
    }.items():
        if arrays:
            groups[group] = _dataset(arrays, posterior.dims, posterior.coords)
    return xr.DataTree.from_dict(
        {"posterior": _dataset(posterior.draws, posterior.dims, posterior.coords), **groups}
    )


def _pointwise(model: Exported, posterior: Draws) -> dict[str, np.ndarray]:
    shape = (*next(iter(posterior.draws.values())).shape[:2], len(model.outcome_))
    log_likelihood, replicates = np.empty(shape), np.empty(shape)
    rng = np.random.default_rng(0)
    for rows in row_blocks(shape[-1], posterior.size):
        likelihood = model.likelihood(rows)
        log_likelihood[..., rows] = likelihood.logpdf(model.outcome_[rows])
        replicates[..., rows] = likelihood.rvs(random_state=rng)
    return {"log_likelihood": log_likelihood, "posterior_predictive": replicates}


def _dataset(arrays: dict[str, np.ndarray], dims: dict[str, list[str]], coords: dict[str, Any]) -> xr.Dataset:
    dataset = xr.Dataset(
        {name: ((*SAMPLE, *dims.get(name, ()))[: values.ndim], values) for name, values in arrays.items()}
    )
    labels = {dim: coords.get(str(dim), pd.RangeIndex(size)) for dim, size in dataset.sizes.items()}
    return dataset.assign_coords({dim: np.asarray(values) for dim, values in labels.items()})
