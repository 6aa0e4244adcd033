"""The Bayesian linear model as a PyMC model in the user's units."""

import numpy as np
import pandas as pd
import pymc as pm

from ..core.graphs import Tensor, pt
from ..data.design import Design
from ..data.groups import Groups
from ..data.sample import Data, evidence_weights

NAMES = {"X", "coef", "intercept", "level", "sigma", "sampling_weights", "obs", "predictor", "chain", "draw"}
NAMES |= {"group", "group_of_row", "group_sd", "group_z", "group_effect", "new_group", "new_group_z", "term"}


def pymc_model(
    data: Data,
    design: Design,
    groups: Groups | None,
    outcome: str,
    mean: np.ndarray,
    root: np.ndarray,
    noise: float,
    fixed: bool,
) -> pm.Model:
    """The slopes and intercept have the prior mean + root·N(0, I). `noise` is σ if `fixed`, else its scale.

    A sandwich is no generative model, so weights become powers of the likelihood, and groups random effects.
    """
    # PyMC reads a slash and "::" as nesting, and two final underscores as a transform.
    outcome = outcome.replace("/", "_").replace("::", "_").strip(":").rstrip("_") or "y"
    outcome += "_" if outcome in NAMES else ""
    with pm.Model(coords={"obs": data.position, "predictor": design.names}) as model:
        X = pm.Data("X", design.terms(data.table), dims=("obs", "predictor"))
        covariance = root[:-1, :-1] @ root[:-1, :-1].T
        sd = np.sqrt(np.diag(covariance))
        if np.allclose(covariance / np.outer(sd, sd), np.eye(len(sd))):
            coef = pm.Normal("coef", mean[:-1], sd, dims="predictor")
        else:
            lower = np.linalg.qr(root[:-1, :-1].T, mode="r").T
            coef = pm.MvNormal("coef", mean[:-1], chol=lower * np.sign(np.diag(lower)), dims="predictor")
        # The sampler moves the line's level at the predictors' means, which is nearly free of the slopes.
        pull = design.center + np.linalg.solve(root[:-1, :-1].T, root[-1, :-1])
        expected = mean[-1] + design.center @ mean[:-1]
        if np.any(np.abs(pull) > 1e-6 * (np.abs(design.center) + design.scale)):
            expected = expected + (coef - mean[:-1]) @ pull
        level = pm.Normal("level", expected, root[-1, -1])
        mu = pm.Deterministic("intercept", level - coef @ design.center) + X @ coef
        if groups is not None:
            mu += _random_effects(model, _labels(data, groups), design, X, data.y.std())
        sigma = noise if fixed else pm.HalfNormal("sigma", noise)
        observed = pm.Normal(outcome, mu, sigma, observed=data.y, dims="obs")
        if data.is_weighted:
            pm.Potential("sampling_weights", (evidence_weights(data.weight) - 1) * pm.logp(observed, data.y))
    return model


def _labels(data: Data, groups: Groups) -> pd.Series:
    """Each row's group in the user's words. A row without one is its own."""
    frame = data.table.select(groups.positions).to_frame()
    labels = pd.Series([row[0] if len(row) == 1 else str(row) for row in frame.itertuples(False, None)])
    return labels.astype(object).where(labels.notna(), [f"row {position}" for position in data.position])


def _random_effects(model: pm.Model, labels: pd.Series, design: Design, X: Tensor, scale: float) -> Tensor:
    """Each group's own level and slopes, for standardized predictors.

    `group_of_row` indexes the known groups and then the new ones, so −1 is a new group.
    """
    codes, known = pd.factorize(labels)
    model.add_coords({"group": list(known), "new_group": [0], "term": design.coefficient_names})
    sd = pm.HalfNormal("group_sd", scale, dims="term")
    z, new_z = (pm.Normal(f"{dim}_z", dims=(dim, "term")) for dim in ("group", "new_group"))
    effects = pt.concatenate([pm.Deterministic("group_effect", sd * z, dims=("group", "term")), sd * new_z])
    own = effects[pm.Data("group_of_row", codes, dims="obs")]
    return ((X - design.center) / design.scale * own[:, :-1]).sum(axis=1) + own[:, -1]
