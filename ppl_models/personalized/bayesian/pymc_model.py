"""The fitted model written out in PyMC, in the user's units, and NUTS on it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.shape_utils import change_dist_size
from scipy import linalg

from ...core.graphs import Tensor
from ...data.sample import Data, evidence_weights
from ...terms.expansion import Part
from ...terms.features import Inputs, Step
from .law import Law


def build(
    law: Law, data: Data, outcome: str, names: list[str], priors: Mapping[str, Any], held_out: np.ndarray
) -> pm.Model:
    """`names` are those of the first factor's coefficients. A second factor's variables get a prefix."""
    forests = law.forests(law.encoder.inputs(data.table), held_out[data.position, 0])
    with pm.Model() as model:
        for k, (_, rows, y) in enumerate(law.whole.factors(data.y)):
            own = names if not k else law.encoder.design.coefficient_names
            _add_factor(
                law,
                k,
                replace(data[rows], y=y),
                forests[k][:, rows],
                outcome.replace("/", "_"),
                own,
                {} if k else priors,
            )
    return model


def prefix_of(law: Law, factor: int) -> str:
    label = law.whole.factor_labels[factor]
    return f"{label}_" if label else f"far{factor}_" * (label is None)


def _add_factor(
    law: Law,
    k: int,
    data: Data,
    forest: np.ndarray,
    outcome: str,
    names: list[str],
    priors: Mapping[str, Any],
) -> None:
    factor, prefix, model = law.factors[k], prefix_of(law, k), pm.modelcontext(None)
    family, latent, inputs = factor.family, factor.latent, law.encoder.inputs(data.table)
    expansion, design, obs = latent.expansion, law.encoder.design, f"{prefix}obs"
    model.add_coords({obs: data.position, f"{prefix}term": names, "predictor": design.names})
    x = pm.Data(f"{prefix}x", inputs.x[:, :-1] * design.scale, dims=(obs, "predictor"))  # less their means
    slopes, levels = _average_lines(law, k, names, priors)
    eta = [levels[output] + x @ slopes[output] for output in range(expansion.outputs)]
    for name, (part, place) in zip(_part_names(law, k, data.table.names), expansion.placed(), strict=True):
        output, column = divmod(part.term, expansion.width)
        variation = _variation(name, part, inputs, factor.averages[place], _units(law, k)[part.term], obs)
        eta[output] += variation if expansion.is_intercept(part.term) else variation * x[:, column]
    offset = law.offsets(data.table)[k]
    dispersion = factor.dispersion(inputs, (latent.moments(inputs, data.group)[0] + forest + offset)[0])
    linear: Tensor = pt.stack(eta)
    if offset.any():
        linear += pm.Data("log_exposure", offset, dims=obs)
    if factor.remainder:
        linear += pm.Data(f"{prefix}forest", family.scale * forest)
    if data.group is not None:
        spread = pm.HalfCauchy(f"{prefix}group_sd", family.scale)
        effects = pm.Normal(f"{prefix}group_z", shape=(expansion.outputs, data.group.max() + 1))
        linear += spread * effects[:, pm.Data(f"{prefix}group_of_row", data.group, dims=obs)]
    if family.has_dispersion:
        pattern = pm.Data("dispersion_pattern", dispersion, dims=obs)
        dispersion = pattern * pm.LogNormal("dispersion_factor", 0, 2)
    shape = pm.Normal("shape", shape=len(family.shape)) if family.shape else None
    observed = family.observe(prefix + outcome, linear, dispersion, shape, observed=data.y, dims=obs)
    if data.is_weighted:
        extra = evidence_weights(data.weight) - 1
        pm.Potential(f"{prefix}sampling_weights", pt.sum(extra * pm.logp(observed, data.y)))


def _part_names(law: Law, k: int, columns: list[str]) -> list[str]:
    """Such as `dose_by_age`. A name that is taken gets the part's number."""
    expansion, names = law.factors[k].latent.expansion, []
    for number, part in enumerate(expansion.parts):
        term = law.encoder.design.coefficient_names[part.term % expansion.width]
        by = "_and_".join(dict.fromkeys(columns[law.encoder.sources[axis]] for axis in part.basis.axes))
        name = f"{prefix_of(law, k)}{'faint_' if part.faint else ''}{term}_by_{by}".replace("/", "_")
        names.append(f"{name}_{number}" if name in names else name)
    return names


