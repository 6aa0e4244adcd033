"""What a fitted factor says of each row."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Moments:
    """The linear predictor's mean and variance, and the family's dispersion.

    Attributes
    ----------
    log_weight : the log of the density ratio.
    process_variance : the warped process's posterior variance, which grows away from the source's rows.
    novelty : the further variance of a row that lies beyond the source's rows.
    labelled_variance : the part of `variance` that is the posterior variance of the labelled drift.
    """

    mean: np.ndarray
    variance: np.ndarray
    dispersion: np.ndarray
    log_weight: np.ndarray
    process_variance: np.ndarray
    novelty: np.ndarray
    labelled_variance: np.ndarray

    @classmethod
    def of_source(cls, mean: np.ndarray, variance: np.ndarray, dispersion: np.ndarray) -> Moments:
        """Without any drift."""
        return cls(mean, variance, dispersion, *np.zeros((4, len(mean))))

    def __getitem__(self, rows: slice | np.ndarray) -> Moments:
        return Moments(*(part[rows] for part in vars(self).values()))

    @classmethod
    def joined(cls, parts: Sequence[Moments]) -> Moments:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))
