"""The weights' normal posterior for a given expansion, with the variances at their marginal mode."""

from dataclasses import dataclass, field

import numpy as np
from scipy import linalg

from .bases import Box
from .density import bernoulli_derivatives
from .expansion import Expansion, Rows

MIN_VARIANCE = 1e-8
MAX_LOGIT_STEP = 3.0
MIN_CURVATURE = 1e-6


@dataclass(eq=False)
class Laplace:
    """The posterior is N(mean, root rootᵀ). It is exact for a regression, given the variances.

    Row i has the noise variance `noise / weight[i]`. A classifier is the same regression on a working
    outcome, from a quadratic approximation of its likelihood at the linear predictor `fitted`. The
    `offset` is a known addition to the linear predictor, which `fitted` leaves out.
    """

    expansion: Expansion
    rows: Rows
    y: np.ndarray
    weight: np.ndarray
    classification: bool
    noise: float = 1.0
    offset: np.ndarray | float = 0.0
    converged: bool = False
    fitted: np.ndarray = field(init=False)
    mean: np.ndarray = field(init=False)
    root: np.ndarray = field(init=False)

    def __post_init__(self) -> None:
        self.fitted = np.zeros(len(self.y))

    @property
    def free(self) -> np.ndarray:
        """Which of the groups' variances, and last the noise, are learned."""
        parts = [part.chosen for part in self.expansion.parts]
        return np.array([self.expansion.sizes[0] > 0, False, *parts, not self.classification])

    def determined(self) -> np.ndarray:
        """The share of each weight's prior variance that the data removed."""
        return (
            1 - np.einsum("ij,ij->i", self.root, self.root) / self.expansion.variances[self.expansion.groups]
        )

    def working(self) -> tuple[np.ndarray, np.ndarray]:
        """The working outcome and its precision."""
        if not self.classification:
            return self.y - self.offset, self.weight / self.noise
        slope, curvature = bernoulli_derivatives()(self.y, self.offset + self.fitted)
        curvature = curvature.clip(min=MIN_CURVATURE)
        return self.fitted + slope / curvature, self.weight * curvature

    def update(self, steps: int, tolerance: float = 0.05) -> None:
        """Refit with up to `steps` updates of the variances, until one would gain under `tolerance` nats."""
        if not self.classification:
            self.converged = self._solve(steps, tolerance)
            self.fitted = self.expansion.linear_predictor(self.rows, self.mean)
            return
        for _ in range(steps + 1):
            settled = self._solve(min(steps, 2), tolerance)
            step = self.expansion.linear_predictor(self.rows, self.mean) - self.fitted
            self.converged = bool(settled and self.working()[1] @ step**2 < tolerance)
            self.fitted = self.fitted + step.clip(-MAX_LOGIT_STEP, MAX_LOGIT_STEP)
            if self.converged:
                return

    def _solve(self, steps: int, tolerance: float) -> bool:
        expansion, (outcome, precision) = self.expansion, self.working()
        precision = precision * self.noise
        count = expansion.sizes.sum()
        gram, moment = np.zeros((count, count)), np.zeros(count)
        for place, block in self.rows.blocks():
            design = expansion.design(block)
            moment += (precision[place] * outcome[place]) @ design
            design *= np.sqrt(precision[place])[:, None]
            gram += design.T @ design
        group, total = expansion.groups, precision @ outcome**2
        is_step = [False, False, *(isinstance(part.basis, Box) for part in expansion.parts), False]
        for step in range(steps + 1):
            variances = expansion.variances
            self.root = posterior_root(gram / self.noise, variances[group])
            self.mean = self.root @ (moment @ self.root) / self.noise
            # MacKay (1992), "Bayesian interpolation": squares over the number of well-determined weights.
            determined = self.determined()
            counts = np.append(np.bincount(group, determined), len(outcome) - determined.sum()).clip(min=0)
            residual = total - self.mean @ (2 * moment - gram @ self.mean)
            squares = np.append(np.bincount(group, self.mean**2), residual)
            old = np.append(variances, self.noise)
            # The two further terms are a half-Cauchy prior on each standard deviation.
            new = ((squares + old) / (counts + 2 * old / (1 + old))).clip(min=MIN_VARIANCE)
            # A step's variance stays near its squared height, which a row with a gap may be off by.
            new = np.where(is_step, squares + old * (1 - counts).clip(min=MIN_VARIANCE), new)
            new = np.where(self.free, new, old)
            settled = (counts + 1) @ np.log(new / old) ** 2 / 4 < tolerance
            if settled or step == steps:
                break
            expansion.set_variances(new[:-1])
            self.noise = float(new[-1])
        return bool(settled)


def spread_of(design: np.ndarray, root: np.ndarray) -> np.ndarray:
    """A root of the covariance of the rows' products with the weights. It overwrites `design`."""
    return linalg.blas.dtrmm(1.0, root, design, side=1, overwrite_b=True)


def posterior_root(information: np.ndarray, variances: np.ndarray | float) -> np.ndarray:
    """An upper triangular root of (information + diag(1 / variances))⁻¹."""
    precision = information.copy()
    # The relative jitter keeps a perfect fit with redundant columns positive definite.
    precision[np.diag_indices_from(precision)] = np.diag(information) * (1 + 1e-11) + 1 / variances
    upper = linalg.cholesky(precision.T, overwrite_a=True, check_finite=False)
    return linalg.lapack.dtrtri(upper, overwrite_c=True)[0]
