"""A small neural network of predictors and covariates, read as its linearization at each row."""

from dataclasses import dataclass

import numpy as np
import pytensor.tensor as pt

from ...core.graphs import Graph, compiled
from . import objectives
from .optimizer import minimize
from .selection import Rows


@dataclass(frozen=True, eq=False)
class Network:
    bias: float
    layers: list[np.ndarray]
    order: np.ndarray  # the columns of [u, x] as the network reads them
    n_iter: int
    converged: bool

    def theta(self, x: np.ndarray, u: np.ndarray) -> np.ndarray:
        """The gradient in the predictors, and the intercept that makes the line meet the output."""
        output, gradient = _output_and_gradient()(np.hstack([u, x])[:, self.order], *self.layers)
        slopes = gradient[:, np.argsort(self.order)][:, u.shape[1] : -1]
        return np.column_stack([slopes, self.bias + output - (slopes * x[:, :-1]).sum(axis=1)])


def fit_network(rows: Rows, width: int, penalty: float, rng: np.random.Generator) -> Network:
    # Training amplifies any difference, so the network gets the same bits in any units and column order.
    inputs = np.hstack([rows.u, rows.x]).round(6)
    order = np.lexsort(inputs[:100])
    inputs = np.ascontiguousarray(inputs[:, order])
    # A constant term is all zeros, and must not shift the draws of the others.
    used = inputs.any(axis=0)
    first = np.zeros((len(used), width))
    first[used] = rng.normal(0, np.mean(inputs**2, axis=0).sum().round(3) ** -0.5, (used.sum(), width))
    start = {
        "bias": 0.0,
        "first": first,
        "second": rng.normal(0, width**-0.5, (width + 1, width)),
        "last": rng.normal(0, 0.1 * width**-0.5, width),
        "direct": np.zeros(len(used)),
    }
    steps = {"bias": 1.0, "first": 1.0, "second": 1.0, "last": 0.3, "direct": 0.3}
    data = {"inputs": inputs, "y": rows.y.round(6), "penalty": float(penalty)}
    found = minimize(objectives.neural, start, steps, data, rows.binary, 2e-4, max_iter=2000)
    bias, *layers = found.values.values()
    return Network(float(bias), layers, order, len(found.history), found.converged)


@compiled
def _output_and_gradient() -> Graph:
    inputs, layers = pt.dmatrix(), [pt.dmatrix(), pt.dmatrix(), pt.dvector(), pt.dvector()]
    output = objectives.network(inputs, *layers)
    return [inputs, *layers], [output, pt.grad(output.sum(), inputs)]
