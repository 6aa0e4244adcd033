"""From rows to a fitted factor, in the steps of docs/bayesian-personalized.md."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from ....data.sample import Data, evidence_weights
from ....families.base import Family
from ....inference import laplace, sandwich
from ....inference.dispersion import Dispersion
from ....inference.held_out import without_row
from ....inference.laplace import Laplace
from ....inference.latent import Latent
from ....inference.working import Observed
from ....terms.expansion import Expansion
from ....terms.features import BLOCK_ROWS, Inputs
from ..model.encoding import Encoder
from ..model.factor import Factor
from ..model.remainder import MAX_ROWS, find_remainder
from ..search.rounds import MAX_ROUNDS, Found, search
from ..search.rules import Rules
from .level import kept_total, unbiased_origin
from .modifiers import Modifiers, plausible_modifiers
from .specification import place_of
from .terms import known_parts, sized_for, without_lines
from .variation import average
from .weighting import flattened, importance_weights, squared_error

NOTABLE_EXCESS = 1.5  # of the variance, at which 90% intervals cover 82%


@dataclass(frozen=True, eq=False)
class Training:
    """
    Attributes
    ----------
    fit : the posterior before the sandwich and the corrections of the level, which NUTS can replace.
    held_out : rows × 2 × outputs, for the rows at `position`: the forest's value without the row, and the
        share of the row's information that the posterior used.
    overdispersion : Pearson's factor where it is evidently large and no dispersion can take it, or else 1.
    """

    factor: Factor
    fit: Laplace
    position: np.ndarray
    held_out: np.ndarray
    rounds: int
    overdispersion: float


def train(
    data: Data,
    inputs: Inputs,
    family: Family,
    lines: Expansion,
    encoder: Encoder,
    rules: Rules,
    sequence: np.ndarray | None,
    rng: np.random.Generator,
) -> Training:
    """The rows must be shuffled. `sequence` is their time, if a column holds one."""
    origin = family.link(np.average(family.statistics(data.y), axis=1, weights=data.weight))
    origin = origin - np.log(np.average(np.exp(data.offset), weights=data.weight))
    # A target weighs how curves are summarized and how the noise is calibrated, but not the likelihood.
    target_weight = evidence_weights(data.weight * importance_weights(data.log_ratio))

    # 1. Search for the shapes, in the first rows.
    found = _search(data, inputs, family, lines, encoder, rules, sequence, origin)

    # 2. Fit all rows, with those shapes, their runners-up and the plain interactions.
    working_dispersion, start = flattened(found.dispersion, found.fit, data.weight[:BLOCK_ROWS])
    modifiers = plausible_modifiers(found, rules, len(data))
    mode = _fit_all(start, modifiers, data, inputs, encoder, rules, origin, working_dispersion, target_weight)

    # 3. Average over what varies.
    variation = average(laplace.variational(mode), modifiers, found, rules, sequence)
    fit = variation.fit
    curves = [part for part in fit.expansion.parts if rules.is_curve(part.basis)]

    # 4. Grow the forest on leave-one-out residuals.
    loo, variance = without_row(fit, MAX_ROWS)
    forest = find_remainder(fit, loo, target_weight, rng) if rules.has_forest else None
    remainder, loo_with_forest = forest or (None, loo)
    loo_of_lines = loo - fit.sum_of(curves, loo.shape[1])
    error, error_of_lines = (
        squared_error(fit, target_weight, each) for each in (loo_with_forest, loo_of_lines)
    )

    # 5. Choose the dispersion and the tails that best predict each row from the others.
    calibrated = partial(_calibrated, fit, target_weight, loo, variance)
    noise_of_lines = calibrated(loo_of_lines, fit.family, found.dispersion)
    noise = calibrated(loo_with_forest, *noise_of_lines) if remainder or curves else noise_of_lines

    # 6. Widen the posterior by the sandwich, and keep the outcome's total.
    by_group = [part for part in fit.expansion.parts if rules.follows_group(part.basis) and fit.effects]
    residuals = fit.residuals() + fit.working.whitened(fit.sum_of(by_group))
    # The table's own order may show autocorrelation too. That widens intervals, and moves no estimate.
    clusters = sandwich.clusters(fit, place_of(data) if sequence is None else sequence)
    root = sandwich.widened_root(fit, clusters, residuals, variance, data.is_weighted)
    latent = kept_total(Latent(fit.expansion, origin, fit.mean, root, fit.effects), fit)

    factor = Factor(
        *noise,
        latent=replace(latent, origin=unbiased_origin(latent, fit, mode)),
        curves=len(curves),
        remainder=remainder,
        share=max(1 - error / error_of_lines, 0.0),
        alone=noise_of_lines,
        averages=_averages(fit.expansion, inputs, data.weight),
        probabilities=variation.probabilities,
        working=replace(working_dispersion, level=working_dispersion.level + float(np.log(fit.noise))),
        horseshoe=variation.horseshoe,
    )
    held_out = np.transpose(
        [loo_with_forest - loo, _information_used(fit, *noise, loo_with_forest)], (2, 0, 1)
    )
    return Training(factor, fit, data.position[: loo.shape[1]], held_out, found.rounds, _overdispersion(fit))


def _search(
    data: Data,
    inputs: Inputs,
    family: Family,
    lines: Expansion,
    encoder: Encoder,
    rules: Rules,
    sequence: np.ndarray | None,
    origin: np.ndarray,
) -> Found:
    if len(data) > BLOCK_ROWS:
        data, inputs = data[:BLOCK_ROWS], inputs[:BLOCK_ROWS]
        data = data if data.group is None else replace(data, group=pd.factorize(data.group)[0])
    terms = lines.with_parts(known_parts(lines, inputs, rules))
    observed = _observed(data, inputs, origin, np.full(len(data), family.starting_dispersion(data.y)))
    if encoder.has_gaps(data.table).any():
        first = laplace.fit(terms, family, observed, steps=10, tolerance=0.5)
        observed = replace(observed, leftover=_variance_of_gaps(first, data, encoder))
    rounds = MAX_ROUNDS if rules.is_searched else 0
    return search(terms, family, observed, rules, None if sequence is None else sequence[:BLOCK_ROWS], rounds)


def _fit_all(
    first: Laplace,
    modifiers: Modifiers,
    data: Data,
    inputs: Inputs,
    encoder: Encoder,
    rules: Rules,
    origin: np.ndarray,
    dispersion: Dispersion,
    target_weight: np.ndarray,
) -> Laplace:
    """`first` is a fit to the first rows."""
    fitted = first.fitted if inputs is first.data.inputs else first.expansion.predictor(inputs, first.mean)
    observed = _observed(data, inputs, origin, dispersion(inputs, fitted[0]))
    if encoder.has_gaps(data.table).any():
        observed = replace(observed, leftover=_variance_of_gaps(first, data, encoder))
    chosen = sized_for(first.expansion.parts, inputs, first.information(len(data)))
    # The curves come last, so that the lines are the first weights.
    parts = sorted(
        [*chosen, *modifiers.runners_up, *modifiers.interactions], key=lambda part: rules.is_curve(part.basis)
    )
    terms = first.expansion.with_parts(
        without_lines(part, first.data.inputs, rules, target_weight[:BLOCK_ROWS]) for part in parts
    )
    return first.refit(40, 0.05 + len(chosen) / 100, terms=terms, data=observed, fitted=fitted)


def _observed(data: Data, inputs: Inputs, origin: np.ndarray, dispersion: np.ndarray) -> Observed:
    return Observed(
        inputs, data.y, evidence_weights(data.weight), origin[:, None] + data.offset, dispersion, data.group
    )


def _variance_of_gaps(fit: Laplace, data: Data, encoder: Encoder) -> np.ndarray:
    slopes = fit.mean[: fit.expansion.terms].reshape(fit.expansion.outputs, -1)[:, :-1]
    return np.mean([encoder.gap_variance(data.table, each) for each in slopes], axis=0)


def _calibrated(
    fit: Laplace,
    target_weight: np.ndarray,
    loo: np.ndarray,
    variance: np.ndarray,
    mean: np.ndarray,
    family: Family,
    dispersion: Dispersion,
) -> tuple[Family, Dispersion]:
    """The shape and dispersion that best predict the first rows from their held-out `mean` and `variance`.

    That mean is the posterior's own, `loo`, with the forest or without the curves.
    """
    predictor = (fit.fitted[:, : mean.shape[1]] + mean - loo)[0]
    data, rows = fit.data, slice(min(BLOCK_ROWS, mean.shape[1]))
    mean, variance = mean[:, rows], variance[:, rows] + np.broadcast_to(data.leftover, len(data))[rows]

    def density(family: Family, values: np.ndarray) -> np.ndarray:
        return family.distribution(mean, variance, values).logpdf(data.y[rows])

    known = density, data.inputs[rows], predictor[rows], target_weight[rows]
    dispersion, family = dispersion.refitted(family, *known, steps=3).with_shape(family, *known)
    return family, dispersion


def _overdispersion(fit: Laplace) -> float:
    evident = fit.noise > max(NOTABLE_EXCESS, 1 + 4 * np.sqrt(2 / fit.data.weight.sum()))
    return fit.noise if evident and not fit.family.has_dispersion else 1.0


def _information_used(fit: Laplace, family: Family, dispersion: Dispersion, eta: np.ndarray) -> np.ndarray:
    """The share of each first row's information, under the final family, that the posterior took from it."""
    rows = slice(eta.shape[1])
    values = dispersion(fit.data.inputs[rows], eta[0] - fit.data.offset[0, rows])
    root = family.derivatives(fit.data.y[rows], fit.eta[:, rows], values)[1]
    return np.minimum(fit.working[rows].information / np.square(root).sum(axis=1), 1)


def _averages(expansion: Expansion, inputs: Inputs, weight: np.ndarray) -> np.ndarray:
    sums, total = np.zeros(expansion.size), 0.0
    for rows, block in inputs.blocks(MAX_ROWS):
        sums += weight[rows] @ expansion.design(block, np.ones((len(block), expansion.terms)))
        total += weight[rows].sum()
    return sums / total
