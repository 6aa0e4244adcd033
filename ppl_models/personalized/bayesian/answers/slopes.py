"""A predictor's whole effect, where it is a covariate too and so also moves the other coefficients."""

from dataclasses import replace
from typing import Any

import numpy as np

from ....data.tables import Table
from ....terms.expansion import Part
from ....terms.features import Inputs
from ..model.law import Law
from .coefficients import Term, Values


def effect_in_rows(law: Law, term: Term, table: Table, inputs: Inputs) -> Values:
    """The term's coefficient. For a covariate's own term, the change in all the lines for each unit of it."""
    factor, encoder = law.factors[term.factor], law.encoder
    own, expansion = Values.in_rows(factor, term, inputs), factor.latent.expansion
    if term.source not in encoder.covariates:
        return own
    output, column = divmod(term.index, expansion.width)
    moved = _parts_in(law, term)
    terms, ends = expansion.with_parts(part for part, _ in moved), _ends(law, column, term.source, table)
    low, high = (terms.design(each, terms.columns(each, output)) for each in ends)
    step = (ends[1].x - ends[0].x)[:, [column]]
    places = np.concatenate([np.arange(terms.terms), *(np.r_[place] for _, place in moved)])
    return replace(own, places=places, design=(high - low) / step * term.loadings[term.index])


def variation_probability(law: Law, term: Term) -> float:
    """Of a covariate's own term, the interactions that other terms hold count too."""
    own = law.factors[term.factor].probabilities[term.index]
    parts = _parts_in(law, term) if term.source in law.encoder.covariates else []
    return max([own, *(part.probability for part, _ in parts if part.term != term.index)])


def _parts_in(law: Law, term: Term) -> list[tuple[Part, slice]]:
    """Those that join the term's column with another, with their weights' places."""
    expansion, encoder = law.factors[term.factor].latent.expansion, law.encoder

    def joins(part: Part) -> bool:
        output, column = divmod(part.term, expansion.width)
        sources = {*encoder.sources[list(part.basis.axes)], encoder.term_sources[column]} - {-1}
        return output == term.index // expansion.width and sources > {term.source}

    return [(part, place) for part, place in expansion.placed() if joins(part)]


def _ends(law: Law, column: int, source: int, table: Table) -> list[Inputs]:
    """The rows at the first level and at the term's, at a number's two values, or one deviation apart."""
    design, own = law.encoder.design, table.columns[source]
    (low, high), center = own.span or (0, 0), design.center[column]
    if own.kind == "category":
        ends: list[Any] = [0, column - list(law.encoder.term_sources).index(source) + 1]
    elif np.isclose((high - center) * (center - low), design.scale[column] ** 2, atol=0):
        ends = [low, high]  # only two values have that much variance
    else:
        middle = np.nan_to_num(table.values[:, source], nan=center)
        ends = [middle - design.scale[column] / 2, middle + design.scale[column] / 2]
    return [law.encoder.inputs(table.with_values({source: end})) for end in ends]
