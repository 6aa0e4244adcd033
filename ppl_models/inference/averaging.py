"""Weights whose prior is a mixture of normals, averaged over it by expectation propagation (Minka 2001)."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import linalg

from .laplace import Laplace

SWEEPS, DAMPING = 10, 0.5
LEAST_PRECISION = 0.02  # of a weight's information: a site that took some away could undo the posterior


class Mixture(NamedTuple):
    """The prior variances that each weight may have, and their posterior chances: components × weights.

    Each weight's likelihood has this `information` and `score`.
    """

    variances: np.ndarray
    chances: np.ndarray
    information: np.ndarray
    score: np.ndarray

    def components(self) -> tuple[np.ndarray, np.ndarray]:
        """The posterior means and variances."""
        variances = self.variances / (1 + self.variances * self.information)
        return variances * self.score, variances

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        means, variances = self.components()
        mean = np.sum(self.chances * means, axis=0)
        variance = np.sum(self.chances * (variances + (means - mean) ** 2), axis=0)
        return mean, np.maximum(variance, 1e-6 * variances.max(axis=0))

    def skewnesses(self, first: np.ndarray) -> np.ndarray:
        """For the blocks that start at `first` and share a variance: each one's along its mean."""
        (means, variances), direction, chances = self.components(), self.moments()[0], self.chances[:, first]
        away = np.add.reduceat((means - direction) * direction, first, axis=1)
        variances = np.add.reduceat(variances * direction**2, first, axis=1)
        third = np.sum(chances * away * (away**2 + 3 * variances), axis=0)
        return third / (np.sum(chances * (away**2 + variances), axis=0) ** 1.5 + 1e-300)


def gains(information: np.ndarray, score: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """What a weight with this prior variance adds to the log marginal likelihood (Tipping and Faul 2003)."""
    ratio = variance * information.clip(min=0)
    return (variance * score**2 / (1 + ratio) - np.log1p(ratio)) / 2


@dataclass(frozen=True, eq=False)
class Sites:
    """Some weights' likelihood, with all others integrated out, and normal sites that stand for their prior.

    Each block of weights is rotated by `turn`, so that its own are uncorrelated.
    """

    places: np.ndarray
    turn: np.ndarray
    information: np.ndarray
    score: np.ndarray
    precision: np.ndarray
    shift: np.ndarray

    @classmethod
    def of(cls, fit: Laplace, blocks: list[slice]) -> Sites:
        """Starting from the priors that the blocks had in the fit."""
        places = np.concatenate([np.arange(block.start, block.stop) for block in blocks])
        turn = linalg.block_diag(*(np.linalg.eigh(fit.root[own] @ fit.root[own].T)[1] for own in blocks))
        root, precision = turn.T @ fit.root[places], 1 / fit.expansion.prior_variances[places]
        whole = np.linalg.inv(root @ root.T)
        score = whole @ (fit.mean[places] @ turn)
        return cls(places, turn, whole - np.diag(precision), score, precision, np.zeros(len(places)))

    def propagated(
        self, weigh: Callable[[np.ndarray, np.ndarray], Mixture], design_effects: np.ndarray
    ) -> tuple[Sites, Mixture]:
        """`weigh` gets each weight's information and score given all others, both over its design effect."""
        sites = self
        for _ in range(SWEEPS):
            mean, covariance = sites.moments()
            total = 1 / np.diag(covariance)
            information, score = (total - sites.precision).clip(min=0), total * mean - sites.shift
            mixture = weigh(information / design_effects, score / design_effects)
            mean, variance = mixture.moments()
            # The sandwich widens the posterior by the design effect later.
            precision = np.maximum(design_effects / variance - information, LEAST_PRECISION * information)
            # Steps are on the log scale, since a spike's precision is far above a slab's.
            precision = sites.precision ** (1 - DAMPING) * precision**DAMPING
            shift = (1 - DAMPING) * sites.shift + DAMPING * (mean * (information + precision) - score)
            sites = replace(sites, precision=precision, shift=shift)
        return sites, mixture

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        covariance = np.linalg.inv(self.information + np.diag(self.precision))
        return covariance @ (self.score + self.shift), covariance

    def cavities(self, subsets: list[np.ndarray]) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each subset of the weights, its information and score with all the others averaged over."""
        mean, covariance = self.moments()
        totals = [np.linalg.inv(covariance[np.ix_(own, own)]) for own in subsets]
        return [
            (total - np.diag(self.precision[own]), total @ mean[own] - self.shift[own])
            for total, own in zip(totals, subsets, strict=True)
        ]

    def posterior(self, fit: Laplace) -> Laplace:
        return fit.with_prior(self.places, (self.turn * self.precision) @ self.turn.T, self.turn @ self.shift)
