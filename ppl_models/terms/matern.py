"""Matérn correlations in one compiled pass. They are apart so that only their user imports Numba."""

import math

import numba
import numpy as np

from ..core.kernels import kernel

MAX_SQUARE = 2500.0  # of a scaled distance; beyond it a correlation is below 1e-18
TAYLOR = tuple(1 / math.factorial(order) for order in range(9, -1, -1))


@numba.njit(inline="always", fastmath={"contract"})
def decay(r: float) -> float:
    """exp(−r) for r from 0 to 50, within 1e-13, in arithmetic that the processor's vector units can do.

    The library's exponential goes one number at a time, and would be most of a fit's work on kernels.
    """
    value = 0.0
    for coefficient in TAYLOR:
        value = value * (r * (-1 / 32)) + coefficient
    for _ in range(5):
        value *= value
    return value


@kernel(error_model="numpy", fastmath={"contract"})
def three_halves(squares: np.ndarray, decays: np.ndarray) -> None:
    """Turns each r² into (1 + r) exp(−r), and puts exp(−r) in `decays`."""
    for i in range(len(squares)):
        r = np.sqrt(min(max(squares[i], 0.0), MAX_SQUARE))
        decays[i] = decay(r)
        squares[i] = (1 + r) * decays[i]


@kernel(error_model="numpy", fastmath={"contract"})
def five_halves(
    points: np.ndarray, inducing: np.ndarray, weights: np.ndarray, categorical: np.ndarray, out: np.ndarray
) -> None:
    """Both sets are axes × points, and `out` is inducing points × points. Different levels are 1 apart."""
    for j in range(len(out)):
        row = out[j]
        for i in range(len(row)):
            row[i] = 0.0
        for k in range(len(points)):
            values, at, weight = points[k], inducing[k, j], weights[k]
            if categorical[k]:
                for i in range(len(row)):
                    row[i] += weight * (values[i] != at)
            else:
                for i in range(len(row)):
                    row[i] += weight * (values[i] - at) ** 2
        for i in range(len(row)):
            square = min(row[i], MAX_SQUARE)
            r = np.sqrt(square)
            row[i] = (1 + r + square * (1 / 3)) * decay(r)
