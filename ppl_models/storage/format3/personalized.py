"""Format 3's Bayesian personalized models widened their coefficients' intervals for unresolved interactions.

Those become weights with mean 0 that no prediction reads.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...data.sample import log_exposure
from ...data.tables import Table
from ...personalized.bayesian.model.law import Law
from ...terms.expansion import Part
from ...terms.features import Inputs
from ..records import Record


@dataclass(frozen=True, eq=False)
class Unresolved(Part):
    def fill(self, design: np.ndarray, inputs: Inputs, column: np.ndarray) -> None:
        design[:] = 0


class DispersedLaw(Law):
    """Its dispersion follows the linear predictor with the origin and the exposure."""

    def dispersion(self, table: Table, inputs: Inputs, eta: np.ndarray) -> np.ndarray:
        return self.factors[0].dispersion(inputs, eta + log_exposure(table, self.exposure)) * self.optimism


def upgrade_part(fields: dict[str, Any]) -> Record:
    rest = {name: value for name, value in fields.items() if name != "faint"}
    return Record("part", rest | {"probability": 0.0 if fields["faint"] else 1.0, "cost": None})


def upgrade_law(fields: dict[str, Any]) -> Record:
    law, factors, rng = dict(fields), [], np.random.default_rng(fields["seed"])
    for k, old in enumerate(fields["factors"]):
        factor, at, errors = _upgrade_factor(old.fields)
        factors.append(factor)
        if sampled := law["sampled"]:
            drawn = np.insert(
                sampled[k], at, errors * rng.standard_normal((len(sampled[k]), len(at))), axis=1
            )
            law["sampled"] = (*sampled[:k], drawn, *sampled[k + 1 :])
        if (marginals := law["marginals"]) and not k:
            wider = {name: np.insert(marginals.fields[name], at, 0, axis=1) for name in ("design", "gain")}
            law["marginals"] = Record(marginals.tag, marginals.fields | wider)
    return Record("format 3 law", law | {"factors": tuple(factors)})


def _upgrade_factor(fields: dict[str, Any]) -> tuple[Record, np.ndarray, np.ndarray]:
    """Also where the new weights go, which is before the curves', and their standard deviations."""
    factor = dict(fields)
    unresolved, latent = factor.pop("unresolved").fields, factor["latent"].fields
    expansion, added, variances, start = latent["expansion"].fields, [], [np.empty(0)], 0
    for basis in unresolved["bases"]:
        own = unresolved["variances"][:, start : (start := start + len(basis.fields["spectrum"]))]
        for term in np.flatnonzero(own.any(axis=1)).tolist():
            part = {"basis": basis, "term": term, "rank": own.shape[1], "variance": float(own[term].mean())}
            added.append(Record("format 3 unresolved", part | {"fixed": True, "probability": 0.0}))
            variances.append(own[term])
    errors, lines = np.sqrt(np.concatenate(variances)), len(expansion["parts"]) - factor["curves"]
    first = len(latent["mean"]) - sum(part.fields["rank"] for part in expansion["parts"][lines:])
    at, places = np.full(len(errors), first), first + np.arange(len(errors))
    root = np.insert(np.insert(latent["root"], at, 0, axis=0), at, 0, axis=1)
    root[places, places] = errors
    parts = (*expansion["parts"][:lines], *added, *expansion["parts"][lines:])
    latent = latent | {"mean": np.insert(latent["mean"], at, 0), "root": root}
    factor |= {
        "latent": Record(
            "normal posterior", latent | {"expansion": Record("expansion", expansion | {"parts": parts})}
        ),
        "averages": np.insert(factor["averages"], at, 0),
        "working": factor["dispersion"],
        "horseshoe": Record("horseshoe", {"positions": np.empty(0, int), "errors": np.empty(0)}),
    }
    return Record("factor", factor), at, errors
