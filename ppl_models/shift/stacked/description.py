"""A fitted shift model in equations and words, for a methods section."""

from typing import Any

import numpy as np

from ...base.description import Sections
from ...families.base import Family
from ...families.student_t import degrees_of_freedom
from ...families.two_part import TwoPart
from ...families.warped import Warped
from . import drift, stack
from .experts import FOLDS, FOREST_FOLDS
from .factor import Factor

EXPERTS = (
    "a Gaussian process on columns warped toward normal",
    "a Gaussian process on the data as given",
    "extremely randomized trees",
    "boosted trees on the first process's residuals",
    "a constant",
)


def describe(model: Any) -> Sections:
    factors: list[Factor] = model._main_factors
    return {
        "Model": [*_outcome(model), *_predictor(model, factors)],
        "Priors": _priors(model, factors[0]),
        "Fitting": _fitting(model, factors[0]),
    }


def _outcome(model: Any) -> list[str]:
    name, family = model.outcome_name_, model.family_
    if hasattr(model, "classes_"):
        if len(model.classes_) == 2:
            return [f"{name} ~ Bernoulli(logistic(η)), the probability of {model.classes_.tolist()[1]!r}"]
        return [f"{name} ~ Categorical(p), with p_c proportional to logistic(η_c) and one η for each class"]
    special = []
    while isinstance(family, TwoPart):
        part = family.special
        values = f"from {part.low:g} to {part.high:g}" if part.width else f"{part.value:g}"
        special.append(f"except that {name} is {values} with a probability whose logit has a model like η's")
        if family.typical_exposure is not None:
            special.append("The odds against 0 are proportional to the exposure, and η makes the mean so too")
        family = family.usual
    return [f"{name} ~ {_law(family, name)}", *special]


def _law(family: Family, name: str) -> str:
    if not isinstance(family, Warped):
        dispersion = " and dispersion φ(x)" if family.has_dispersion else ""
        return f"{family.name}, with {family.link_name} link η{dispersion}"
    warp, scale = family.warp, f"standardized {name}"
    if not warp.is_straight:
        pole = family.center - warp.sign * warp.shift * family.scale
        difference = f"{pole:.4g} − {name}" if warp.sign < 0 else f"{name} {'−+'[pole < 0]} {abs(pole):.4g}"
        scale = f"standardized {'−' if warp.sign < 0 else ''}log({difference})"
    law = f"skew t(mean η, squared scale φ(x), {degrees_of_freedom(family.shape):.3g} degrees of freedom)"
    ends = zip(("at least", "at most"), family.bounds.ends, strict=True)
    bounds = "".join(f", {side} {end:g}" for side, end in ends if end is not None)
    return f"{law} on the scale of {scale}{bounds}{', and rounded' if family.whole else ''}"


def _predictor(model: Any, factors: list[Factor]) -> list[str]:
    names, main = model.training_.names, factors[0]
    terms, lines = ["m(x)"], [f"x = ({', '.join(names[j] for j in model.design_.positions)})"]
    if model.exposure_position_ is not None:
        terms.insert(0, f"log({names[model.exposure_position_]})")
    weights = np.mean([factor.stack.weights for factor in factors], axis=0)
    experts = [f"{EXPERTS[k]} ({weights[k]:.2f})" for k in main.experts.present.nonzero()[0]]
    lines.append(f"m(x) = a + b Σ w_k m_k(x), a stack of {', '.join(experts[:-1])} and {experts[-1]}")
    lines.append(
        "e(x) ~ Normal(0, v(x)), from the process's posterior, the experts' disagreement and any gaps"
    )
    if main.stack.family.has_dispersion:
        lines.append("log φ(x) is linear in the prediction, the columns and a forest of the held-out errors")
    if main.effects:
        group = ":".join(names[j] for j in model.groups_.positions)
        terms.append(f"u[{group}]")
        lines.append(f"u[{group}] ~ Normal(0, {main.effects.prior_variance**0.5:.3g}²)")
    slab = f"τ² + {drift.NOVEL_SIZE:g} h(x)"
    lines.append(f"δ(x), the drift, is 0 with probability 1 − π(x), and otherwise has the variance {slab}")
    if main.labels:
        terms.append("d(x)")
        lines.append(f"d(x) is a Gaussian process for the drift that {main.labels:,} target labels show")
    return [f"η = {' + '.join(terms)} + e(x) + δ(x)", *lines]


def _priors(model: Any, main: Factor) -> list[str]:
    prior = main.drift
    odds = f"{drift.ODDS * prior.shift:.3g} s²(x) r(x) / (r(x) + {drift.HALF_RATIO:g})"
    ratio = "the density ratio of target to source" if model.density_ratio_ else "1, as there is no target"
    return [
        f"π / (1 − π) = ({odds} + {drift.NOVEL_ODDS:g} h(x)) / {prior.error**2 * (1 + main.labels):.3g}",
        f"τ² = {prior.size:.3g}, from the errors in held-out rows and in held-out halves of the source",
        f"s²(x) is the first process's posterior variance, and r(x) is {ratio}",
        "h(x) is the variance beyond that of held-out rows, plus the squared trend beyond their range",
        "The processes have Matérn 3/2 and linear kernels, with a log-normal length scale for each column",
        f"The weights are a softmax of Normal(0, {stack.WEIGHT_STD:g}²) logits, with the constant's lower",
    ]


def _fitting(model: Any, main: Factor) -> list[str]:
    points = len(main.experts.warped.basis)
    return [
        f"The processes: Laplace's approximation on {points} inducing points, at the kernels' posterior mode",
        "The stack: the posterior mode given predictions of held-out rows",
        f"The processes have {FOLDS} folds and the forest {FOREST_FOLDS}"
        + (", which keep each group whole" if main.effects else ""),
        "a makes the held-out predictions average to the sample mean",
    ]
