"""A Matérn 3/2 kernel plus a linear one, with a length scale for each column, tuned by the evidence."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, optimize

from ...terms.inducing import matern

BLOCKS, BLOCK_ROWS = 4, 250
ROWS_PER_RELEVANCE = 20  # with fewer rows for each column, the columns' length scales are shrunk together
MIN_NOISE = 1e-6

# The logarithms of the Matérn, linear, noise and groups' variances, and of the shared inverse length scale.
PRIOR_MEAN = np.array([-2.0, -1.0, -1.5, -1.5, -0.7])
PRIOR_STD = np.array([3.0, 2.0, 2.5, 2.0, 1.0])
BOUNDS = np.array([(-9.0, 3.0), (-9.0, 4.0), (-14.0, 1.0), (-9.0, 1.0), (-5.0, 2.0)])


@dataclass(frozen=True, eq=False)
class Kernel:
    """`relevance` holds each column's inverse length scale. The variances are for a standardized outcome."""

    relevance: np.ndarray
    smooth: float
    linear: float
    noise: float
    between: float  # groups

    @classmethod
    def tune(cls, x: np.ndarray, y: np.ndarray, group: np.ndarray | None, freedom: float) -> Kernel:
        """The posterior mode, given a few blocks of the shuffled rows.

        `freedom` is the prior standard deviation of each column's log relevance, given enough rows.
        """
        rows = min(len(y), BLOCKS * BLOCK_ROWS)
        x, y, size = x[:rows], y[:rows], max(float(x[:rows].var(axis=0).sum()), 1)
        order = np.arange(rows) if group is None else np.argsort(group[:rows] % BLOCKS, kind="stable")
        blocks = [
            (x[own], y[own], None if group is None else group[own, None] == group[own])
            for own in np.array_split(order, -(-rows // BLOCK_ROWS))
        ]
        support, evident = min(1, np.sqrt(rows / (ROWS_PER_RELEVANCE * size))), _evident_columns(x, y)
        # Columns with an evident effect escape that, or a few signals would drown among many columns.
        crowd = np.where(evident, size**support * evident.sum() ** (1 - support), size)
        mean = np.append(PRIOR_MEAN, -np.log(crowd) / 2)
        unit = np.append(np.ones(len(PRIOR_MEAN)), freedom * np.where(evident, 1, support))
        precision = np.append(PRIOR_STD**-2, np.ones(x.shape[1]))

        def objective(step: np.ndarray) -> tuple[float, np.ndarray]:
            """By the row, since L-BFGS-B's first step is the whole gradient, and would end in a corner."""
            kernel = cls.from_logs(mean + unit * step)
            loss, gradient = map(
                sum, zip(*(kernel.loss_and_gradient(*block) for block in blocks), strict=True)
            )
            return (loss + precision @ step**2 / 2) / rows, (unit * gradient + precision * step) / rows

        bounds = [*(BOUNDS - PRIOR_MEAN[:, None]), *[(-4, 4)] * x.shape[1]]
        options = {"maxiter": 25, "ftol": 1e-4, "gtol": 0.3 / rows}
        step = optimize.minimize(objective, 0 * mean, jac=True, bounds=bounds, options=options).x
        return cls.from_logs(mean + unit * step)

    @classmethod
    def from_logs(cls, logs: np.ndarray) -> Kernel:
        return cls(np.exp(logs[4] + logs[5:]), *np.exp(logs[:4]).tolist())

    def loss_and_gradient(
        self, x: np.ndarray, y: np.ndarray, together: np.ndarray | None
    ) -> tuple[float, np.ndarray]:
        """Minus the log evidence, and its gradient in the logarithms (Rasmussen and Williams 2006, 5.9)."""
        z = x * self.relevance
        correlation, decay = matern(z, z)
        covariance = self.smooth * correlation + (self.linear * z) @ z.T + 1
        if together is not None:
            covariance += self.between * together
        covariance.flat[:: len(y) + 1] += self.noise + MIN_NOISE + 1e-9 * covariance.diagonal()
        factor = linalg.lapack.dpotrf(covariance.T, lower=True, overwrite_a=True)[0]
        root = linalg.lapack.dtrtri(factor, lower=True)[0]
        white = root @ y
        adjoint = root.T @ root
        adjoint -= np.outer(white @ root, white @ root)  # twice the gradient in the covariance
        decay *= adjoint
        linear = self.linear * (z * (adjoint @ z)).sum(axis=0)
        columns = linear - 3 * self.smooth * (decay.sum(axis=1) @ z**2 - (z * (decay @ z)).sum(axis=0))
        between = 0 if together is None else self.between * adjoint[together].sum()
        variances = [
            self.smooth * np.vdot(adjoint, correlation),
            linear.sum(),
            self.noise * adjoint.trace(),
            between,
        ]
        loss = white @ white / 2 + np.log(factor.diagonal()).sum()
        return loss, np.r_[np.divide(variances, 2), columns.sum(), columns]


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
