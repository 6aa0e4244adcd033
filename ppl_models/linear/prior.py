"""The default prior of standardized slopes, N(0, τ² C^−a) for the predictors' correlation matrix C.

With rows to spare, a and τ are 1: each principal component may explain the whole outcome, however collinear
the columns. As the columns crowd the rows, it turns into a ridge whose τ the data choose.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg, special

from .conjugate import LOG_NOISE_RANGE, diagonalize, quadrature
from .evidence import Evidence
from .line import Line

LEAST_SD = 1e-6  # a principal component below it is rounding


@dataclass(frozen=True, eq=False)
class SlopePrior:
    """The standard deviation is `spread`·`sd` along each row of `axes`, and `spread` across them.

    One of the slopes is expected to `stand_out` from that ridge by N(0, 1), and must not shrink with the
    rest. Those that probably do get that variance added, and those that may get their expected square.
    """

    axes: np.ndarray
    sd: np.ndarray
    spread: float
    stand_out: np.ndarray

    @classmethod
    def fit(cls, evidence: Evidence, chosen: np.ndarray | None = None) -> SlopePrior:
        """For all slopes, or for those that the mask `chosen` marks."""
        slopes, ones = evidence.factor[:, :-1], evidence.factor[:, -1]
        chosen = np.ones(slopes.shape[1], bool) if chosen is None else chosen
        centered = (slopes - np.outer(ones, ones @ slopes / (ones @ ones))) * chosen
        _, sd, axes = linalg.svd(centered, full_matrices=False)
        count = int(np.sum(sd > LEAST_SD))
        if not count:
            return cls(axes[:0], sd[:0], 1.0, np.zeros(len(chosen)))
        crowding = count / (count + evidence.df)
        axes, sd = axes[:count], sd[:count] ** (crowding**2 - 1)
        spread, score, precision = _fit_spread(evidence, axes.T * sd, crowding, ~chosen)
        log_bayes_factor = (score**2 / (1 + precision) - np.log1p(precision)) / 2
        chance = special.expit(log_bayes_factor - np.log(chosen.sum())) * chosen * (log_bayes_factor > 0)
        if (clear := chance > 0.5).any():
            spread = _fit_spread(evidence, axes.T * sd, crowding, ~chosen | clear)[0]
        stand_out = np.where(clear, 1, chance * (score**2 / (1 + precision) + 1) / (1 + precision))
        return cls(axes, sd, spread, stand_out)

    def thin_root(self) -> np.ndarray:
        """A root of the covariance, less what lies across the axes, where the rows say nothing."""
        own = np.arange(len(self.stand_out))[:, None] == np.flatnonzero(self.stand_out)
        return np.c_[self.axes.T * (self.spread * self.sd), own * np.sqrt(self.stand_out)[:, None]]

    def root(self) -> np.ndarray:
        """A square root of the whole covariance."""
        root = self.spread * (np.eye(len(self.stand_out)) + self.axes.T * (self.sd - 1) @ self.axes)
        if not self.stand_out.any():
            return root
        return np.linalg.qr(np.c_[root, self.thin_root()[:, len(self.sd) :]].T, mode="r").T


def shrunk_line(evidence: Evidence, prior: SlopePrior) -> Line:
    """The posterior under the default priors, in a size that grows with the rank, not the width squared."""
    root = linalg.block_diag(prior.thin_root(), 1.0)
    problem = diagonalize(evidence, np.zeros(len(root)), root)
    log_noise, probability = problem.noise_posterior()
    line = replace(problem.line(np.exp(log_noise), probability), regularized=True)
    if len(prior.axes) == prior.axes.shape[1]:
        return line
    return replace(line, seen=prior.axes, unseen=float(prior.spread * np.sqrt(1 - 2 / line.df)))


def _fit_spread(
    evidence: Evidence, root: np.ndarray, crowding: float, free: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """τ's posterior root mean square, and the score and information for adding to one slope of that ridge.

    The intercept and the slopes marked `free` have no prior here.
    """
    rest = linalg.null_space(evidence.directions[:, np.append(free, True)].T).T
    # τ's own prior is log-normal. At its median, a wide table's columns together explain the outcome.
    median, width = (1 + root.shape[1] * crowding) ** -0.5, 1.5 * crowding
    if not len(rest):
        return median, np.zeros(len(free)), np.zeros(len(free))
    directions, projection = rest @ evidence.directions[:, :-1], rest @ evidence.projection
    evidence = replace(evidence, directions=directions, projection=projection)
    problem = diagonalize(evidence, np.zeros(len(root)), root)

    def log_density(log_noise: np.ndarray, z: np.ndarray) -> np.ndarray:
        return problem.log_density(log_noise, median * np.exp(width * z)) - z**2 / 2

    (log_noise, z), probability = quadrature(log_density, [LOG_NOISE_RANGE, (-12, 12)], 30)
    spread = float(median * np.sqrt(probability.sum(axis=0) @ np.exp(2 * width * z)))
    noise = np.sqrt(probability.sum(axis=1) @ np.exp(2 * log_noise))
    left, gain, _ = linalg.svd(directions @ root, full_matrices=False)
    whiten = (left / np.hypot(noise, spread * gain)).T
    columns = whiten @ directions
    return spread, whiten @ projection @ columns, np.square(columns).sum(axis=0)
