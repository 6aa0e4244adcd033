"""A mixture of regressions whose proportions depend on the covariates."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from . import objectives
from .optimizer import minimize
from .selection import Rows
from .varying import fit_population, prior_sd


@dataclass(frozen=True, eq=False)
class Components:
    coefficients: np.ndarray  # components × terms
    gates: np.ndarray
    binary: bool
    n_iter: int
    converged: bool

    def theta(self, x: np.ndarray, u: np.ndarray) -> np.ndarray:
        """The components' coefficients, averaged in each row's proportions."""
        log_shares = special.log_softmax(u @ self.gates[:-1] + self.gates[-1], axis=1)
        theta = np.exp(log_shares) @ self.coefficients
        if self.binary:  # probabilities average, not log odds; the intercept takes up the difference
            linear = x @ self.coefficients.T
            yes, no = (
                special.logsumexp(log_shares + special.log_expit(z), axis=1) for z in (linear, -linear)
            )
            theta[:, -1] += yes - no - (theta * x).sum(axis=1)
        return theta


def fit_mixture(rows: Rows, components: int, penalty: float, ridge: float) -> Components:
    center = fit_population(rows, ridge).center
    # Each component starts as the population model, in charge of the rows near one random row.
    seeds = rows.u[np.arange(components) % len(rows)]
    gates = np.vstack([seeds.T, -np.sum(seeds**2, axis=1) / 2]) / np.sqrt(max(rows.u.shape[1], 1))
    # Seeds can coincide, so the intercepts start slightly apart too.
    offsets = np.zeros((len(center), components))
    offsets[-1] = np.linspace(-0.1, 0.1, components)
    start = {"center": center, "offsets": offsets, "gates": gates, "log_noise": 0.0}
    u = np.column_stack([rows.u, np.ones(len(rows))])
    sd, information = prior_sd(rows, ridge), rows.curvature * len(rows)
    steps = {
        "center": (information + sd**-2) ** -0.5,
        "offsets": (information / components + penalty) ** -0.5,
        "gates": (0.1 * np.sum(u**2, axis=0)[:, None] / components + penalty / 10) ** -0.5,
        "log_noise": len(rows) ** -0.5,
    }
    data = {"x": rows.x, "u": u, "y": rows.y, "prior_sd": sd, "penalty": float(penalty)}
    found = minimize(objectives.mixture, start, steps, data, rows.binary, 1e-6)
    coefficients = found.values["center"] + found.values["offsets"].T
    return Components(coefficients, found.values["gates"], rows.binary, len(found.history), found.converged)
