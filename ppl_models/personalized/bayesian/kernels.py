"""Which smooth shapes to try: the covariates that look promising, and kernels over them."""

from itertools import combinations

import numpy as np
from scipy import optimize, sparse, stats

from .bases import Kernel, Smooth
from .density import joint_kernel_loss
from .evidence import Residuals
from .expansion import Rows

LENGTHS = (5.0, 1.5, 0.45)  # in standard deviations of a coordinate
LENGTH_STEP = 10 / 3
UNRELATED = 0.01  # the length at which the levels of a category share nothing
MAX_AXES = 16
BINS = 6
MIN_GRID, ROWS_PER_GRID_VALUE = 8, 5
BATCH_ROWS, BATCHES = 250, 4


def binned(rows: Rows) -> list[sparse.csr_array]:
    """For each axis, bins × rows indicators: a category's levels, or a number's quantile ranges."""
    indicators = []
    for values, categorical in zip(rows.u.T, rows.coordinates.categorical, strict=True):
        values = np.nan_to_num(values, nan=-1e9)
        bins = values if categorical else stats.rankdata(values) * BINS // (len(values) + 1)
        codes = np.unique(bins, return_inverse=True)[1]
        indicators.append(sparse.csr_array((np.ones(len(codes)), (codes, np.arange(len(codes))))))
    return indicators


def promise(state: Residuals, bins: list[sparse.csr_array]) -> np.ndarray:
    """Axes × terms: the evidence for a different slope in each bin, in standard errors above chance."""
    scores, masses = state.levers * state.residual[:, None], state.levers**2
    squares = np.array([np.mean((each @ scores) ** 2 / (each @ masses + 1e-9), axis=0) for each in bins])
    freedom = np.array([[each.shape[0]] for each in bins])
    return (np.cbrt(squares / np.mean(state.residual**2)) - 1) * np.sqrt(4.5 * freedom)  # Wilson-Hilferty


def single(axis: int, categorical: np.ndarray) -> Kernel:
    return (_factor(axis, categorical),)


def on_grid(values: np.ndarray) -> bool:
    """Whether many rows share each of some evenly spaced values, as they share dates in a panel."""
    gaps = np.diff(np.unique(values[~np.isnan(values)]))
    shared = MIN_GRID <= len(gaps) < len(values) / ROWS_PER_GRID_VALUE
    return shared and bool(gaps.std() < 0.7 * gaps.mean())  # at random places the two are equal


def simple_kernels(axes: list[int], paired: list[int], categorical: np.ndarray) -> list[Kernel]:
    singles = [(_factor(axis, categorical, length),) for axis in axes for length in LENGTHS]
    return singles + [
        tuple(_factor(k, categorical) for k in pair) for pair in combinations(sorted(paired), 2)
    ]


def neighbours(kernel: Kernel, axes: list[int], categorical: np.ndarray) -> list[Kernel]:
    """The kernel made smoother or rougher, and with one more axis."""
    rescaled = [
        tuple((k, length if length == UNRELATED else round(length * step, 4)) for k, length in kernel)
        for step in (LENGTH_STEP, 1 / LENGTH_STEP)
    ]
    others = [axis for axis in axes if axis not in dict(kernel)] if len(kernel) < 4 else []
    return rescaled + [tuple(sorted([*kernel, _factor(axis, categorical)])) for axis in others]


def joint_kernel(state: Residuals, axes: list[int], terms: np.ndarray) -> Kernel:
    """One kernel over many axes, with the lengths that best explain a few small batches of residuals."""
    residual = state.residual.copy()
    for part, place in state.fit.expansion.placed():
        if isinstance(part.basis, Smooth) and len(part.basis.kernel) > 1:
            residual += state.columns(part) @ state.fit.mean[place]
    rows, spread = state.fit.rows, residual.std() + 1e-12
    categorical, levers = rows.coordinates.categorical[axes], state.levers[:, terms]
    levers = levers / (np.sqrt(np.mean(levers**2, axis=0)) + 1e-9)
    used = np.arange(min(len(rows), BATCH_ROWS * BATCHES))
    batches = []
    for batch in np.array_split(used, -(-len(used) // BATCH_ROWS)):
        points = rows.u[batch][:, axes].T
        gaps = (points[:, :, None] - points[:, None, :]).reshape(len(axes), -1) ** 2
        gaps[categorical] = np.sign(gaps[categorical])
        gaps[:, :: len(batch) + 1] = 0
        batches.append((np.nan_to_num(gaps, nan=1.0), levers[batch], residual[batch] / spread))
    start = np.log([*[0.5 / len(axes)] * len(axes), *[0.5 / len(terms)] * len(terms), 0.5])

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        values, gradients = zip(*(joint_kernel_loss()(parameters, *batch) for batch in batches), strict=True)
        away = (parameters - start) / 3
        return sum(values) + away @ away / 2, sum(gradients) + away / 3

    options = {"maxfun": 20, "ftol": 1e-3}
    found = optimize.minimize(
        loss, start, jac=True, method="L-BFGS-B", bounds=[(-10, 5)] * len(start), options=options
    )
    lengths = np.exp(-found.x[: len(axes)] / 2)
    return tuple(
        sorted(
            (k, round(float(length), 2))
            for k, length in zip(axes, lengths, strict=True)
            if length < 10 * lengths.min()
        )
    )


def _factor(axis: int, categorical: np.ndarray, length: float = LENGTHS[1]) -> tuple[int, float]:
    return axis, UNRELATED if categorical[axis] else length
