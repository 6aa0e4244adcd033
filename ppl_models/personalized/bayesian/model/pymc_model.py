"""The fitted model in PyMC, in the user's units. Its posterior is what the fast fit approximates."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.shape_utils import change_dist_size
from scipy import special

from ....core.graphs import Tensor
from ....data.sample import Data, evidence_weights
from ....terms.expansion import Part
from ....terms.features import Inputs, Step
from . import horseshoe
from .law import Law

GATE = 12.0  # how sharply an uncertain part is switched on: NUTS needs a gradient


def build(law: Law, data: Data, outcome: str, names: list[str], priors: Mapping[str, Any]) -> pm.Model:
    """`names` are those of the first factor's coefficients. A second factor's variables get a prefix."""
    inputs, factors = law.encoder.inputs(data.table), law.whole.factors(data.y)
    means, variances = np.concatenate(
        [each.latent.moments(inputs, data.group) for each in law.factors], axis=1
    )
    gaps = law.gap_variance(data.table, inputs)
    offsets = law.offsets(data.table, means, variances + gaps)
    with pm.Model() as model:
        for k, (_, rows, y) in enumerate(factors):
            own, factor, prefix = (
                replace(data[rows], y=y, offset=offsets[k, rows]),
                law.factors[k],
                prefix_of(law, k),
            )
            model.add_coord(f"{prefix}obs", own.position)
            eta = _predictor(
                law,
                k,
                own,
                inputs[rows],
                law.encoder.design.coefficient_names if k else names,
                {} if k else priors,
            )
            fitted = (means + offsets)[k : k + factor.latent.expansion.outputs, rows]
            working = factor.working(inputs[rows], means[k, rows] - factor.latent.origin[0])
            # The fit counts rows by their weights, and for less where gaps or overdispersion add noise.
            information = np.square(factor.family.derivatives(y, fitted, working)[1]).sum(axis=(0, 1))
            power = evidence_weights(own.weight) / (1 + gaps[k, rows] * information)
            _observe(
                law,
                k,
                prefix + outcome,
                eta,
                y,
                working,
                power if factor.family.has_dispersion else power / working,
            )
    return model


def prefix_of(law: Law, factor: int) -> str:
    if (label := law.whole.factor_labels[factor]) is None:
        return f"far{factor}_"
    return f"{label}_" if label else ""


def part_names(law: Law, k: int, columns: list[str]) -> list[str]:
    """Such as `dose_by_age`. A name that is taken gets the part's number."""
    expansion, names = law.factors[k].latent.expansion, []
    for number, part in enumerate(expansion.parts):
        term = law.encoder.design.coefficient_names[part.term % expansion.width]
        by = "_and_".join(dict.fromkeys(columns[law.encoder.sources[axis]] for axis in part.basis.axes))
        name = _legal(f"{prefix_of(law, k)}{term}_by_{by}")
        names.append(f"{name}_{number}" if name in names else name)
    return names


def units_of(law: Law, k: int) -> np.ndarray:
    """What a standardized coefficient of 1 is in the user's units, by term."""
    factor = law.factors[k]
    return factor.family.scale / np.tile(
        np.append(law.encoder.design.scale, 1), factor.latent.expansion.outputs
    )


def _legal(name: str) -> str:
    return name.replace("/", "_").replace("::", "_")


def _observe(
    law: Law, k: int, name: str, eta: Tensor, y: np.ndarray, working: np.ndarray, power: np.ndarray
) -> None:
    model, family, prefix, dispersion = pm.modelcontext(None), law.factors[k].family, prefix_of(law, k), None
    if family.has_dispersion:
        dispersion = pm.Data("dispersion_pattern", working, dims="obs") * pm.LogNormal(
            "dispersion_factor", 0, 2
        )
    shape = pm.Normal("shape", shape=len(family.shape)) if family.shape and not family.keeps_total else None
    name = _legal(name)
    while name in (*model.named_vars, *model.coords, "chain", "draw", "row_weights"):
        name += "_"
    observed = family.observe(name, eta, dispersion, shape, observed=y, dims=f"{prefix}obs")
    if not np.allclose(power, 1):
        pm.Potential(f"{prefix}row_weights", pt.sum((power - 1) * pm.logp(observed, y)))


