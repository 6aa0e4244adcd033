"""What a fitted model found, by the names of the user's columns."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ....terms.features import Inputs, Process, Step
from ..model.law import Law
from .coefficients import Term

PROBE_ROWS = 300
MANY_LEVELS = 500


def described_parts(law: Law, terms: list[Term], columns: list[str]) -> pd.DataFrame:
    """The parts that are more probable than not or were specified, without the remainder's curves."""
    described, sources, axes = [], law.encoder.sources, law.encoder.coordinates.axes
    names = {(term.factor, term.index): term.name for term in terms}
    for k, factor in enumerate(law.factors):
        parts = factor.latent.expansion.parts
        for part in parts[: len(parts) - factor.curves]:
            if (k, part.term) in names and part.is_probable:
                covariates = dict.fromkeys(columns[sources[axis]] for axis in part.basis.axes)
                numbers = any(axes[axis].kind in ("number", "angle") for axis in part.basis.axes)
                shape = "step" if isinstance(part.basis, Step) else "smooth" if numbers else "levels"
                described.append((names[k, part.term], shape, tuple(covariates)))
    return pd.DataFrame(described, columns=["term", "shape", "covariates"])


def covariate_weights(law: Law, inputs: Inputs, covariates: Sequence[int]) -> np.ndarray:
    """How far the coefficients move when each covariate takes another row's value (Sobol's total effect)."""
    inputs, latent, sources = inputs[:PROBE_ROWS], law.factors[0].latent, law.encoder.sources
    before, weights = latent.expansion.coefficients(inputs, latent.mean), np.zeros(len(covariates))
    for source in {sources[axis] for part in latent.expansion.parts for axis in part.basis.axes} & {
        *covariates
    }:
        u = np.where(sources == source, np.roll(inputs.u, 1, axis=0), inputs.u)
        kept = {
            basis: each for basis, each in inputs.cache.items() if source not in sources[list(basis.axes)]
        }
        moved = latent.expansion.coefficients(Inputs(inputs.x, u, inputs.coordinates, kept), latent.mean)
        weights[covariates.index(source)] = np.sqrt(np.square(moved - before).sum(axis=1).mean() / 2)
    return weights


def crowded_categories(law: Law) -> list[int]:
    """The columns whose levels matter, but for a good share of the rows have no weights."""
    encoder, crowded = law.encoder, set()
    for part in law.factors[0].latent.expansion.parts:
        basis, axis = part.basis, part.basis.axes[0]
        if (
            isinstance(basis, Process)
            and len(basis.axes) == 1
            and encoder.coordinates.axes[axis].levels > MANY_LEVELS
        ):
            crowded |= {int(encoder.sources[axis])} if basis.spectrum[: part.rank].sum() < 0.8 else set()
    return sorted(crowded)
