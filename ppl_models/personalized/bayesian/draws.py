"""Posterior draws for the parts that the search chose: from the normal approximation, or by NUTS."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from ...learners.sampler import sample_nuts
from .density import pymc_model
from .laplace import Laplace

TUNE = 500


@dataclass(frozen=True, eq=False)
class Draws:
    """Chain × draw arrays on the standardized scale, and the sampler's statistics, if any."""

    weights: np.ndarray
    sigma: np.ndarray
    stats: dict[str, np.ndarray]

    def normal(self) -> tuple[np.ndarray, np.ndarray]:
        """The weights' mean and an upper triangular root of their covariance."""
        flat = self.weights.reshape(-1, self.weights.shape[-1])
        mean = flat.mean(axis=0)
        centered = np.vstack([flat - mean, np.zeros((len(mean), len(mean)))])
        return mean, linalg.rq(centered.T / np.sqrt(len(flat) - 1), mode="economic")[0]

    def mixed(self) -> bool:
        """Whether the chains agree, with few divergences. One chain cannot show that."""
        from arviz_stats.base import array_stats

        if len(self.weights) < 2:
            return False
        r_hat = array_stats.rhat(np.moveaxis(self.weights, -1, 0))
        return bool(r_hat.max() < 1.05 and self.stats["diverging"].mean() < 0.01)


def approximate(fit: Laplace, draws: int, chains: int, rng: np.random.Generator) -> Draws:
    weights = fit.mean + rng.standard_normal((chains, draws, len(fit.mean))) @ fit.root.T
    freedom = max(len(fit.y) - fit.determined().sum(), 1.0)
    return Draws(weights, np.sqrt(fit.noise * freedom / rng.chisquare(freedom, (chains, draws))), {})


def sample(fit: Laplace, draws: int, chains: int, rng: np.random.Generator) -> Draws:
    expansion, count = fit.expansion, len(fit.mean)
    design, y = np.empty((0, count)), fit.y
    if fit.classification:
        design = np.vstack([expansion.design(block) for _, block in fit.rows.blocks()])
    else:
        # The triangular factor has the rows' sums of squares, so a gradient's cost is free of their number.
        factor = np.empty((0, count + 1))
        for place, block in fit.rows.blocks():
            weighted = np.column_stack([expansion.design(block), y[place]]) * np.sqrt(fit.weight[place, None])
            factor = np.linalg.qr(np.vstack([factor, weighted]), mode="r")
        design, y = factor[:, :-1], factor[:, -1]
    data = {
        "design": design,
        "root": fit.root,
        "y": y,
        **({"power": fit.weight} if fit.classification else {"rows": float(len(fit.y))}),
        "center": fit.mean,
        "follows": 1 - fit.determined(),
        "group": expansion.groups.astype("int32"),
        "start": np.log([*expansion.variances, fit.noise]) / 2,
        "free": fit.free.astype(float),
    }
    data = {name: np.array(values, order="C") for name, values in data.items()}
    shape = (count, len(expansion.sizes), fit.classification)
    found, stats = sample_nuts(
        pymc_model, shape, data, draws=draws, tune=TUNE, chains=chains, rng=rng, target_accept=0.9
    )
    return Draws(found["weights"], np.exp(found["log_scales"][..., -1]), stats)