def _predictor(
    law: Law, k: int, data: Data, inputs: Inputs, names: list[str], priors: Mapping[str, Any]
) -> Tensor:
    """Outputs × rows."""
    factor, prefix, model = law.factors[k], prefix_of(law, k), pm.modelcontext(None)
    expansion, design, obs, units = (
        factor.latent.expansion,
        law.encoder.design,
        f"{prefix}obs",
        units_of(law, k),
    )
    model.add_coords({f"{prefix}term": names, "predictor": design.names})
    x = pm.Data(f"{prefix}x", inputs.x[:, :-1] * design.scale, dims=(obs, "predictor"))  # less their means
    slopes, levels = _average_lines(law, k, names, priors)
    eta: Tensor = pt.stack([levels[output] + x @ slopes[output] for output in range(expansion.outputs)])
    for number, (name, (part, place)) in enumerate(
        zip(part_names(law, k, data.table.names), expansion.placed(), strict=True)
    ):
        if number not in factor.horseshoe.positions:
            output, column = divmod(part.term, expansion.width)
            variation = _variation(name, part, inputs, factor.averages[place], units[part.term], obs)
            eta = eta[output].inc(
                variation if expansion.is_intercept(part.term) else variation * x[:, column]
            )
    if len(factor.horseshoe.positions):
        eta += _interactions(law, k, inputs, data.table.names)
    if data.offset.any():
        eta += pm.Data(f"{prefix}log_exposure", data.offset, dims=obs)
    if data.group is not None:
        spread = pm.HalfCauchy(f"{prefix}group_sd", factor.family.scale)
        standard = pm.Normal(f"{prefix}group_z", shape=(expansion.outputs, data.group.max() + 1))
        effects = pm.Deterministic(f"{prefix}group_effect", spread * standard)
        eta += effects[:, pm.Data(f"{prefix}group_of_row", data.group, dims=obs)]
    return eta


def _average_lines(
    law: Law, k: int, names: list[str], priors: Mapping[str, Any]
) -> tuple[list[Tensor], list[Tensor]]:
    """For each output, the average slopes and the level where every predictor is at its mean."""
    factor, prefix, model = law.factors[k], prefix_of(law, k), pm.modelcontext(None)
    expansion, center = factor.latent.expansion, law.encoder.design.center
    spread = np.sqrt(expansion.prior_variances[: expansion.terms]) * units_of(law, k)
    middle = factor.family.center + factor.family.scale * factor.latent.origin
    is_slope = [not expansion.is_intercept(term) for term in range(expansion.terms)]
    usual = [term for term, name in enumerate(names) if is_slope[term] and name not in priors]
    values = pt.zeros(expansion.terms)
    if usual:
        model.add_coord(f"{prefix}sloped", [names[term] for term in usual])
        values = values[usual].set(pm.Normal(f"{prefix}slope", 0, spread[usual], dims=f"{prefix}sloped"))
    for name, dist in priors.items():
        own = model.register_rv(change_dist_size(dist, ()), _legal(f"slope_{name}"))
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
    if (
        part.fixed and part.cost is not None
    ):  # a spike and a slab, as the neuronized prior of Shin and Liu (2022)
        gate = pt.sigmoid(GATE * (pm.Normal(f"{name}_inclusion") + special.ndtri(special.expit(-part.cost))))
        spread = unit * np.sqrt(part.variance / part.probability) * gate
    elif part.fixed or isinstance(part.basis, Step):  # one weight's own scale would only make a funnel
        spread = unit * np.sqrt(part.variance)
    else:
        spread = pm.HalfCauchy(f"{name}_sd", unit)
    standard = pm.Normal(f"{name}_z", dims=f"{name}_feature")
    return features @ pm.Deterministic(f"{name}_weights", spread * standard, dims=f"{name}_feature")


def _interactions(law: Law, k: int, inputs: Inputs, columns: list[str]) -> Tensor:
    """Outputs × rows. The weights of all plain interactions are one vector, for standardized columns."""
    factor, prefix, names = law.factors[k], prefix_of(law, k), part_names(law, k, columns)
    expansion, positions = factor.latent.expansion, factor.horseshoe.positions
    placed = [expansion.placed()[number] for number in positions]
    owner = np.repeat(np.arange(len(placed)), [part.rank for part, _ in placed])
    pm.modelcontext(None).add_coord(f"{prefix}interaction", [names[number] for number in positions])
    shared = pm.LogNormal(f"{prefix}global_scale", np.log(horseshoe.MEDIAN), horseshoe.LOG_SD)
    local = pm.HalfCauchy(f"{prefix}local_scale", 1, dims=f"{prefix}interaction")
    spread = factor.family.scale * shared * (factor.horseshoe.errors * local)[owner]
    weights = pm.Deterministic(
        f"{prefix}interaction_weights", spread * pm.Normal(f"{prefix}interaction_z", shape=len(owner))
    )
    features = [
        (part.features(inputs) - factor.averages[place]) * inputs.x[:, [part.term % expansion.width]]
        for part, place in placed
    ]
    output = np.array([part.term // expansion.width for part, _ in placed])[owner]
    return (weights * (output == np.arange(expansion.outputs)[:, None])) @ pm.Data(
        f"{prefix}interactions", np.hstack(features)
    ).T
