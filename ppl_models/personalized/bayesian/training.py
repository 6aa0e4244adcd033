"""From rows to a fitted model: search on a sample, then fit the parts that were found to every row."""

import numpy as np

from .bases import Smooth
from .expansion import BLOCK_ROWS, Expansion, Rows
from .fitted import Fitted
from .laplace import Laplace
from .noise import Noise
from .search import Search, allot_ranks
from .variation import covariate_effects, weigh_variation
from .weighting import choose_powers, importance, row_weights

MAX_LANDMARKS = 1200
MAX_WEIGHTS = 2500
INTERCEPT_VARIANCE = 25.0


def train(
    rows: Rows, y: np.ndarray, log_weight: np.ndarray, classification: bool, covariates: int
) -> tuple[Fitted, Laplace]:
    """The rows must be in random order. `log_weight` is each one's log density ratio."""
    expansion, sample = _constant_expansion(rows.x), slice(BLOCK_ROWS)
    search = Search(Laplace(expansion, rows[sample], y[sample], np.ones_like(y[sample]), classification))
    search.run()
    fitted = expansion.linear_predictor(rows, search.fit.mean)
    noise = search.shape.variance(rows, fitted) if search.shape else np.ones(len(y))
    relevance = importance(log_weight)
    powers = choose_powers(search.fit, noise[sample], relevance[sample])
    if search.shape:
        # The odds that a coefficient varies need each row's own noise, whatever predicts best.
        search.fit.weight = 1 / noise[sample]
        search.fit.update(3, 0.5)
    probabilities, doubts, faint = weigh_variation(search)
    for part in faint:
        part.faint = len(rows) < 2 * BLOCK_ROWS  # or else the further rows can tell its size
    expansion.parts += faint

    fit = Laplace(expansion, rows, y, row_weights(noise, relevance, powers), classification, search.fit.noise)
    fit.fitted, pivot_variances, rounds = fitted, search.pivot_variances, search.rounds + 1
    del search  # and with it the features of every shape that it tried
    _enlarge_bases(fit)
    fit.update(30)
    effects = covariate_effects(expansion, fit.mean, rows, covariates)
    spread = None if classification else Noise.fit(fit, relevance)
    model = Fitted(
        rows.coordinates,
        expansion,
        fit.mean,
        fit.root,
        spread,
        pivot_variances,
        doubts,
        probabilities,
        effects,
        powers,
        rounds,
    )
    return model, fit


def _constant_expansion(x: np.ndarray) -> Expansion:
    rows, slopes = len(x), x.shape[1] - 1
    # With more terms than rows, the data inform only the span of the rows.
    directions = np.eye(slopes) if slopes <= rows else np.linalg.svd(x[:, :-1], full_matrices=False)[2].T
    return Expansion(directions, np.zeros(slopes + 1), 1 / (1 + slopes), INTERCEPT_VARIANCE)


def _enlarge_bases(fit: Laplace) -> None:
    """Give each smooth part as many features as all the rows can inform, and keep no others."""
    parts, larger = fit.expansion.parts, {}
    for part in parts:
        if isinstance(basis := part.basis, Smooth) and not basis.complete and part.chosen:
            if basis not in larger:
                larger[basis] = Smooth.fit(basis.kernel, fit.rows.u, fit.rows.coordinates, MAX_LANDMARKS)
            part.basis = larger[basis]
    allot_ranks(fit, min(MAX_WEIGHTS, 100 + 2 * len(fit.rows)))
    for shared in dict.fromkeys(part.basis for part in parts):
        users = [part for part in parts if part.basis == shared]
        shorter = shared.truncated(max(part.rank for part in users))
        for part in users:
            part.basis = shorter
