"""Density ratios from flexible estimators, which score each row with a fit that did not see it.

In sample, a forest or a narrow kernel recognizes its own rows, and so finds a shift in any data.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special
from scipy.spatial.distance import cdist
from sklearn.base import clone

from ...core.threads import row_blocks
from ...data.folds import deal_folds
from ..clusters import Clusters
from .logistic import LinearLogWeight, fit_logistic

FOLDS = 5
MAX_KERNELS = 2_000  # for each population, so that time is linear in the rows

Score = Callable[[np.ndarray], np.ndarray]


class KernelScore:
    """The log ratio of two Gaussian kernel densities, with one bandwidth by Scott's rule."""

    def __init__(self, x: np.ndarray, is_target: np.ndarray) -> None:
        self.source, self.target = x[is_target == 0][:MAX_KERNELS], x[is_target == 1][:MAX_KERNELS]
        within = np.sqrt((self.source.var(axis=0) + self.target.var(axis=0)) / 2)
        scott = min(len(self.source), len(self.target)) ** (-1 / (x.shape[1] + 4))
        self.bandwidth = scott * np.maximum(within, 1e-3)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return self._log_density(x, self.target) - self._log_density(x, self.source)

    def _log_density(self, x: np.ndarray, centers: np.ndarray) -> np.ndarray:
        x, centers = x / self.bandwidth, centers / self.bandwidth
        sums = [
            special.logsumexp(-cdist(x[rows], centers, "sqeuclidean") / 2, axis=1)
            for rows in row_blocks(len(x), len(centers))
        ]
        return np.concatenate(sums) - np.log(len(centers))


class ClassifierScore:
    """A classifier's log odds that a row is from the target."""

    def __init__(self, classifier: Any, seed: int, x: np.ndarray, is_target: np.ndarray) -> None:
        self.classifier = clone(classifier)
        unseeded = [
            name
            for name, value in self.classifier.get_params().items()
            if name.endswith("random_state") and value is None
        ]
        self.classifier.set_params(**dict.fromkeys(unseeded, seed)).fit(x, is_target.astype(int))
        self.least_probability = 0.5 / len(x)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        if hasattr(self.classifier, "decision_function"):
            return self.classifier.decision_function(x)
        least = self.least_probability
        return special.logit(self.classifier.predict_proba(x)[:, 1].clip(least, 1 - least))


@dataclass(frozen=True, eq=False)
class CrossFitted:
    scores: list[Score]
    keys: np.ndarray  # sorted hashes of the fitted rows
    folds: np.ndarray
    calibration: LinearLogWeight

    def __call__(self, x: np.ndarray) -> np.ndarray:
        keys = _row_keys(x)
        nearest = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
        folds = np.where(self.keys[nearest] == keys, self.folds[nearest], 0)
        return self.calibration(_held_out(self.scores, x, folds)[:, None])


def cross_fit(
    fit: Callable[..., Score], x: np.ndarray, is_target: np.ndarray, weight: np.ndarray, clusters: Clusters
) -> CrossFitted:
    """A logistic fit to the held-out scores calibrates them and corrects for size.

    The source's rows come first, and each population's are shuffled.
    """
    # A population of one unit would be missing from some fold's training rows.
    unit = clusters.unit
    if unit is not None and min(len(np.unique(unit[is_target == k])) for k in (0, 1)) < 2:
        unit = None
    folds, scores = deal_folds(unit, len(x), FOLDS), []
    for fold in range(FOLDS):
        rows = _resampled(np.flatnonzero(folds != fold), weight)
        scores.append(fit(x[rows], is_target[rows]))
    held_out = _held_out(scores, x, folds)
    center, scale = held_out.mean(), held_out.std() or 1.0
    standardized = ((held_out - center) / scale)[:, None]
    line = fit_logistic(standardized, is_target, weight, None, clusters, columns=x.shape[1])
    if line.slopes[0] < 0:  # worse than chance
        line = LinearLogWeight(np.zeros(1), 0.0)
    calibration = LinearLogWeight(line.slopes / scale, line.offset - line.slopes[0] * center / scale)
    keys, first = np.unique(_row_keys(x), return_index=True)
    return CrossFitted(scores, keys, folds[first], calibration)


def _resampled(rows: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Each row as often as its weight says, so that the estimator need not take weights."""
    return np.repeat(rows, np.diff(np.cumsum(weight[rows]).round().astype(int), prepend=0))


def _held_out(scores: list[Score], x: np.ndarray, folds: np.ndarray) -> np.ndarray:
    result = np.empty(len(x))
    for fold in np.unique(folds):
        result[folds == fold] = scores[fold](x[folds == fold])
    return result


def _row_keys(x: np.ndarray) -> np.ndarray:
    return pd.util.hash_pandas_object(pd.DataFrame(x), index=False).to_numpy()
