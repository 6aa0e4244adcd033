"""The model's mathematics: its kernel, its likelihoods and its posterior."""

from typing import Any

import numpy as np
import pytensor.tensor as pt

from ...core.graphs import Graph, Tensor, compiled, softplus


def matern(squared_distance: Tensor) -> Tensor:
    """The Matérn 5/2 correlation."""
    r = pt.sqrt(5 * squared_distance + 1e-30)
    return (1 + r * (1 + r / 3)) * pt.exp(-r)


def bernoulli_logp(y: Tensor, logit: Tensor) -> Tensor:
    return y * logit - softplus(logit)


@compiled
def correlation() -> Graph:
    squared_distance = pt.dmatrix()
    return [squared_distance], [matern(squared_distance)]


@compiled
def bernoulli_derivatives() -> Graph:
    """Each row's slope of the log likelihood in its logit, and minus its curvature."""
    y, logit = pt.dvectors(2)
    slope: Tensor = pt.grad(bernoulli_logp(y, logit).sum(), logit)
    return [y, logit], [slope, pt.grad(-slope.sum(), logit)]


@compiled
def joint_kernel_loss() -> Graph:
    """Minus the log evidence of a few rows if every coefficient follows one kernel, and its gradient.

    `gaps` is axes × pairs of rows. The parameters are the logs of the axes' relevances, of the terms'
    variances and of the noise variance.
    """
    parameters, residual = pt.dvectors(2)
    gaps, x = pt.dmatrices(2)
    positive, axes, rows = pt.exp(parameters), gaps.shape[0], x.shape[0]
    kernel = matern(pt.dot(positive[:axes], gaps).reshape((rows, rows)))
    identity = pt.eye(rows)
    covariance = pt.dot(x * positive[axes:-1], x.T) * kernel + positive[-1] * identity
    root = pt.linalg.cholesky(covariance)
    whiten = pt.linalg.solve_triangular(root, identity, lower=True)
    precision = pt.dot(whiten.T, whiten)
    score = pt.dot(precision, residual)
    loss = pt.dot(residual, score) / 2 + pt.log(root[pt.arange(rows), pt.arange(rows)]).sum()
    # PyTensor's own gradient of a Cholesky factor would call the C compiler, so the chain starts after it.
    through_covariance = {covariance: (precision - score[:, None] * score) / 2}
    return [parameters, gaps, x, residual], [loss, pt.grad(None, parameters, known_grads=through_covariance)]


def pymc_model(weights: int, groups: int, classification: bool) -> Any:
    """The joint posterior of the weights, their scales and the noise, in coordinates around the fast fit.

    A weight that the data say little about (`follows` near 1) moves with its scale, which removes the
    funnel between them. For a regression, `design` and `y` may be any rotation of the weighted rows.
    """
    import pymc as pm

    def half_cauchy(log_scale: Tensor) -> Tensor:
        return log_scale - softplus(2 * log_scale)

    with pm.Model() as model:
        design, root = pm.Data("design", np.zeros((2, weights))), pm.Data("root", np.eye(weights))
        y = pm.Data("y", np.zeros(2))
        center, follows = pm.Data("center", np.zeros(weights)), pm.Data("follows", np.zeros(weights))
        group = pm.Data("group", np.zeros(weights, dtype="int32"))
        start, free = pm.Data("start", np.zeros(groups + 1)), pm.Data("free", np.ones(groups + 1))

        moves, whitened = pm.Flat("moves", shape=groups + 1), pm.Flat("whitened", shape=weights)
        log_scales = pm.Deterministic("log_scales", start + free * moves)  # the last is the noise's
        stretch = follows * (free * moves)[group]
        w = pm.Deterministic("weights", (center + root @ whitened) * pt.exp(stretch))

        pm.Potential("scale_prior", pt.sum(free * half_cauchy(log_scales) - (1 - free) * moves**2 / 2))
        pm.Potential("prior", pt.sum(pm.logp(pm.Normal.dist(0, pt.exp(log_scales[group])), w) + stretch))
        if classification:
            pm.Potential("likelihood", pt.sum(pm.Data("power", np.ones(2)) * bernoulli_logp(y, design @ w)))
        else:
            squares, rows = pt.sum((y - design @ w) ** 2), pm.Data("rows", 2.0)
            pm.Potential("likelihood", -squares / (2 * pt.exp(2 * log_scales[-1])) - rows * log_scales[-1])
    return model