def _units(law: Law, k: int) -> np.ndarray:
    """What a standardized coefficient of 1 is in the user's units, by term."""
    factor = law.factors[k]
    return factor.family.scale / np.tile(
        np.append(law.encoder.design.scale, 1), factor.latent.expansion.outputs
    )


def _average_lines(
    law: Law, k: int, names: list[str], priors: Mapping[str, Any]
) -> tuple[list[Tensor], list[Tensor]]:
    """For each output, the average slopes and the level where every predictor is at its mean."""
    factor, prefix, model = law.factors[k], prefix_of(law, k), pm.modelcontext(None)
    expansion, center = factor.latent.expansion, law.encoder.design.center
    spread = np.sqrt(expansion.prior_variances[: expansion.terms]) * _units(law, k)
    middle = factor.family.center + factor.family.scale * factor.latent.origin
    is_slope = [not expansion.is_intercept(term) for term in range(expansion.terms)]
    usual = [term for term, name in enumerate(names) if is_slope[term] and name not in priors]
    values = pt.zeros(expansion.terms)
    if usual:
        model.add_coord(f"{prefix}sloped", [names[term] for term in usual])
        values = values[usual].set(pm.Normal(f"{prefix}slope", 0, spread[usual], dims=f"{prefix}sloped"))
    for name, dist in priors.items():
        own = model.register_rv(change_dist_size(dist, ()), f"slope_{name}".replace("/", "_"))
        values = values[names.index(name)].set(own)
    slopes, levels = [], []
    for output, last in enumerate(np.flatnonzero(np.logical_not(is_slope))):
        slopes.append(values[last + 1 - expansion.width : last])
        if names[last] in priors:
            levels.append(values[last] + slopes[-1] @ center)
        else:
            levels.append(pm.Normal(f"{prefix}level{output or ''}", middle[output], spread[last]))
            values = values[last].set(levels[-1] - slopes[-1] @ center)
    pm.Deterministic(f"{prefix}average_coefficient", values, dims=f"{prefix}term")
    return slopes, levels


def _variation(name: str, part: Part, inputs: Inputs, averages: np.ndarray, unit: float, obs: str) -> Tensor:
    pm.modelcontext(None).add_coord(f"{name}_feature", np.arange(part.rank))
    features = pm.Data(f"{name}_features", part.features(inputs) - averages, dims=(obs, f"{name}_feature"))
    known = part.fixed or isinstance(part.basis, Step)  # one weight's own scale would only make a funnel
    spread = unit * np.sqrt(part.variance) if known else pm.HalfCauchy(f"{name}_sd", unit)
    standard = pm.Normal(f"{name}_z", dims=f"{name}_feature")
    return features @ pm.Deterministic(f"{name}_weights", spread * standard, dims=f"{name}_feature")


def sampled(
    law: Law, model: pm.Model, columns: list[str], rng: np.random.Generator
) -> tuple[Law, dict[str, np.ndarray]]:
    """The law with NUTS's draws, and their mean and covariance, and the sampler's statistics."""
    from ...inference.sampler import sample_model

    draws, stats = sample_model(model, rng, draws=law.shape[1], chains=law.shape[0], target_accept=0.9)
    draws = {name: values.reshape(law.draws, -1) for name, values in draws.items()}
    factors, weights = [], []
    for k, factor in enumerate(law.factors):
        prefix, expansion, units = prefix_of(law, k), factor.latent.expansion, _units(law, k)
        own = np.empty((law.draws, expansion.size))
        lines = draws[f"{prefix}average_coefficient"].reshape(law.draws, expansion.outputs, -1).copy()
        lines[..., -1] += lines[..., :-1] @ law.encoder.design.center - factor.family.center
        lines[..., -1] -= factor.family.scale * factor.latent.origin
        own[:, : expansion.terms] = lines.reshape(law.draws, -1) / units
        for name, (part, place) in zip(_part_names(law, k, columns), expansion.placed(), strict=True):
            own[:, place] = draws[f"{name}_weights"] / units[part.term]
            own[:, part.term] -= own[:, place] @ factor.averages[place]
        away = np.pad((own - own.mean(axis=0)).T, [(0, 0), (max(expansion.size - law.draws, 0), 0)])
        root = linalg.rq(away / np.sqrt(law.draws - 1), mode="economic")[0]
        factors.append(replace(factor, latent=replace(factor.latent, mean=own.mean(axis=0), root=root)))
        weights.append(own)
    log_factor = np.log(draws.get("dispersion_factor", np.ones(law.draws))).ravel()
    return replace(law, factors=tuple(factors), sampled=(*weights, log_factor - log_factor.mean())), stats
