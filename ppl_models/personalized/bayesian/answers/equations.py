"""The fitted model in equations and words, by the names of the user's columns."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ....base.description import Sections
from ....core.notices import listed, number
from ..model import horseshoe
from ..model.law import Law
from .coefficients import Term
from .description import described_parts

SHAPES = {"smooth": "a smooth function of", "levels": "the level of", "step": "a step in"}


def sections(
    law: Law, terms: list[Term], columns: list[str], outcome: str, priors: Mapping[str, Any]
) -> Sections:
    return {
        "Model": list(_model(law, terms, columns, outcome)),
        "Priors": list(_priors(law, priors)),
        "Fitting": list(_fitting(law)),
    }


def _model(law: Law, terms: list[Term], columns: list[str], outcome: str) -> Iterator[str]:
    first, design = law.factors[0], law.encoder.design
    name = "skew t" if first.family.keeps_total else first.family.name
    yield f"{outcome} ~ {name}(μ{', dispersion' if first.family.has_dispersion else ''})"
    pieces = ["θ[intercept]", *(f"θ[{term}] · {term}" for term in design.names)]
    pieces += ["curves in the predictors"] if first.curves else []
    pieces += ["forest"] if first.remainder else []
    pieces += [f"b[{', '.join(columns[j] for j in law.groups.positions)}]"] if law.groups else []
    pieces += [] if law.exposure is None else [f"log({columns[law.exposure]})"]
    link = first.family.link_name
    yield f"{'μ' if link == 'identity' else f'{link}(μ)'} = {' + '.join(pieces)}"
    if first.latent.expansion.outputs > 1:
        yield "Each class but the first has such an equation, for its log odds against the first."
    for label in law.whole.factor_labels[1:]:
        event = f"a {label}" if label else "a far outcome"
        yield f"The chance of {event} has a logistic equation of the same form."
    covariates = listed([columns[j] for j in law.encoder.covariates], 50)
    yield f"Each θ is its average plus parts in the covariates {covariates}."
    for term, parts in described_parts(law, terms, columns).groupby("term", sort=False):
        shapes = (
            f"{SHAPES[shape]} {' and '.join(names)}"
            for shape, names in zip(parts["shape"], parts["covariates"], strict=True)
        )
        yield f"θ[{term}] probably has {'; '.join(dict.fromkeys(shapes))}."
    if first.dispersion.slopes is not None and first.dispersion.slopes.any():
        yield "The log dispersion follows μ and the columns, by a ridge regression."


def _priors(law: Law, priors: Mapping[str, Any]) -> Iterator[str]:
    first = law.factors[0]
    expansion = first.latent.expansion
    yield "All are for standardized columns" + (
        " and a standardized outcome." if first.family.scale != 1 else "."
    )
    sd = number(np.sqrt(expansion.slope_variance))
    yield f"Average slopes ~ Normal(0, {sd}), and wider where evidently large"
    for name, dist in priors.items():
        from pymc.printing import str_for_dist

        yield f"The average of θ[{name}], in its own units, ~ {str_for_dist(dist).rpartition('~ ')[2]}"
    if count := len(first.horseshoe.positions):
        yield (
            f"{count} plain interaction{'s' * (count > 1)} ~ Normal(0, λ ℓ s), a horseshoe: "
            "s is the standard error, ℓ ~ HalfCauchy(1), "
            f"log λ ~ Normal(log {horseshoe.MEDIAN:g}, {horseshoe.LOG_SD:g})"
        )
    if any(part.cost is not None for part in expansion.parts):
        yield "Other parts' weights ~ Normal(0, τ), τ ~ HalfCauchy(1), or 0 with the search's prior odds"
    if effects := first.latent.effects:
        spread = number(first.family.scale * np.sqrt(effects.prior_variance))
        yield f"b ~ Normal(0, τ), τ ~ HalfCauchy(1); in the link's units τ is about {spread}"


def _fitting(law: Law) -> Iterator[str]:
    if law.factors[0].family.keeps_total:
        yield "μ is fitted by weighted least squares, and the skew t to the held-out residuals."
    yield "A forward and backward search on the marginal likelihood proposes the parts."
    if law.sampled:
        yield f"NUTS draws the posterior, in {law.shape[0]} chains of {law.shape[1]} draws."
    else:
        yield "The posterior is Laplace's approximation, with expectation propagation for mixture priors."
    yield "A sandwich estimate widens it for uneven noise, sampling weights, groups and autocorrelation."
