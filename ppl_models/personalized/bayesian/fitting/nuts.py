"""NUTS on the PyMC model, with its draws read back as the fitted model's."""

from dataclasses import replace

import numpy as np
import pymc as pm
from scipy import linalg

from ....inference.laplace import Laplace
from ....inference.sampler import sample_model
from ..model.law import Law
from ..model.pymc_model import part_names, prefix_of, units_of
from .level import missed_total


def sampled(
    law: Law, fits: list[Laplace], model: pm.Model, columns: list[str], rng: np.random.Generator
) -> tuple[Law, dict[str, np.ndarray]]:
    """With the sampler's statistics. The draws get the sandwich and total that the `fits` got in `law`."""
    draws, stats = sample_model(model, rng, draws=law.shape[1], chains=law.shape[0], target_accept=0.95)
    draws = {name: values.reshape(law.draws, -1) for name, values in draws.items()}
    factors, weights, groups = [], [], []
    for k, (factor, fit) in enumerate(zip(law.factors, fits, strict=True)):
        latent, own = factor.latent, _weights(law, k, draws, columns)
        mean = own.mean(axis=0)
        away = latent.root @ linalg.solve_triangular(fit.root, (own - mean).T)
        padded = np.pad(away, [(0, 0), (max(len(mean) - law.draws, 0), 0)])
        root = linalg.rq(padded / np.sqrt(law.draws - 1), mode="economic")[0]
        latent = replace(latent, origin=latent.origin + missed_total(fit), mean=mean, root=root)
        if latent.effects:
            effects, sd = (
                draws[prefix_of(law, k) + name] / factor.family.scale for name in ("group_effect", "group_sd")
            )
            groups.append((effects.reshape(law.draws, len(latent.origin), -1).swapaxes(0, 1), sd.ravel()))
            moments = {"prior_variance": float(np.median(sd) ** 2), "mean": groups[-1][0].mean(axis=1).T}
            latent = replace(latent, effects=latent.effects.with_moments(**moments))
        factors.append(replace(factor, latent=latent))
        weights.append(mean + away.T)
    log_factor = np.log(draws.get("dispersion_factor", np.ones(law.draws))).ravel()
    drawn = (*weights, log_factor - log_factor.mean())
    return replace(law, factors=tuple(factors), sampled=drawn, sampled_groups=tuple(groups)), stats


def _weights(law: Law, k: int, draws: dict[str, np.ndarray], columns: list[str]) -> np.ndarray:
    """Draws × the factor's weights, standardized."""
    factor, prefix, units = law.factors[k], prefix_of(law, k), units_of(law, k)
    expansion, family = factor.latent.expansion, factor.family
    lines = draws[f"{prefix}average_coefficient"].reshape(law.draws, expansion.outputs, -1).copy()
    lines[..., -1] += (
        lines[..., :-1] @ law.encoder.design.center - family.center - family.scale * factor.latent.origin
    )
    weights, start = np.empty((law.draws, expansion.size)), 0
    weights[:, : expansion.terms] = lines.reshape(law.draws, -1) / units
    for number, (name, (part, place)) in enumerate(
        zip(part_names(law, k, columns), expansion.placed(), strict=True)
    ):
        if number in factor.horseshoe.positions:
            weights[:, place] = (
                draws[f"{prefix}interaction_weights"][:, start : (start := start + part.rank)] / family.scale
            )
        else:
            weights[:, place] = draws[f"{name}_weights"] / units[part.term]
        weights[:, part.term] -= weights[:, place] @ factor.averages[place]
    return weights
