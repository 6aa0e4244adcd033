"""The errors of a population's estimate that the source's own errors cannot show."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..base.fitted import drift_effect
from ..data.design import usable_scale
from ..data.tables import Table
from ..shift.base import compared_columns
from .support import all_terms, beyond_support


@dataclass(frozen=True, eq=False)
class Extrapolation:
    """Each array has a row for each subgroup. Target labels shrink `remoteness` and `overshoot`.

    Attributes
    ----------
    outside : the share of its rows that lie beyond the source's support.
    remoteness : that share, counting each row by its distance up to two standard deviations.
    overshoot : by output, how far the predictions for those rows pass any for the source, on average.
    moved, drift : by output, what any target labels have added to its mean, and the standard error of that.
    columns : those whose range the outside rows leave most often.
    """

    outside: np.ndarray
    remoteness: np.ndarray
    overshoot: np.ndarray
    moved: np.ndarray
    drift: np.ndarray
    columns: list[str]

    @classmethod
    def measure(
        cls, model: Any, source: Table, target: Table, weights: Any, overshoot: np.ndarray, noise: np.ndarray
    ) -> Extrapolation:
        """`weights` is subgroups × rows, `overshoot` rows × outputs, and `noise` each output's variance."""

        def average(values: np.ndarray) -> np.ndarray:
            return weights @ values.reshape(len(target), -1) / weights.sum(axis=1)[:, None]

        effect, labels = drift_effect(model, target) or (0 * overshoot, 0)
        x_source, x_target, names = all_terms(
            compared_columns(model, source), compared_columns(model, target)
        )
        beyond = beyond_support(x_source, x_target)
        outside, passes = beyond > 0, (x_target < x_source.min(axis=0)) | (x_target > x_source.max(axis=0))
        often = pd.Series((weights.sum(axis=0) * outside) @ passes, names).nlargest(3)
        # The error of a mean of labels, as far as the model followed them: an empirical Bayes variance.
        moved, share = average(effect), (weights > 0).sum(axis=1) / len(target)
        variance, unlabelled = noise / max(labels, 1) / share[:, None], 1 / np.sqrt(1 + labels)
        return cls(
            average(outside)[:, 0],
            unlabelled * average(np.minimum(beyond / 2, 1))[:, 0],
            unlabelled * average(overshoot * outside[:, None]),
            moved,
            np.abs(moved) * np.sqrt(variance / usable_scale(moved**2 + variance)),
            list(often.index[often > often.max() / 3]),
        )
