"""Scores of each training row as if it had been left out, by Pareto-smoothed importance sampling."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from scipy.special import logsumexp

from ...base.fitted import is_fitted, likelihood_powers
from ...base.protocols import DataTree, Fitted
from ...core.notices import listed, progress
from ...core.threads import row_blocks
from ...families.distributions import tail_probability
from ..psis import smoothed
from .pointwise import LEAST_CELL, cell_probability, class_scores, regression_frame
from .truth import Truth

LEAST_DRAWS_IN_CELL = 50
DRAW_AXES: dict[str, Any] = {"chain_axis": 0, "draw_axis": 1}


def loo_weights(log_likelihood: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Normalized log weights, chain × draw × row like the log likelihood, and each row's Pareto k."""
    by_row = log_likelihood.reshape(-1, log_likelihood.shape[-1]).T
    weights, k = map(np.array, zip(*(smoothed(-row) for row in by_row), strict=True))
    # A row that every draw is sure of has equal weights, which need no tail.
    is_sure = np.abs(by_row).max(axis=1) < 1e-6
    return weights.T.reshape(log_likelihood.shape), np.where(is_sure, 0, k)


@dataclass(frozen=True, eq=False)
class ModelDraws:
    """One of our models, whose distribution under each draw is known."""

    model: Fitted
    y: np.ndarray
    size: int
    power: np.ndarray
    has_replicates = True

    def scores(self, rows: slice, truth: Truth, rng: np.random.Generator) -> pd.DataFrame:
        likelihood = self.model.likelihood(rows)
        log_weights, log_density, k = _reweighted(likelihood.logpdf(self.y[rows]), self.power[rows])
        weights = np.exp(log_weights)

        def expected(values: np.ndarray) -> np.ndarray:
            """ArviZ's `loo_expectation`, for all rows at once."""
            return np.sum(weights * values, axis=(0, 1))

        if truth.classes:
            codes = np.arange(len(truth.classes))[:, None] + np.zeros(len(truth))
            scores = class_scores(
                np.column_stack([expected(np.exp(likelihood.logpdf(c))) for c in codes]), truth
            )
            return scores.assign(log_loss=-log_density, pareto_k=k)
        is_mass = np.broadcast_to(likelihood.is_mass(truth.y), weights.shape)[0, 0]
        cell = expected(cell_probability(likelihood, truth))
        lower, upper, crps = _from_replicates(likelihood.rvs(random_state=rng), log_weights, truth)
        jump = np.exp(np.where(is_mass, log_density, -np.inf))
        return regression_frame(
            truth,
            expected(likelihood.mean()),
            lower,
            upper,
            log_density=log_density,
            is_mass=is_mass,
            cell=np.where(cell > LEAST_CELL, cell, np.nan),
            crps=crps,
            pit=expected(likelihood.cdf(truth.y)) - truth.uniform * jump,
            pareto_k=k,
        )


