"""What a part adds to the log marginal likelihood, given all the others."""

from dataclasses import dataclass, field

import numpy as np

from .bases import Basis, Smooth
from .expansion import Part
from .laplace import Laplace, posterior_root, spread_of

VARIANCES = np.logspace(-7, 1.5, 18)
MIN_INFORMATION = 0.2
PROBES = 15


def gains(information: np.ndarray, score: np.ndarray, variances: np.ndarray = VARIANCES) -> np.ndarray:
    """The gain at each prior variance (first axis) from orthogonal columns (last axis).

    Tipping and Faul (2003), "Fast marginal likelihood maximisation for sparse Bayesian models".
    """
    variances = variances.reshape(-1, *[1] * score.ndim)
    ratio = variances * information.clip(min=0)
    return (variances * score**2 / (1 + ratio) - np.log1p(ratio)).sum(axis=-1) / 2


def useful_rank(information: np.ndarray, floor: float = 0.0) -> int:
    """How many features the data can inform, given each one's ratio of prior to sampling variance."""
    return max(1, int((information > max(floor, min(MIN_INFORMATION, information[0] / 50))).sum()))


@dataclass(eq=False)
class Residuals:
    """A fit in units of its noise. I − explained explainedᵀ is the precision of the outcome under it.

    `tried` holds each part's information from its last trial, and how many columns `explained` had then.
    """

    fit: Laplace
    scale: np.ndarray
    levers: np.ndarray
    explained: np.ndarray
    residual: np.ndarray
    tried: dict[Part, tuple[np.ndarray, int]] = field(default_factory=dict)

    @classmethod
    def of(cls, fit: Laplace) -> "Residuals":
        outcome, precision = fit.working()
        scale = np.sqrt(precision)
        design = fit.expansion.design(fit.rows) * scale[:, None]
        root = fit.root
        if fit.classification:  # its working outcome has moved since the last solve
            root = posterior_root(design.T @ design, fit.expansion.variances[fit.expansion.groups])
        explained = spread_of(design, root)
        residual = scale * outcome - explained @ ((scale * outcome) @ explained)
        return cls(fit, scale, (fit.rows.x - fit.expansion.pivots) * scale[:, None], explained, residual)

    def rough_gains(
        self, bases: list[Smooth], terms: np.ndarray, variances: np.ndarray = VARIANCES
    ) -> np.ndarray:
        """Bases × variances × terms, as if each basis's columns were orthogonal given the model.

        A column's information is its mean squared product with a few random outcomes whose covariance
        is the model's precision. That costs the same however many weights the model has.
        """
        overlap, rotation = np.linalg.eigh(self.explained.T @ self.explained)
        noise = np.random.default_rng(0).choice([-1.0, 1.0], (len(self.residual), PROBES))
        shrunk = rotation.T @ (self.explained.T @ noise) / (1 + np.sqrt((1 - overlap).clip(min=0)))[:, None]
        outcomes = np.column_stack([self.residual, noise - self.explained @ (rotation @ shrunk)])
        weighted = (self.levers[:, terms, None] * outcomes[:, None]).reshape(len(noise), -1)
        rough = []
        for basis in bases:
            products = (weighted.T @ self.fit.rows.features(basis)).reshape(len(terms), PROBES + 1, -1)
            rough.append(
                gains(np.square(products[:, 1:]).mean(axis=1) * (1 + 2 / PROBES), products[:, 0], variances)
            )
        return np.array(rough)

    def without(self, part: Part, place: slice) -> np.ndarray:
        """The residual with a part's fit put back."""
        return self.residual + self.columns(part) @ self.fit.mean[place]

    def squares(self) -> np.ndarray:
        """Each row's squared residual in the outcome's units, corrected for its leverage."""
        freedom = 1 - np.einsum("ij,ij->i", self.explained, self.explained)
        return (self.residual / self.scale) ** 2 / freedom.clip(min=1e-6)

    def information(self, columns: np.ndarray) -> np.ndarray:
        overlap = self.explained.T @ columns
        return columns.T @ columns - overlap.T @ overlap

    def columns(self, part: Part) -> np.ndarray:
        return part.features(self.fit.rows) * self.levers[:, [part.term]]

    def rank(self, basis: Basis, term: int, variance: float) -> int:
        return useful_rank(basis.spectrum * variance * np.square(self.levers[:, term]).sum())

    def exact_gains(self, part: Part, variances: np.ndarray = VARIANCES) -> np.ndarray:
        columns = self.columns(part)
        known, count = self.tried.get(part) or (columns.T @ columns, 0)
        overlap = self.explained[:, count:].T @ columns
        self.tried[part] = known - overlap.T @ overlap, self.explained.shape[1]
        information, rotation = np.linalg.eigh(self.tried[part][0])
        return gains(information, self.residual @ columns @ rotation, variances)

    def absorb(self, part: Part) -> None:
        """Account for a new part without refitting the others' variances."""
        columns = self.columns(part)
        fresh = columns - self.explained @ (self.explained.T @ columns)
        root = posterior_root(columns.T @ fresh, part.variance)
        self.residual = self.residual - fresh @ (root @ (self.residual @ columns @ root))
        self.explained = np.vstack([self.explained.T, root.T @ fresh.T]).T


def held_gain(mean: np.ndarray, covariance: np.ndarray, variances: np.ndarray | float) -> float:
    """What the model would lose without some weights: the Savage-Dickey ratio of densities at zero."""
    spread = np.sqrt(variances * np.ones(len(mean)))
    shrinkage, rotation = np.linalg.eigh(covariance / np.outer(spread, spread))
    shrinkage = shrinkage.clip(min=1e-16)
    return float(np.sum((mean / spread @ rotation) ** 2 / shrinkage + np.log(shrinkage)) / 2)
