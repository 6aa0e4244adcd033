"""A Gaussian process with a Matérn and a linear term, in time linear in the rows."""

from dataclasses import dataclass

import numpy as np
import pytensor.tensor as pt
from scipy import linalg, optimize

from ..core.graphs import Graph, Tensor, compiled
from ..core.threads import row_blocks

INDUCING_ROWS = 600
TUNING_BLOCKS, BLOCK_ROWS = 4, 300
ROWS_PER_RELEVANCE = 20  # with fewer rows for each column, the columns' length scales are pulled together
MIN_VARIANCE = 1e-6
JITTER = 1e-9
ROUNDING = 1e-12  # keeps squared distances positive

# The logarithms of the Matérn, linear and noise variances, and of the shared inverse length scale.
PRIOR_MEAN = np.array([-0.7, -2.0, -1.5, -0.7])
PRIOR_STD = np.array([1.5, 2.0, 2.5, 1.0])
BOUNDS = [(-9.0, 3.0), (-9.0, 4.0), (-14.0, 1.0), (-5.0, 2.0)]


def covariance(a: Tensor, b: Tensor, variances: Tensor) -> Tensor:
    """Between the rows of a and of b, both in units of the length scales."""
    # Sums over pairs go inside the matrix products, which cost far less than passes over their result.
    a_square, b_square = ((z * z).sum(axis=1) * (1 + ROUNDING) + ROUNDING for z in (a, b))
    r = pt.sqrt(3 * _extend(-2 * a, a_square, 1) @ _extend(b, 1, b_square).T)
    return (1 + r) * pt.exp(pt.log(variances[0]) - r) + _extend(variances[1] * a, 1) @ _extend(b, 1).T


def _extend(z: Tensor, *columns: Tensor) -> Tensor:
    return pt.concatenate([z, *((column * pt.ones(z.shape[0]))[:, None] for column in columns)], axis=1)


def own_variance(z: Tensor, variances: Tensor) -> Tensor:
    """The diagonal of `covariance(z, z)`."""
    return variances[0] + variances[1] * (z * z).sum(axis=1) + 1


@compiled
def _covariance() -> Graph:
    a, b, variances = pt.dmatrix(), pt.dmatrix(), pt.dvector()
    return [a, b, variances], [covariance(a, b, variances)]


@compiled
def _negative_evidence() -> Graph:
    theta, x, y = pt.dvector(), pt.dmatrix(), pt.dvector()
    variances, z = pt.exp(theta[:3]), x * pt.exp(theta[3] + theta[4:])
    noise = variances[2] + MIN_VARIANCE + JITTER * own_variance(z, variances)
    factor = pt.linalg.cholesky(covariance(z, z, variances) + pt.diag(noise))
    white = pt.linalg.solve_triangular(factor, y, lower=True)
    loss = white @ white / 2 + pt.log(pt.diag(factor)).sum()
    return [theta, x, y], [loss, pt.grad(loss, theta)]


