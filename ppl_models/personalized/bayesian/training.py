"""From rows to a fitted factor: search on a sample, then fit the parts that were found to every row."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import linalg

from ...data.sample import Data, evidence_weights
from ...families.base import Family
from ...inference import sandwich
from ...inference.dispersion import Dispersion
from ...inference.laplace import Laplace
from ...inference.latent import Latent
from ...terms.expansion import Expansion, Part
from ...terms.features import BLOCK_ROWS, UNRELATED, Basis, Contrasts, Inputs, Process
from .encoding import Encoder
from .evidence import MAX_LEVELS
from .factor import Factor
from .library import POINTS
from .remainder import MAX_ROWS, find_remainder
from .rules import Rules
from .search import MAX_ROUNDS, Search, allot_ranks
from .variation import weigh_variation
from .weighting import choose_power, flattened, importance_weights, squared_error

MAX_POINTS, POINTS_PER_FEATURE = 1200, 3
MAX_WEIGHTS = 1200
SPECIFIED_VARIANCE = 4.0
LEVEL_ROWS = 1000
NOTABLE_EXCESS = 1.5  # of the variance, at which 90% intervals cover 82%


@dataclass(frozen=True, eq=False)
class Training:
    """`held_out`, rows × 2 × outputs, is for the rows at `position`, as `Law.given` takes it.

    `overdispersion` is Pearson's factor where it is evidently large and no dispersion can take it, or else 1.
    """

    factor: Factor
    position: np.ndarray
    held_out: np.ndarray
    converged: bool
    rounds: int
    overdispersion: float


def train(
    data: Data,
    inputs: Inputs,
    family: Family,
    expansion: Expansion,
    encoder: Encoder,
    rules: Rules,
    sequence: np.ndarray | None,
    rng: np.random.Generator,
    *,
    searched: bool = True,
    nonlinear: bool = True,
) -> Training:
    """The rows must be in random order. `sequence` is their order in time, if they may have one."""
    origin = family.link(np.average(family.statistics(data.y), axis=1, weights=data.weight))
    origin = origin - np.log(np.average(np.exp(data.offset), weights=data.weight))
    sample = inputs if len(data) <= BLOCK_ROWS else inputs[:BLOCK_ROWS]
    expansion.parts += [_specified(term, axis, sample) for term, axis in rules.specified]
    expansion.parts += _main_effects(expansion, sample, rules) if searched else []
    first = _laplace(
        data[:BLOCK_ROWS], sample, family, expansion, encoder, origin, sampled=sample is not inputs
    )
    search = Search(first, rules, None if sequence is None else sequence[:BLOCK_ROWS])
    state = search.run(MAX_ROUNDS if searched else 0)

    fit = _laplace(data, inputs, first.family, expansion, encoder, origin, first)
    fit.dispersion = search.dispersion(inputs, fit.eta[0])
    fit.dispersion = flattened(fit.dispersion, choose_power(first, data.weight[:BLOCK_ROWS]))
    relevance = evidence_weights(data.weight * importance_weights(data.log_ratio))
    if sample is not inputs:
        fit.update(3, 0.5)
    probabilities, faint, unresolved = weigh_variation(search, state, first if sample is inputs else fit)
    curves = [part for part in expansion.parts if rules.is_curve(part.basis)]
    lines = [part for part in expansion.parts if part not in curves]
    _enlarge_bases(first, inputs)
    for part in expansion.parts:
        _tilt(part, sample, rules, relevance[:BLOCK_ROWS])
    expansion.parts = lines + (faint if searched else []) + curves
    fit.update(40, 0.05 + len(expansion.parts) / 100)
    rounds, dispersion = search.rounds + 1, search.dispersion
    del search, state, first

    alone, variance = fit.held_out(MAX_ROWS)
    remainder, held = (nonlinear and searched and find_remainder(fit, alone, relevance, rng)) or (None, alone)
    plain = alone - fit.sum_of(curves, alone.shape[1])
    share = max(1 - squared_error(fit, relevance, held) / squared_error(fit, relevance, plain), 0.0)
    whole = of_lines = _calibrated(fit, fit.family, dispersion, relevance, plain, variance)
    if remainder or curves:
        # The forest corrects the posterior's errors too.
        standing = min(squared_error(fit, relevance, held) / squared_error(fit, relevance, alone), 1)
        whole = _calibrated(fit, *of_lines, relevance, held, variance * standing)

    by_group = fit.sum_of([part for part in lines if rules.follows_group(part.basis) and fit.effects])
    residuals = fit.residuals() + fit.solved.whitened(by_group)
    root = sandwich.widened_root(fit, sandwich.clusters(fit, sequence), residuals, variance, data.is_weighted)
    factor = Factor(
        *whole,
        latent=_levelled(Latent(expansion, origin, fit.mean, root, fit.effects), fit),
        curves=len(curves),
        remainder=remainder,
        share=share,
        alone=of_lines,
        averages=_averages(expansion, inputs, data.weight),
        unresolved=unresolved,
        probabilities=probabilities,
    )
    return Training(
        factor if nonlinear else factor.lines(),
        data.position[: held.shape[1]],
        np.transpose([held - alone, _heeded(fit, *whole, held)], (2, 0, 1)),
        fit.converged,
        rounds,
        _overdispersion(fit),
    )


def _laplace(
    data: Data,
    inputs: Inputs,
    family: Family,
    expansion: Expansion,
    encoder: Encoder,
    origin: np.ndarray,
    start: Laplace | None = None,
    sampled: bool = False,
) -> Laplace:
    group = pd.factorize(data.group)[0] if sampled and data.group is not None else data.group
    offset = origin[:, None] + data.offset
    fit = Laplace(
        expansion,
        inputs,
        family,
        data.y,
        evidence_weights(data.weight),
        offset,
        np.full(len(data), family.starting_dispersion(data.y)),
        group,
    )
    if start:
        fit.noise, fit.group_variance = start.noise, start.group_variance
        fit.fitted = start.fitted if inputs is start.inputs else expansion.predictor(inputs, start.mean)
    if encoder.has_gaps(data.table).any():
        if not start:
            fit.update(10, 0.5)
        slopes = (start or fit).mean[: expansion.terms].reshape(expansion.outputs, -1)[:, :-1]
        fit.blur = np.mean([encoder.blur(data.table, each) for each in slopes], axis=0)
    return fit


def _main_effects(expansion: Expansion, inputs: Inputs, rules: Rules) -> list[Part]:
    """Each covariate's own line is always in: even a weak one confounds a predictor that goes with it."""
    axes = [
        k
        for k in np.flatnonzero(rules.is_covariate & ~np.isin(rules.sources, rules.term_sources)).tolist()
        if inputs.coordinates.axes[k].levels <= MAX_LEVELS
    ]
    return [
        Part(basis, level, len(basis.spectrum), 1 / len(axes), fixed=True, faint=True)
        for basis in (Contrasts.fit(axis, inputs) for axis in axes)
        for level in range(expansion.width - 1, expansion.terms, expansion.width)
        if (level, basis.axis) not in rules.specified
    ]


