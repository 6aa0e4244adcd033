"""The model's terms: those that are in whatever the rows say, and the final size of those that were found."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ....data.design import Design
from ....terms.expansion import Expansion, Part
from ....terms.features import UNRELATED, Basis, Contrasts, Inputs, Process
from ..search.evidence import MAX_LEVELS
from ..search.library import POINTS
from ..search.rounds import with_ranks
from ..search.rules import Rules

MAX_POINTS, POINTS_PER_FEATURE = 1200, 3
MAX_WEIGHTS = 1200
SPECIFIED_VARIANCE = 4.0


def constant_lines(
    design: Design, outputs: int, reported: bool, searched: bool, with_priors: Mapping[int, float]
) -> Expansion:
    """The constants' priors. A slope that will be read is not shrunk for want of other large ones.

    `with_priors` has the variances that stand in for the user's priors, by term.
    """
    lines = Expansion.lines(len(design.names) + 1, outputs)
    own = np.where(np.tile(np.append(np.isinf(design.scale), False), outputs), 1, lines.own_variances)
    own[list(with_priors)] = list(with_priors.values())
    if not searched:
        own[:-1] = 1e-8
    least = 1 / lines.width**2 if reported else lines.least_slope_variance
    return replace(lines, own_variances=own, least_slope_variance=least)


def known_parts(lines: Expansion, inputs: Inputs, rules: Rules) -> list[Part]:
    """The specified interactions, and each covariate's own line: even a weak one confounds a predictor."""
    axes = [
        k
        for k in np.flatnonzero(rules.is_covariate & ~np.isin(rules.sources, rules.term_sources)).tolist()
        if inputs.coordinates.axes[k].levels <= MAX_LEVELS and rules.is_searched
    ]
    main_effects = [
        Part(basis, level, len(basis.spectrum), 1 / len(axes), fixed=True, probability=0)
        for basis in (Contrasts.fit(axis, inputs) for axis in axes)
        for level in range(lines.terms)[lines.intercepts]
        if (level, basis.axis) not in rules.specified
    ]
    return [*(_specified(term, axis, inputs) for term, axis in rules.specified), *main_effects]


def _specified(term: int, axis: int, inputs: Inputs) -> Part:
    """A few levels are hardly shrunk, and many are random effects."""
    if inputs.coordinates.axes[axis].levels > MAX_LEVELS:
        levels = Process.fit(((axis, UNRELATED),), inputs, POINTS)
        return Part(levels, term, len(levels.spectrum), 0.1)
    basis = Contrasts.fit(axis, inputs)
    return Part(basis, term, len(basis.spectrum), SPECIFIED_VARIANCE, fixed=True)


def sized_for(parts: Sequence[Part], inputs: Inputs, information: np.ndarray) -> list[Part]:
    """Each process with as many features as all the rows can inform, and no others."""
    budget = min(MAX_WEIGHTS, 100 + 2 * len(inputs))
    parts = with_ranks(parts, information, budget)
    larger = {basis: _enlarged(basis, rank, inputs) for basis, rank in _ranks(parts).items()}
    parts = with_ranks([replace(part, basis=larger[part.basis]) for part in parts], information, budget)
    truncated = {basis: basis.truncated(rank) for basis, rank in _ranks(parts).items()}
    for basis in truncated.keys() & inputs.cache.keys():
        inputs.cache[truncated[basis]] = inputs.cache[basis][:, : len(truncated[basis].spectrum)]
    inputs.kept.clear()
    return [replace(part, basis=truncated[part.basis]) for part in parts]


def _ranks(parts: Sequence[Part]) -> dict[Basis, int]:
    return {part.basis: max(each.rank for each in parts if each.basis == part.basis) for part in parts}


def _enlarged(basis: Basis, rank: int, inputs: Inputs) -> Basis:
    size = min(MAX_POINTS, POINTS_PER_FEATURE * rank)
    if isinstance(basis, Process) and not basis.complete and size > 1.5 * len(basis.inducing):
        return Process.fit(basis.kernel, inputs, MAX_POINTS if basis.projection is None else size)
    return basis


def without_lines(part: Part, inputs: Inputs, rules: Rules, target_weight: np.ndarray) -> Part:
    """A part of the level less its predictors' lines, so that a slope is the relevant rows' best line."""
    own = np.isin(rules.term_sources, rules.sources[list(part.basis.axes)])
    if not own.any() or rules.term_sources[part.term % len(own)] >= 0:
        return part
    own[-1], tilt = True, np.zeros((len(own), part.rank))
    root = np.sqrt(target_weight)[:, None]
    tilt[own] = np.linalg.lstsq(root * inputs.x[:, own], root * part.features(inputs), rcond=1e-8)[0]
    return replace(part, tilt=tilt)
