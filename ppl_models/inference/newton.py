"""Damped Newton for convex losses that see each row through a linear predictor.

The objective is `mean_i loss(x_i·w + b, s, data_i) + Σ penalty·θ²/2` with θ = (w, b, s). The positive
scalar s is optional. PyTensor differentiates the loss in its two arguments, and one matrix product
turns that into the Hessian.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from ..core.graphs import Graph, Tensor, compiled, pt
from ..core.threads import row_blocks

MANY_ROWS = 50_000
THINNING = 12


@compiled
def _row_derivatives(loss: Callable[..., Tensor], arguments: int, columns: int, *options: Hashable) -> Graph:
    # Rows are independent, so the gradient of a sum over rows holds each row's own derivative.
    free, data = [pt.dvector() for _ in range(arguments)], [pt.dvector() for _ in range(columns)]
    total = loss(*free, *data, *options).sum()
    first: Tensor = pt.grad(total, free)
    second = [pt.grad(first[i].sum(), other) for i in range(arguments) for other in free[i:]]
    return [*free, *data], [total, *first, *second]


@dataclass(frozen=True, eq=False)
class RowObjective:
    loss: Callable[..., Tensor]  # loss(predictor, [s,] *data, *options), one value a row
    x: np.ndarray
    data: Sequence[np.ndarray]
    penalty: np.ndarray
    options: tuple[Hashable, ...] = ()

    @property
    def has_scalar(self) -> bool:
        return len(self.penalty) == self.x.shape[1] + 2

    def __call__(self, theta: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """The value, gradient and Hessian."""
        rows, d = self.x.shape
        derivatives = _row_derivatives(self.loss, 1 + self.has_scalar, len(self.data), *self.options)
        value, gradient, hessian = 0.0, np.zeros(len(theta)), np.zeros((len(theta), len(theta)))
        for block in row_blocks(rows, min(d, 250), cells=500_000):
            x, data = self.x[block], [column[block] for column in self.data]
            predictor = x @ theta[:d] + theta[d]
            if self.has_scalar:
                scalar = np.full(len(x), theta[-1])
                total, slope, by_s, curvature, mixed, by_s_twice = derivatives(predictor, scalar, *data)
                gradient[-1] += by_s.sum()
                hessian[-1] += np.append(mixed @ x, [mixed.sum(), by_s_twice.sum()])
            else:
                total, slope, curvature = derivatives(predictor, *data)
            value += total
            gradient[: d + 1] += np.append(slope @ x, slope.sum())
            scaled = x * np.sqrt(np.maximum(curvature, 0))[:, None]
            hessian[:d, :d] += scaled.T @ scaled
            hessian[d, : d + 1] += np.append(curvature @ x, curvature.sum())
        hessian = np.tril(hessian) + np.tril(hessian, -1).T
        return (
            value / rows + self.penalty @ theta**2 / 2,
            gradient / rows + self.penalty * theta,
            hessian / rows + np.diag(self.penalty),
        )

    def thinned(self) -> RowObjective:
        x, *data = (np.ascontiguousarray(array[::THINNING]) for array in (self.x, *self.data))
        return RowObjective(self.loss, x, data, self.penalty, self.options)


@dataclass(frozen=True, eq=False)
class Solution:
    theta: np.ndarray
    iterations: int
    converged: bool


def minimize(
    objective: RowObjective, start: np.ndarray, max_iter: int = 100, floor: float = 1e-14
) -> Solution:
    """Converged means that the next step would gain under `floor`, or a tiny share of the value."""
    if len(objective.x) > 30 * THINNING * max(len(start), 10):
        # The early, damped steps are as good on a sample of the rows.
        rough = minimize(objective.thinned(), start, max_iter, floor)
        start = rough.theta if rough.converged else start
    # The last step squares the error. With many rows, one pass fewer still leaves it far below the noise.
    tolerance = 1e-5 if len(objective.x) > MANY_ROWS else 1e-10
    theta, (value, gradient, hessian) = start, objective(start)
    for iteration in range(1, max_iter + 1):
        step = _newton_step(theta, gradient, hessian, objective.has_scalar)
        gain = -gradient @ step
        if abs(gain) <= tolerance * abs(value) + floor:
            return Solution(theta + step, iteration, True)
        for length in 0.5 ** np.arange(50):
            trial = objective(theta + length * step)
            if trial[0] <= value - 1e-4 * length * gain:
                break
        else:
            return Solution(theta, iteration, False)
        theta, (value, gradient, hessian) = theta + length * step, trial
    return Solution(theta, max_iter, False)


def _newton_step(theta: np.ndarray, gradient: np.ndarray, hessian: np.ndarray, bounded: bool) -> np.ndarray:
    step = -_solve(hessian, gradient)
    if bounded and step[-1] < -0.9 * theta[-1]:
        # Stop short of zero, and take the best step that the other parameters can then make.
        step[-1] = -0.9 * theta[-1]
        step[:-1] = -_solve(hessian[:-1, :-1], gradient[:-1] + hessian[:-1, -1] * step[-1])
    return step


def _solve(hessian: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    # NumPy's solver, because its BLAS threads and SciPy's slow each other when they take turns.
    # On a unit diagonal, a tiny ridge makes duplicated and constant columns harmless.
    scale = np.sqrt(np.where(np.diag(hessian) > 0, np.diag(hessian), 1))
    balanced = hessian / np.outer(scale, scale) + 1e-11 * np.eye(len(scale))
    return np.linalg.solve(balanced, gradient / scale) / scale
