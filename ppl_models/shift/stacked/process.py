"""A Gaussian process on inducing points, under any family, with held-out predictions for every fold."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg, sparse

from ...core.threads import row_blocks
from ...inference.laplace import MAX_STEP, posterior_root
from .kernel import MIN_NOISE, Kernel, matern
from .outcome import Outcome

MIN_INDUCING_POINTS, ROWS_PER_POINT = 300, 200
MAX_SCORING_STEPS = 8
CACHE_CELLS = 60_000


@dataclass(frozen=True, eq=False)
class Process:
    """base + features · weights, where the weights have the posterior N(`mean`, `root` `root`ᵀ).

    The features are the whitened correlations with the inducing points, the columns, and 1.
    `smooth` is the prior variance of the first kind's weights.
    """

    relevance: np.ndarray
    inducing: np.ndarray
    whitener: np.ndarray
    base: float
    smooth: float
    mean: np.ndarray
    root: np.ndarray

    @classmethod
    def fit(
        cls, x: np.ndarray, outcome: Outcome, fold: np.ndarray, freedom: float
    ) -> tuple[Process, np.ndarray, np.ndarray]:
        """By Fisher scoring. Also each row's mean and variance, from the last step without its fold."""
        base = outcome.base()
        dispersion = outcome.dispersion(base)
        residual, information = outcome.working(base, dispersion)
        spread = float(np.sqrt(np.mean(residual**2))) or 1.0
        kernel = Kernel.tune(x, residual / spread, outcome.group, freedom)
        inducing = x[: max(MIN_INDUCING_POINTS, len(x) // ROWS_PER_POINT)] * kernel.relevance
        whitener = posterior_root(matern(inducing, inducing)[0], 1e7)
        process = cls(kernel.relevance, inducing, whitener, base, 0.0, np.empty(0), np.empty(0))
        features, leftover = process.features(x)
        shares = np.repeat([kernel.smooth, kernel.linear, 1], [len(inducing), x.shape[1], 1])

        amplitude, fitted, noise = spread**2, np.zeros(len(x)), 1.0
        if outcome.family.may_be_overdispersed:
            noise = (kernel.noise + MIN_NOISE) * spread**2 * float(information.mean())
        for _ in range(MAX_SCORING_STEPS):
            working, before = fitted + residual, information
            precision = outcome.weight / (noise / information + amplitude * kernel.smooth * leftover)
            rows = _whitened(features, working, precision, outcome.group, amplitude * kernel.between)
            grams = [(own := rows[fold == k]).T @ own for k in range(fold.max() + 1)]
            gram, prior = np.sum(grams, axis=0), amplitude * shares
            mean, root = _posterior(gram, prior)
            step = features @ mean - fitted
            fitted = fitted + step.clip(-MAX_STEP, MAX_STEP)
            residual, information = outcome.working(base + fitted, dispersion)
            if np.array_equal(information, before) and np.allclose(fitted + residual, working):
                break  # the likelihood is normal
            # MacKay's (1992) updates, since the kernel was tuned on the first step's straight line.
            determined = len(prior) - np.einsum("ij,ij->i", root, root) @ (1 / prior)
            amplitude = (mean @ (mean / shares) + amplitude) / (determined + 1)
            if outcome.family.may_be_overdispersed and outcome.group is None:
                squares = outcome.weight @ (information * residual**2)
                noise = max((squares + noise) / (max(outcome.weight.sum() - determined, 0) + 1), MIN_NOISE)
            if precision @ step**2 < 1:
                break

        held, variance = np.empty(len(x)), prior[0] * leftover
        for k, own in enumerate(grams):
            weights, factor = _posterior(gram - own, prior)
            left = features[fold == k]
            held[fold == k] = base + left @ weights
            variance[fold == k] += np.square(left @ factor).sum(axis=1)
        return replace(process, smooth=float(prior[0]), mean=mean, root=root), held, variance

    def features(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Rows × features, and the share of the Matérn variance that they leave out."""
        count, z = len(self.inducing), x * self.relevance
        features = np.ones((len(x), count + x.shape[1] + 1))
        for rows in row_blocks(len(x), count, CACHE_CELLS):
            features[rows, :count] = _times_upper(matern(z[rows], self.inducing)[0], self.whitener)
        features[:, count:-1] = z
        return features, (1 - np.einsum("ij,ij->i", features[:, :count], features[:, :count])).clip(min=0)

    def predict(self, x: np.ndarray) -> np.ndarray:
        count, z = len(self.inducing), x * self.relevance
        pulls, mean = self.whitener @ self.mean[:count], self.base + z @ self.mean[count:-1] + self.mean[-1]
        for rows in row_blocks(len(x), count, CACHE_CELLS):
            mean[rows] += matern(z[rows], self.inducing)[0] @ pulls
        return mean

    def moments(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The posterior mean and variance in each row."""
        mean, variance = np.empty((2, len(x)))
        for rows in row_blocks(len(x), len(self.mean), CACHE_CELLS):
            features, leftover = self.features(x[rows])
            mean[rows] = self.base + features @ self.mean
            spread = _times_upper(features, self.root)
            variance[rows] = self.smooth * leftover + np.einsum("ij,ij->i", spread, spread)
        return mean, variance

    def slopes(self) -> np.ndarray:
        """The root mean square of the gradient at the inducing points, with the sign of its mean."""
        count, z = len(self.inducing), self.inducing
        pulls = -3 * matern(z, z)[1] * (self.whitener @ self.mean[:count])
        gradient = (pulls.sum(axis=1)[:, None] * z - pulls @ z + self.mean[count:-1]) * self.relevance
        return np.copysign(np.sqrt(np.mean(gradient**2, axis=0)), gradient.mean(axis=0))


def _whitened(
    features: np.ndarray, working: np.ndarray, precision: np.ndarray, group: np.ndarray | None, between: float
) -> np.ndarray:
    """The features and then the outcome, with independent unit noise even where groups share an intercept."""
    rows = np.column_stack([features, working])
    if group is not None:
        total = np.bincount(group, precision) + 1e-300
        averaging = sparse.csr_array((precision / total[group], (group, np.arange(len(group)))))
        rows -= ((1 - (1 + between * total) ** -0.5)[:, None] * (averaging @ rows))[group]
    rows *= np.sqrt(precision)[:, None]
    return rows


def _posterior(gram: np.ndarray, prior: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    root = posterior_root(gram[:-1, :-1], prior)
    return root @ (gram[-1, :-1] @ root), root


def _times_upper(matrix: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """The product with an upper triangular matrix, in place."""
    return linalg.blas.dtrmm(1.0, upper, matrix.T, trans_a=True, overwrite_b=True).T
