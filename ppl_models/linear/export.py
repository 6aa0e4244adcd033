"""The Bayesian linear model as a PyMC model in the user's units."""

import numpy as np
import pymc as pm

from ..core.graphs import Tensor
from ..data.design import Design
from ..data.sample import Data, evidence_weights

NAMES = (
    "X",
    "coef",
    "intercept",
    "level",
    "sigma",
    "mu",
    "obs",
    "predictor",
    "group",
    "term",
    "chain",
    "draw",
)


def pymc_model(
    data: Data, design: Design, outcome: str, mean: np.ndarray, root: np.ndarray, noise: float, fixed: bool
) -> pm.Model:
    """The slopes and intercept have the prior mean + root·N(0, I). `noise` is σ if `fixed`, else its scale.

    A sandwich is no generative model, so weights become powers of the likelihood, and groups random effects.
    """
    outcome = outcome.replace("/", "_").replace("::", "_")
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
        if data.group is not None:
            mu += _random_effects(model, data.group, design, X, data.y.std())
        sigma = noise if fixed else pm.HalfNormal("sigma", noise)
        observed = pm.Normal(outcome, mu, sigma, observed=data.y, dims="obs")
        if data.is_weighted:
            pm.Potential("sampling_weights", (evidence_weights(data.weight) - 1) * pm.logp(observed, data.y))
    return model


def _random_effects(model: pm.Model, codes: np.ndarray, design: Design, X: Tensor, scale: float) -> Tensor:
    """Each group's own level and slopes, for standardized predictors."""
    labels, group = np.unique(codes, return_inverse=True)
    model.add_coords({"group": labels, "term": design.coefficient_names})
    sd = pm.HalfNormal("group_sd", scale, dims="term")
    effect = pm.Deterministic(
        "group_effect", sd * pm.Normal("group_z", dims=("group", "term")), dims=("group", "term")
    )
    return ((X - design.center) / design.scale * effect[group, :-1]).sum(axis=1) + effect[group, -1]