def _specified(term: int, axis: int, inputs: Inputs) -> Part:
    """A few levels are hardly shrunk, and many are random effects."""
    if inputs.coordinates.axes[axis].levels > MAX_LEVELS:
        levels = Process.fit(((axis, UNRELATED),), inputs, POINTS)
        return Part(levels, term, len(levels.spectrum), 0.1)
    basis = Contrasts.fit(axis, inputs)
    return Part(basis, term, len(basis.spectrum), SPECIFIED_VARIANCE, fixed=True)


def _enlarge_bases(search: Laplace, inputs: Inputs) -> None:
    """Give each process as many features as all the rows can inform, and keep no others."""
    expansion, budget, scale = (
        search.expansion,
        min(MAX_WEIGHTS, 100 + 2 * len(inputs)),
        len(inputs) / len(search.y),
    )
    allot_ranks(search, budget, scale)
    for basis, users in _by_basis(expansion).items():
        size = min(MAX_POINTS, POINTS_PER_FEATURE * max(part.rank for part in users))
        if isinstance(basis, Process) and not basis.complete and size > 1.5 * len(basis.inducing):
            _assign(
                Process.fit(basis.kernel, inputs, MAX_POINTS if basis.projection is None else size), users
            )
    allot_ranks(search, budget, scale)
    for basis, users in _by_basis(expansion).items():
        rank = max(part.rank for part in users)
        _assign(basis.truncated(rank), users)
        if basis in inputs.cache:
            inputs.cache[users[0].basis] = inputs.cache[basis][:, :rank]
    inputs.kept.clear()


