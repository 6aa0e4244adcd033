"""L-BFGS on a PyTensor objective whose parameters and data are passed by name."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytensor.sparse
import pytensor.tensor as pt
from scipy import optimize, sparse

from ...core.graphs import Graph, Tensor, compiled
from ...core.notices import progress

Signature = tuple[tuple[str, int | None], ...]  # names and numbers of axes; None for a sparse matrix


@dataclass(frozen=True, eq=False)
class Optimum:
    """`history` holds the objective at the start and after each step."""

    values: dict[str, np.ndarray]
    history: list[float]
    converged: bool


def minimize(
    objective: Callable[..., Tensor],
    start: dict[str, Any],
    steps: dict[str, Any],
    data: dict[str, Any],
    binary: bool,
    tolerance: float,
    max_iter: int = 1000,
) -> Optimum:
    """Minimize over the parameters in `start`, until a step gains under `tolerance` of the value.

    `steps` gives each parameter's natural step, the inverse square root of the objective's curvature.
    """
    graph = _value_and_gradient(objective, _signature(start), _signature(data), binary)
    shapes = {name: np.shape(value) for name, value in start.items()}
    edges = np.cumsum([np.size(value) for value in start.values()])[:-1]
    origin = _flatten(start.values())
    step = _flatten(np.broadcast_to(steps[name], shape) for name, shape in shapes.items())
    history: list[float] = []

    def unpack(moves: np.ndarray) -> dict[str, np.ndarray]:
        pieces = np.split(origin + step * moves, edges)
        return {name: piece.reshape(shapes[name]) for name, piece in zip(shapes, pieces, strict=True)}

    def evaluate(moves: np.ndarray) -> tuple[float, np.ndarray]:
        value, *gradients = graph(*unpack(moves).values(), *data.values())
        if not history:
            history.append(float(value))
        return float(value), step * _flatten(gradients)

    def record(intermediate_result: optimize.OptimizeResult) -> None:
        history.append(float(intermediate_result.fun))
        bar.update()

    options = {"ftol": tolerance, "gtol": 1e-9, "maxiter": max_iter, "maxcor": 6}
    with progress(None, f"Steps of the {objective.__name__} fit") as bar:
        result = optimize.minimize(
            evaluate, np.zeros(len(origin)), jac=True, method="L-BFGS-B", callback=record, options=options
        )
    # The objectives are smooth, so a line search fails only where rounding hides any further gain.
    return Optimum(unpack(result.x), history, bool(result.status != 1 and np.isfinite(result.fun)))


@compiled
def _value_and_gradient(
    objective: Callable[..., Tensor], free: Signature, data: Signature, binary: bool
) -> Graph:
    inputs = {
        name: pytensor.sparse.csr_dmatrix(name)
        if axes is None
        else pt.tensor(name, dtype="float64", shape=(None,) * axes)
        for name, axes in free + data
    }
    value = objective(**inputs, binary=binary)
    gradients: Tensor = pt.grad(value, [inputs[name] for name, _ in free])
    return list(inputs.values()), [value, *gradients]


def _signature(arrays: dict[str, Any]) -> Signature:
    return tuple((name, None if sparse.issparse(each) else np.ndim(each)) for name, each in arrays.items())


def _flatten(arrays: Any) -> np.ndarray:
    return np.concatenate([np.ravel(array) for array in arrays])
