"""Average marginal effects, from joint draws of the linear predictors and of the coefficients."""

import numpy as np

from ....data.tables import Table
from ....families.distributions import tail_probability
from ..model.law import Law
from .coefficients import Term
from .slopes import effect_in_rows

MAX_ROWS = 600  # of a cell
DELTA = 1e-4  # standard deviations


def marginal_effects(
    law: Law, terms: list[Term], table: Table, shares: np.ndarray, confidence: float
) -> list[np.ndarray]:
    """For each term, the cells × the estimate and the two bounds. `shares` weighs the rows of each cell."""
    rng, tail = np.random.default_rng(0), tail_probability(confidence)
    weights, draws = (
        law.weights(),
        np.empty((len(terms), law.draws, len(shares))),
    )
    for cell, share in enumerate(shares):
        rows = rng.permutation(np.flatnonzero(share))[:MAX_ROWS]
        own = share[rows]
        for side in (np.greater, np.less):  # the sampled rows of each sign keep that sign's total
            own[side(own, 0)] *= share[side(share, 0)].sum() / (own[side(own, 0)].sum() or 1)
        for source in {term.source for term in terms}:
            changes = _changes(law, source, table[rows], own, weights)
            for t, term in enumerate(terms):
                if term.source == source:
                    output, column = divmod(term.index, len(law.encoder.term_sources))
                    draws[t, :, cell] = changes[column][output]
    return [
        np.column_stack([each.mean(axis=0), *np.quantile(each, [tail, 1 - tail], axis=0)]) for each in draws
    ]


def _changes(
    law: Law, source: int, table: Table, share: np.ndarray, weights: list[np.ndarray]
) -> dict[int, np.ndarray]:
    """For each term of one column: its average effect on each mean, means × draws."""
    design, inputs, expected = law.encoder.design, law.encoder.inputs(table), law.family.expected
    eta, x = law.predictors(table, weights)[0], inputs.x[:, :-1] * design.scale + design.center
    columns, width = np.flatnonzero(law.encoder.term_sources == source).tolist(), inputs.x.shape[1]

    def slopes(column: int) -> np.ndarray:
        """Outputs × draws × rows."""
        found = []
        for k, factor in enumerate(law.factors):
            for index in range(column, factor.latent.expansion.terms, width):
                loadings = (np.arange(factor.latent.expansion.terms) == index) / design.scale[column]
                term = Term("", k, index, source, loadings, 0)
                found.append(effect_in_rows(law, term, table, inputs).draws(law, weights[k]))
        return np.array(found)

    def average(change: np.ndarray) -> np.ndarray:
        return change.reshape(-1, *eta.shape[1:]) @ share

    if table.columns[source].kind == "category" or (
        table.columns[source].span == (0, 1) and np.isin(x[:, columns].round(9), (0, 1)).mean() > 0.5
    ):
        start = eta - sum(slopes(column) * x[:, column] for column in columns)
        before = expected(start)
        return {column: average(expected(start + slopes(column)) - before) for column in columns}
    [column], step = columns, DELTA * design.scale[columns[0]]
    return {column: average(expected(eta + step * slopes(column)) - expected(eta)) / step}
