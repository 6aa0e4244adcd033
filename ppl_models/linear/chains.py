"""NUTS on every parameter of Bayesian linear regression."""

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ..core.notices import warn
from ..inference.sampler import Stats, mixed, sample_model
from .conjugate import Diagonalized
from .graph import log_posterior


def sample_chains(
    problem: Diagonalized, rng: np.random.Generator, **sizes: int
) -> tuple[np.ndarray, np.ndarray, Stats]:
    """Draws of σ, draws of the graph's z, and the sampler's statistics."""
    import pymc as pm

    grid, probability = problem.noise_posterior()
    center = probability @ grid
    scale = np.sqrt(probability @ (grid - center) ** 2)
    with pm.Model() as model:
        # As data and not constants, the numbers leave Numba's cache good for the next table.
        names = ("gain", "projection", "squares", "df", "noise_prior")
        data = [pm.Data(name, np.asarray(getattr(problem, name), float)) for name in names]
        log_noise = pm.Data("center", center) + pm.Data("scale", scale) * pm.Flat("u")
        z = pm.Flat("z", shape=data[0].shape)
        pm.Potential("log_posterior", log_posterior(z, log_noise, *data))
    draws, stats = sample_model(model, rng, **sizes)
    if not mixed(np.dstack([draws["z"], draws["u"]]), stats):
        warn(
            "NUTS has not shown that it converged, so its draws may be wrong. Use two or more chains, "
            "raise tune and draws, or use inference='exact'.",
            ConvergenceWarning,
        )
    return np.exp(center + scale * draws["u"]), draws["z"], stats
