"""Weights that make the source resemble a target, from a Gaussian process for a model's errors.

The process's posterior mean of the errors' average over target rows is a weighted sum of the source's errors,
and its posterior variance says what the weights leave unbalanced.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from ..core.threads import row_blocks
from ..data.coordinates import Coordinates
from ..data.design import usable_scale
from ..data.sample import Data, evidence_weights
from ..data.tables import Table, shuffled_rows
from ..terms.features import UNRELATED, Basis, Contrasts, Inputs, Process

# Prior variances, in units of the noise's: of the smooth part, of the columns' own effects together, of a
# slope on the prediction, and of one on the density ratio.
SMOOTH, COLUMNS, PREDICTION, RATIO = 1.0, 0.3, 1.0, 0.002
LENGTH = 2.0  # root mean square distances from the centre
INDUCING_POINTS, MAX_LEVELS, MAX_CELLS = 120, 400, 40_000_000
AT_ONCE = 16  # subgroups whose weights share one pass over the features


@dataclass(frozen=True, eq=False)
class Features:
    """Features of the columns, scaled so that their coefficients have standard normal priors."""

    coordinates: Coordinates
    bases: list[tuple[Basis, float]]

    @classmethod
    def fit(cls, rows: Table, source_rows: int) -> Features:
        """From rows of both populations. A large source gets fewer features, to bound the memory."""
        rows = rows[shuffled_rows(rows, None, np.random.default_rng(0))]
        if not np.any(np.fmax.reduce(rows.values) > np.fmin.reduce(rows.values)):
            return cls(Coordinates((), np.empty((1, 0)), np.empty(0), np.empty(0)), [])
        coordinates, most = Coordinates.fit(rows), max(MAX_CELLS // source_rows, 20)
        u = coordinates.read(rows)
        inputs, count = Inputs(u[:, :0], u, coordinates), len(coordinates.axes)
        # A change of level counts as much as the usual distance between two rows on a number's axis.
        unit = np.where(coordinates.categorical, np.sqrt(0.5), np.nanstd(u, axis=0))
        unit = np.where([axis.kind in ("binary", "gap") for axis in coordinates.axes], np.sqrt(2), unit)
        kernel = tuple(enumerate(LENGTH * np.sqrt(count) * unit))
        bases: list[tuple[Basis, float]] = [(Process.fit(kernel, inputs, min(INDUCING_POINTS, most)), SMOOTH)]
        for axis, is_category in enumerate(coordinates.categorical):
            levels = min(MAX_LEVELS, most)
            basis = (
                Process.fit(((axis, UNRELATED),), inputs, levels)
                if is_category
                else Contrasts.fit(axis, inputs)
            )
            bases.append((basis, COLUMNS / count / unit[axis] ** 2))
        return cls(coordinates, bases)

    def __call__(self, table: Table) -> np.ndarray:
        u = self.coordinates.read(table)
        inputs = Inputs(u[:, :0], u, self.coordinates)
        return np.hstack(
            [u[:, :0], *(np.sqrt(variance) * basis.features(inputs) for basis, variance in self.bases)]
        )


def own_features(
    data: Data, held_out: np.ndarray, predicted: np.ndarray, outcome: np.ndarray, log_ratio: np.ndarray
) -> np.ndarray:
    """The prediction and the density ratio as features of the source's rows and then the target's.

    The first undoes a model's shrinkage. The second makes the weights tend to the ratio, if that is right.
    """
    noise = np.sqrt(np.average((outcome - held_out) ** 2, axis=0, weights=data.weight))
    noise = np.maximum(noise, 1e-3 * outcome.std(axis=0))
    prediction = (np.vstack([held_out, predicted]) - held_out.mean(axis=0)) / usable_scale(noise)
    ratio = np.exp(np.minimum(log_ratio - log_ratio[: len(data)].max(), 0))
    ratio /= np.sqrt(np.average(ratio[: len(data)] ** 2, weights=data.weight))
    return np.column_stack([np.sqrt(PREDICTION) * prediction, np.sqrt(RATIO) * ratio])


@dataclass(frozen=True, eq=False)
class Balancing:
    """A ridge regression on the source's features, of which the last is a constant without a penalty."""

    x: np.ndarray
    weight: np.ndarray
    covariance: np.ndarray
    leverage: np.ndarray

    @classmethod
    def fit(cls, x: np.ndarray, sample_weight: np.ndarray) -> Balancing:
        weight = evidence_weights(sample_weight)
        blocks = row_blocks(len(x), x.shape[1])
        precision = sum((x[rows].T * weight[rows]) @ x[rows] for rows in blocks)
        covariance = linalg.pinvh(precision + np.diag(np.append(np.ones(x.shape[1] - 1), 0)))
        leverage = np.concatenate([np.einsum("ij,ij->i", x[rows] @ covariance, x[rows]) for rows in blocks])
        return cls(x, weight, covariance, weight * leverage)

    def toward(self, means: np.ndarray) -> Iterator[tuple[np.ndarray, float]]:
        """For each row of mean features, the source's weights and the squared imbalance that they leave."""
        for start in range(0, len(means), AT_ONCE):
            dual = means[start : start + AT_ONCE] @ self.covariance
            yield from zip(self.weight * (dual @ self.x.T), np.sum(dual[:, :-1] ** 2, axis=1), strict=True)

    def unexplained(self, errors: np.ndarray) -> np.ndarray:
        """What the process leaves of each row's errors when it has not seen that row."""
        fitted = self.x @ (self.covariance @ (self.x.T @ (self.weight[:, None] * errors)))
        return (errors - fitted) / np.maximum(1 - self.leverage, 1e-3)[:, None]
