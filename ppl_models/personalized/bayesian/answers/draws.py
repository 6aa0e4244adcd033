"""Posterior and prior draws of the average coefficients, for ArviZ."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ....core.graphs import COMPILE_LOCK
from ....core.threads import row_blocks
from ....data.tables import Table
from ....families.distributions import normal
from ....inference.draws import Draws
from ..model.law import PRIOR, Law
from ..model.priors import log_prior
from .coefficients import Term, Values

MAX_GROUP_CELLS = 20_000_000


def posterior(
    law: Law,
    terms: list[Term],
    priors: Mapping[int, Any],
    sigma: float | None,
    sampler: dict[str, np.ndarray],
    groups: list[str],
) -> Draws:
    """`groups` holds the labels of the groups, by their codes."""
    weights = law.weights()
    averages, log_density = _averages(law, terms, weights), []
    for term, values in zip(terms, np.moveaxis(averages, -1, 0), strict=True):
        if not term.factor and term.index in priors:
            log_density.append(log_prior(term.name, priors[term.index])(values.ravel()))
        else:
            spread = np.sqrt(law.factors[term.factor].latent.expansion.prior_variances[term.index])
            log_density.append(normal(np.zeros(1), spread).logpdf(weights[term.factor][:, term.index]))
    draws = {"average_coefficient": averages}
    if sigma is not None:
        draws["sigma"] = sigma * np.exp(law.log_dispersions().reshape(law.shape) / 2)
    dims, names = {"average_coefficient": ["term"]}, [term.name for term in terms]
    log_priors = {"average_coefficient": np.transpose(log_density).reshape(averages.shape)}
    coords = {"term": names}
    for k, (factor, label) in enumerate(zip(law.factors, law.whole.factor_labels, strict=True)):
        if label is not None and factor.latent.effects:
            prefix, scale = f"{label}_" if label else "", factor.family.scale
            draws[f"{prefix}group_sd"] = scale * law.group_sd(k).reshape(law.shape)
            if law.draws * len(groups) <= MAX_GROUP_CELLS:
                effects = scale * law.group_effects(k, np.arange(len(groups)), weights[k])
                name, by_class = f"{prefix}group_effect", len(effects) > 1
                draws[name] = np.moveaxis(effects, 0, -1).reshape(*law.shape, len(groups), *[-1] * by_class)
                dims[name], coords["group"] = ["group", *["class"] * by_class], groups
    return Draws(draws, dims, coords, log_priors, sampler)


def prior_draws(
    law: Law, terms: list[Term], priors: Mapping[int, Any], table: Table | None
) -> tuple[dict[str, np.ndarray], np.ndarray | None]:
    """With the parts and their sizes as they were found. Given rows, it adds outcomes drawn for them."""
    rng, weights = law.noise(0, PRIOR), []
    for factor in law.factors:
        variances = factor.latent.expansion.prior_variances
        weights.append(np.sqrt(variances) * rng.standard_normal((law.draws, len(variances))))
    for index in sorted(priors, key=lambda index: terms[index].source < 0):  # an intercept follows its slopes
        term = terms[index]
        now = _averages(law, [term], weights).ravel()
        try:
            weights[0][:, index] += (_drawn(priors[index], law.draws, rng) - now) / term.loadings[index]
        except NotImplementedError:  # an improper prior has no draws
            return {}, None
    prior = {"average_coefficient": _averages(law, terms, weights)}
    if table is None:
        return prior, None
    if law.groups:  # the groups' effects are unknown too
        law = replace(law, groups=replace(law.groups, keys=law.groups.keys[:0]))
    blocks = (
        law.given(table[rows], weights).rvs(random_state=rng) for rows in row_blocks(len(table), law.draws)
    )
    return prior, np.concatenate(list(blocks), axis=-1)


def _averages(law: Law, terms: list[Term], weights: list[np.ndarray]) -> np.ndarray:
    """Chain × draw × term."""
    values = [Values.average(law.factors[term.factor], term) for term in terms]
    draws = [each.shift + weights[each.term.factor][:, each.places] @ each.design.T for each in values]
    return np.hstack(draws).reshape(*law.shape, -1)


def _drawn(dist: Any, count: int, rng: np.random.Generator) -> np.ndarray:
    import pymc as pm
    import pytensor
    from pymc.distributions.shape_utils import change_dist_size

    with COMPILE_LOCK, pytensor.config.change_flags(cxx=""):
        return pm.draw(change_dist_size(dist, (count,)), random_seed=rng, mode="FAST_COMPILE")
