"""From rows to a fitted model: search on a sample, then fit the parts that were found to every row."""

import numpy as np

from .bases import Basis, Smooth
from .evidence import Residuals
from .expansion import BLOCK_ROWS, Expansion, Part, Rows
from .fitted import Fitted
from .holdout import Holdout
from .laplace import Laplace
from .noise import Noise
from .pivots import PivotDoubt
from .search import Search, allot_ranks
from .variation import covariate_effects, weigh_variation
from .weighting import choose_powers, importance, row_weights

MAX_LANDMARKS = 1200
LANDMARKS_PER_FEATURE = 4
MAX_WEIGHTS = 2500
INTERCEPT_VARIANCE = 25.0


def train(
    rows: Rows,
    y: np.ndarray,
    log_weight: np.ndarray,
    classification: bool,
    covariates: int,
    offset: np.ndarray,
) -> tuple[Fitted, Laplace]:
    """The rows must be in random order. `log_weight` is each one's log density ratio."""
    expansion, sample = _constant_expansion(rows.x), slice(BLOCK_ROWS)
    search = Search(
        Laplace(
            expansion, rows[sample], y[sample], np.ones_like(y[sample]), classification, offset=offset[sample]
        )
    )
    search.run()
    fitted = expansion.linear_predictor(rows, search.fit.mean)
    noise = search.shape.variance(rows, fitted) if search.shape else np.ones(len(y))
    relevance = importance(log_weight)
    powers = choose_powers(search.fit, noise[sample], relevance[sample])
    state = Residuals.of(search.fit)
    pivot_doubt = PivotDoubt.of(state)
    probabilities, doubts, faint = weigh_variation(state, search.library)
    expansion.parts += faint

    fit = Laplace(
        expansion, rows, y, row_weights(noise, relevance, powers), classification, search.fit.noise, offset
    )
    fit.fitted, rounds = fitted, search.rounds + 1
    del search, state  # and with it the features of every shape that it tried
    _enlarge_bases(fit)
    rows.kept.clear()  # the search's bases are gone
    fit.update(40, tolerance=0.05 + len(fit.expansion.parts) / 100)
    effects = covariate_effects(expansion, fit.mean, rows, covariates)
    spread = None
    if not classification:
        held = Holdout.of(fit)
        spread = Noise.fit(fit, relevance, held.mean, held.variance)
    model = Fitted(
        rows.coordinates,
        expansion,
        fit.mean,
        fit.root,
        spread,
        pivot_doubt,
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
    budget = min(MAX_WEIGHTS, 100 + 2 * len(fit.rows))
    allot_ranks(fit, budget)
    for basis, users in _by_basis(fit.expansion).items():
        size = min(MAX_LANDMARKS, LANDMARKS_PER_FEATURE * max(part.rank * part.chosen for part in users))
        if isinstance(basis, Smooth) and not basis.complete and size > 1.5 * len(basis.landmarks):
            plain = Smooth.fit(basis.kernel, fit.rows.u, fit.rows.coordinates, size)
            _assign(plain.carried(basis.carrier, fit.rows[:BLOCK_ROWS]), users)
    allot_ranks(fit, budget)
    for basis, users in _by_basis(fit.expansion).items():
        _assign(basis.truncated(max(part.rank for part in users)), users)


def _by_basis(expansion: Expansion) -> dict[Basis, list[Part]]:
    return {
        part.basis: [each for each in expansion.parts if each.basis == part.basis] for part in expansion.parts
    }


def _assign(basis: Basis, parts: list[Part]) -> None:
    for part in parts:
        part.basis = basis