def _by_basis(expansion: Expansion) -> dict[Basis, list[Part]]:
    return {
        part.basis: [each for each in expansion.parts if each.basis == part.basis] for part in expansion.parts
    }


def _assign(basis: Basis, parts: list[Part]) -> None:
    for part in parts:
        part.basis = basis


def _tilt(part: Part, inputs: Inputs, rules: Rules, relevance: np.ndarray) -> None:
    """Take its predictors' lines out of a part of the level: a slope is the relevant rows' best line."""
    own = np.isin(rules.term_sources, rules.sources[list(part.basis.axes)])
    if not own.any() or rules.term_sources[part.term % len(own)] >= 0:
        return
    own[-1], tilt = True, np.zeros((len(own), part.rank))
    root = np.sqrt(relevance)[:, None]
    tilt[own] = np.linalg.lstsq(root * inputs.x[:, own], root * part.features(inputs), rcond=1e-8)[0]
    part.tilt = tilt


def _calibrated(
    fit: Laplace,
    family: Family,
    dispersion: Dispersion,
    relevance: np.ndarray,
    mean: np.ndarray,
    variance: np.ndarray,
) -> tuple[Family, Dispersion]:
    """The family's shape and dispersion that best predict the first rows from their held-out moments."""
    rows = slice(min(BLOCK_ROWS, mean.shape[1]))
    mean, variance = mean[:, rows], variance[:, rows] + np.broadcast_to(fit.blur, len(fit.y))[rows]

    def density(family: Family, values: np.ndarray) -> np.ndarray:
        return family.distribution(mean, variance, values).logpdf(fit.y[rows])

    known = density, fit.inputs[rows], mean[0], relevance[rows]
    dispersion = dispersion.refitted(family, *known, steps=3)
    dispersion, family = dispersion.with_shape(family, *known)
    return family, dispersion


def _overdispersion(fit: Laplace) -> float:
    evident = fit.noise > max(NOTABLE_EXCESS, 1 + 4 * np.sqrt(2 / fit.weight.sum()))
    return fit.noise if evident and not fit.family.has_dispersion else 1.0


def _heeded(fit: Laplace, family: Family, dispersion: Dispersion, eta: np.ndarray) -> np.ndarray:
    """The share of each first row's information, under the final family, that the posterior took from it."""
    rows = slice(eta.shape[1])
    root = family.derivatives(fit.y[rows], fit.eta[:, rows], dispersion(fit.inputs[rows], eta[0]))[1]
    return np.minimum(np.square(fit.solved.root[..., rows]).sum(axis=1) / np.square(root).sum(axis=1), 1)


def _levelled(latent: Latent, fit: Laplace) -> Latent:
    """A normal posterior about the mode overstates rare events and rates, because the link is convex.

    So the level is shifted to keep their total as it is at the mode (van Niekerk and Rue 2024). Weights that
    follow the noise miss a skewed outcome's total too. That gap is closed, and counts as the level's error.
    """
    rows, family, expansion = slice(LEVEL_ROWS), fit.family, fit.expansion
    eta, weight, root = fit.eta[:, rows], fit.weight[rows], latent.root
    variance = latent.moments(fit.inputs[rows], None if fit.group is None else fit.group[rows])[1]
    wanted = np.average(family.inverse_link(eta), 1, weight)
    if family.keeps_total:
        gap, lines = np.average(family.statistics(fit.y) - fit.eta, 1, fit.weight), slice(expansion.terms)
        wanted, root = wanted + gap, root.copy()
        error = np.append(np.zeros(expansion.terms - 1), gap)
        root[lines, lines] = linalg.rq(np.column_stack([root[lines, lines], error]), mode="economic")[0]
    shift = family.level_shift(wanted, eta, variance, fit.dispersion[rows], weight)
    return replace(latent, origin=latent.origin + shift, root=root)


def _averages(expansion: Expansion, inputs: Inputs, weight: np.ndarray) -> np.ndarray:
    sums, total = np.zeros(expansion.size), 0.0
    for rows, block in inputs.blocks(MAX_ROWS):
        sums += weight[rows] @ expansion.design(block, np.ones((len(block), expansion.terms)))
        total += weight[rows].sum()
    return sums / total