@dataclass(frozen=True, eq=False)
class TreeDraws:
    """An ArviZ DataTree, whose distributions are known through their draws: chain × draw × row."""

    name: str
    y: np.ndarray
    log_likelihood: np.ndarray
    replicates: np.ndarray | None

    @classmethod
    def read(cls, name: str, tree: DataTree) -> TreeDraws:
        groups: dict[str, Any] = {group: node.to_dataset() for group, node in tree.children.items()}
        if "log_likelihood" not in groups or "observed_data" not in groups:
            raise ValueError(
                f"{name!r} needs the groups log_likelihood and observed_data. Add the first with "
                "pm.compute_log_likelihood, or with a Bambi model's compute_log_likelihood."
            )
        outcomes = [each for each in groups["log_likelihood"] if each in groups["observed_data"]]
        if len(outcomes) != 1 or groups["log_likelihood"][outcomes[0]].ndim != 3:
            raise ValueError(
                f"{name!r} must have the log likelihood of one observed variable with one value a row, but "
                f"has {listed(groups['log_likelihood'].data_vars)}."
            )

        def draws(group: str) -> Any:
            values = groups.get(group, {}).get(outcomes[0])
            return None if values is None else values.transpose("chain", "draw", ...).to_numpy()

        log_likelihood, replicates = draws("log_likelihood"), draws("posterior_predictive")
        if replicates is not None and replicates.shape != log_likelihood.shape:
            raise ValueError(
                f"{name!r} has a posterior predictive of other draws or rows than its likelihood."
            )
        if np.isnan(log_likelihood).any():
            raise ValueError(f"{name!r} has NaN in its log likelihood.")
        return cls(
            str(outcomes[0]), groups["observed_data"][outcomes[0]].to_numpy(), log_likelihood, replicates
        )

    @property
    def size(self) -> int:
        return self.log_likelihood[..., 0].size

    @property
    def has_replicates(self) -> bool:
        return self.replicates is not None

    @property
    def is_discrete(self) -> bool:
        """PyMC gives observed values the type of their distribution, and draws have it too."""
        return (
            self.y.dtype.kind in "iub" if self.replicates is None else not (self.replicates[0, :50] % 1).any()
        )

    def scores(self, rows: slice, truth: Truth, rng: np.random.Generator) -> pd.DataFrame:
        log_weights, log_density, k = _reweighted(self.log_likelihood[..., rows])
        unknown, y = np.full(len(truth), np.nan), truth.y
        draws = None if self.replicates is None else self.replicates[..., rows].astype(float)

        def share(event: np.ndarray) -> np.ndarray:
            return np.sum(np.exp(log_weights) * event, axis=(0, 1))

        if truth.classes:
            codes = range(len(truth.classes))
            if len(codes) == 2:
                shares = [np.where(y == code, np.exp(log_density), -np.expm1(log_density)) for code in codes]
            else:
                shares = [unknown if draws is None else share(draws == code) for code in codes]
            return class_scores(np.column_stack(shares), truth).assign(log_loss=-log_density, pareto_k=k)
        is_mass = np.full(len(y), self.is_discrete)
        mean = lower = upper = crps = pit = cell = unknown
        if draws is not None:
            is_mass |= (draws == y).any(axis=(0, 1))
            mean = array_stats.loo_expectation(draws, log_weights, **DRAW_AXES)
            pit = array_stats.loo_pit(draws, y, log_weights, random_state=rng, **DRAW_AXES)
            lower, upper, crps = _from_replicates(draws, log_weights, truth)
            # Counting draws is noisy, so it is kept for cells that have no end.
            cell = share((truth.lower < draws) & (draws <= truth.upper))
            cell[np.isfinite(truth.upper - truth.lower) | (cell * self.size < LEAST_DRAWS_IN_CELL)] = np.nan
        scores = {"crps": crps, "pit": pit, "pareto_k": k}
        return regression_frame(
            truth, mean, lower, upper, log_density=log_density, is_mass=is_mass, cell=cell, **scores
        )


def read_draws(name: str, model: Any) -> ModelDraws | TreeDraws:
    if isinstance(model, DataTree):
        return TreeDraws.read(name, model)
    posterior = model.posterior_ if is_fitted(model) else None
    if posterior is None:
        raise ValueError(f"cv='loo' needs fitted models with a posterior, and {name!r} has none. Try cv=5.")
    return ModelDraws(model, model.outcome_, posterior.size, likelihood_powers(model))


def score_by_loo(name: str, draws: ModelDraws | TreeDraws, truth: Truth) -> pd.DataFrame:
    rng, blocks = (
        np.random.default_rng(0),
        progress(row_blocks(len(truth), draws.size), f"PSIS-LOO of {name}"),
    )
    return pd.concat([draws.scores(rows, truth[rows], rng) for rows in blocks], ignore_index=True)


def _reweighted(log_likelihood: np.ndarray, power: Any = 1) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The log weights, and each row's leave-one-out log density and Pareto k.

    ArviZ's `loo` gives the same, but not for rows that count other than once, and not with its weights.
    """
    log_weights, k = loo_weights(power * log_likelihood)
    return log_weights, logsumexp(log_likelihood + log_weights, axis=(0, 1)), k


def _from_replicates(draws: np.ndarray, log_weights: np.ndarray, truth: Truth) -> tuple[np.ndarray, ...]:
    """The interval's two ends, and the CRPS."""
    tail = tail_probability(truth.confidence)
    bounds = [array_stats.loo_quantile(draws, log_weights, q, **DRAW_AXES) for q in (tail, 1 - tail)]
    return *bounds, -array_stats.loo_score(draws, truth.y, log_weights, **DRAW_AXES)