@dataclass(frozen=True, eq=False)
class Kernel:
    relevance: np.ndarray  # each column's inverse length scale
    variances: np.ndarray  # Matérn, linear, noise

    @classmethod
    def tune(cls, x: np.ndarray, y: np.ndarray, freedom: float) -> "Kernel":
        """The posterior mode, given a few blocks of the shuffled rows.

        `freedom` is the prior standard deviation of each column's log relevance, given enough rows.
        """
        rows, size = min(len(y), TUNING_BLOCKS * BLOCK_ROWS), max(float(x.var(axis=0).sum()), 1)
        blocks = np.array_split(np.arange(rows), -(-rows // BLOCK_ROWS))
        support = min(1, np.sqrt(rows / (ROWS_PER_RELEVANCE * size)))
        evident = _evident_columns(x[:rows], y[:rows])
        # Columns with an evident effect escape that pull, or a few signals would drown among many columns.
        crowd = np.where(evident, size**support * evident.sum() ** (1 - support), size)
        mean = np.append(PRIOR_MEAN, -np.log(crowd) / 2)
        unit = np.append(np.ones(4), freedom * np.where(evident, 1, support))
        precision = np.append(PRIOR_STD**-2, np.ones(x.shape[1]))

        def objective(step: np.ndarray) -> tuple[float, np.ndarray]:
            parts = [_negative_evidence()(mean + unit * step, x[block], y[block]) for block in blocks]
            loss, gradient = map(sum, zip(*parts, strict=True))
            return loss + precision @ step**2 / 2, unit * gradient + precision * step

        bounds = [*(BOUNDS - PRIOR_MEAN[:, None]), *[(-4, 4)] * x.shape[1]]
        options = {"maxiter": 30, "ftol": 1e-4}
        step = optimize.minimize(objective, 0 * mean, jac=True, bounds=bounds, options=options).x
        theta = mean + unit * step
        return cls(np.exp(theta[3] + theta[4:]), np.exp(theta[:3]))

    def fit(self, x: np.ndarray, y: np.ndarray) -> "Process":
        """Exact up to INDUCING_ROWS rows. Beyond, the first rows are the inducing points of FITC."""
        inducing = x[:INDUCING_ROWS] * self.relevance
        prior = _covariance()(inducing, inducing, self.variances)[0]
        basis = Basis(self, inducing, _inverse_root(prior))
        precision, moment = np.eye(len(inducing)), np.zeros(len(inducing))
        for rows in row_blocks(len(y), len(inducing)):
            features, noise = basis(x[rows])
            scaled = features / np.sqrt(noise)
            precision += scaled @ scaled.T
            moment += features @ (y[rows] / noise)
        root = _inverse_root(precision, jitter=1e-13)
        return Process(basis, root.T @ (root @ moment), root)


@dataclass(frozen=True, eq=False)
class Basis:
    kernel: Kernel
    inducing: np.ndarray
    whitener: np.ndarray

    def __call__(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Features × rows, whose weights are standard normal, and the variance that they leave out."""
        z, variances = x * self.kernel.relevance, self.kernel.variances
        features = _triangular_product(self.whitener, _covariance()(z, self.inducing, variances)[0].T)
        missed = own_variance(z, variances) - np.einsum("ij,ij->j", features, features)
        return features, np.maximum(missed, 0) + variances[2] + MIN_VARIANCE


@dataclass(frozen=True, eq=False)
class Process:
    """The features' weights have the posterior N(`weights`, `root`ᵀ `root`)."""

    basis: Basis
    weights: np.ndarray
    root: np.ndarray

    def predict(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and variance of each row, noise included."""
        features, noise = self.basis(x)
        return self.weights @ features, noise + (_triangular_product(self.root, features) ** 2).sum(axis=0)


def _evident_columns(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Forward selection, for as long as a column fits better than the luckiest of as many idle ones would."""
    x, y, evident = x - x.mean(axis=0), y - y.mean(), np.zeros(x.shape[1], bool)
    for step in range(min(len(y) // 10, 20)):
        gains = (y @ x) ** 2 / ((x * x).sum(axis=0) + 1e-6)
        best = gains.round(9).argmax()
        if gains[best] <= (y @ y + 1e-6) * -np.expm1(-2 * np.log(20 * len(gains)) / (len(y) - step)):
            break
        evident[best], direction = True, x[:, best] / linalg.norm(x[:, best])
        x, y = x - np.outer(direction, direction @ x), y - direction * (direction @ y)
    return evident


def _inverse_root(matrix: np.ndarray, jitter: float = JITTER) -> np.ndarray:
    factor = linalg.cholesky(matrix + jitter * np.diag(np.diag(matrix)), lower=True, check_finite=False)
    return linalg.lapack.dtrtri(factor, lower=True)[0]


def _triangular_product(lower: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return linalg.blas.dtrmm(1.0, lower, matrix, lower=True)
