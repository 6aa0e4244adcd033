"""The predictive distribution of classes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special


@dataclass(frozen=True, eq=False)
class Classes:
    """The law of class codes, from the log odds of each class but the first against it."""

    log_odds: np.ndarray

    def log_probabilities(self) -> np.ndarray:
        return special.log_softmax(np.concatenate([np.zeros_like(self.log_odds[:1]), self.log_odds]), axis=0)

    def probabilities(self) -> np.ndarray:
        return np.exp(self.log_probabilities())

    def mean(self) -> np.ndarray:
        """Of the code: with two classes, the probability of the second."""
        return np.tensordot(np.arange(len(self.log_odds) + 1), self.probabilities(), 1)

    def logpdf(self, y: np.ndarray) -> np.ndarray:
        codes = np.broadcast_to(y, self.log_odds[:1].shape).astype(int)
        return np.take_along_axis(self.log_probabilities(), codes, axis=0)[0]

    def rvs(self, random_state: Any = None) -> np.ndarray:
        uniform = np.random.default_rng(random_state).random(self.log_odds.shape[1:])
        return (self.probabilities()[:-1].cumsum(axis=0) < uniform).sum(axis=0)


def averaged_logit(mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """The log odds of a logistic averaged over a normal, by the probit approximation."""
    return mean / np.sqrt(1 + np.pi / 8 * variance)
