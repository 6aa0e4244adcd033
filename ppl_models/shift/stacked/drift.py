"""How far the relation has moved in the target, learned from a few labelled rows, and which rows to label."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg, special

from .kernel import matern

LANDMARKS = 60
SHARES = np.array([0.4, 0.15, 0.15, 0.3])  # of the drift's variance: level, gain, line and curve
LOG_SIZES = np.linspace(-7, 4, 23)
PRIOR_STD = 2.0  # of the log of each size
TAIL_DF = 5.0


@dataclass(frozen=True, eq=False)
class Features:
    """Of a drift with unit variance: a level, a gain on the prediction, a line and a smooth curve.

    The prediction is read as the first column. `center` and `scale` standardize the columns in the target,
    and weight them by their relevance.
    """

    center: np.ndarray
    scale: np.ndarray
    landmarks: np.ndarray
    whitener: np.ndarray

    @classmethod
    def fit(cls, x: np.ndarray, eta: np.ndarray, relevance: np.ndarray) -> Features:
        """From target rows in random order."""
        columns = np.column_stack([eta, x])
        spread = np.sqrt(relevance) / np.sqrt(relevance @ x.var(axis=0) + 1e-12)
        scale = np.append(1 / (eta.std() + 1e-9), spread)
        landmarks = ((columns[:LANDMARKS] - columns.mean(axis=0)) * scale)[:, 1:]
        among = matern(landmarks, landmarks)[0] + 1e-6 * np.eye(len(landmarks))
        return cls(columns.mean(axis=0), scale, landmarks, linalg.inv(linalg.cholesky(among)))

    def __call__(self, x: np.ndarray, eta: np.ndarray) -> np.ndarray:
        z = ((np.column_stack([eta, x]) - self.center) * self.scale).clip(-3, 3)
        parts = np.ones((len(z), 1)), z[:, :1], z[:, 1:], matern(z[:, 1:], self.landmarks)[0] @ self.whitener
        return np.hstack([np.sqrt(share) * part for share, part in zip(SHARES, parts, strict=True)])


@dataclass(frozen=True, eq=False)
class Drift:
    """The weights' posterior is N(`mean`, `root` `root`ᵀ). `scatter` is the variance left over."""

    features: Features
    mean: np.ndarray
    root: np.ndarray
    scatter: float
    labels: int

    @classmethod
    def fit(
        cls, features: Features, design: np.ndarray, residual: np.ndarray, noise: np.ndarray, size: float
    ) -> Drift:
        """Averaged over a grid of the drift's variance and the scatter, whose priors centre on `size`."""
        sizes, log_prior = size * np.exp(LOG_SIZES), -((LOG_SIZES / PRIOR_STD) ** 2) / 2
        drift, fitted = cls(features, np.zeros(0), np.zeros(0), size, len(residual)), np.median(residual)
        for _ in range(3):
            # Each row is weighted as under Student's t, so that one far label does not move the level.
            trust = (TAIL_DF + 1) / (TAIL_DF + (residual - fitted) ** 2 / (noise + drift.scatter))
            spectra = [_spectrum(design, residual, (noise + each) / np.minimum(trust, 1)) for each in sizes]
            evidence = np.array([_evidence(*each[1:], sizes) for each in spectra])
            chance = special.softmax(evidence + log_prior + log_prior[:, None])
            scatter, variance = (np.exp(chance.sum(axis=axis) @ np.log(sizes)) for axis in (1, 0))
            rotation, spectrum, moment, _ = _spectrum(
                design, residual, (noise + scatter) / np.minimum(trust, 1)
            )
            root = rotation / np.sqrt(spectrum + 1 / variance)
            drift = replace(
                drift, mean=root @ (root.T @ (rotation @ moment)), root=root, scatter=float(scatter)
            )
            fitted = design @ drift.mean
        return drift

    def moments(self, x: np.ndarray, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        design = self.features(x, eta)
        return design @ self.mean, np.square(design @ self.root).sum(axis=1)


def _spectrum(
    design: np.ndarray, residual: np.ndarray, noise: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """The information's eigenvectors and eigenvalues, the score along them, and the null deviance."""
    spectrum, rotation = linalg.eigh(design.T @ (design / noise[:, None]))
    deviance = np.sum(residual**2 / noise + np.log(noise))
    return rotation, spectrum.clip(min=0), (residual / noise) @ design @ rotation, deviance


def _evidence(spectrum: np.ndarray, moment: np.ndarray, deviance: float, sizes: np.ndarray) -> np.ndarray:
    gain = moment**2 / (spectrum + 1 / sizes[:, None]) - np.log1p(spectrum * sizes[:, None])
    return (gain.sum(axis=1) - deviance) / 2


def most_informative(spread: np.ndarray, count: int) -> np.ndarray:
    """Greedily, the rows whose labels most reduce the sum of the drift's variances over all rows.

    In units of the noise, the drift's covariance between rows is `spread` `spread`ᵀ.
    """
    chosen: list[int] = []
    shared = np.einsum("ij,ij->i", spread @ (spread.T @ spread), spread)  # each row's squared covariances
    for _ in range(count):
        own = np.einsum("ij,ij->i", spread, spread)
        gain = shared / (own + 1)
        gain[chosen] = -np.inf
        chosen.append(best := int(gain.argmax()))
        root = np.sqrt(own[best] + 1)
        learned = spread @ spread[best] / root  # the label takes its outer product from the covariance
        shared += learned * (learned * (learned @ learned) - 2 * (spread @ (learned @ spread)))
        spread = spread - np.outer(learned, spread[best] / (root + 1))
    return np.array(chosen)
