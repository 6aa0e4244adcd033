"""Findings about the fit itself: the sampler, the optimizer and influential rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..core.notices import listed
from ..core.threads import row_blocks
from .findings import Finding
from .overlap import MAX_PARETO_K
from .pointwise import classifies, loo_weights

MAX_R_HAT = 1.01
MIN_EFFECTIVE_DRAWS = 400
MAX_LOO_ROWS = 1_000


def fit_findings(model: Any) -> Iterator[Finding]:
    posterior = model.posterior_
    if rows := model.left_out_:
        message = f"The fit leaves out the rows at positions {listed(rows)}, for their gross outcomes."
        advice = "Correct or drop them. They distort the other models, and every score that includes them."
        yield Finding("gross_outcomes", "problem", len(rows), message, advice)
    if posterior is not None and posterior.stats:
        draws = np.concatenate(
            [each.reshape(*each.shape[:2], -1) for each in posterior.draws.values()], axis=2
        )
        draws = draws[..., np.ptp(draws, axis=(0, 1)) > 0]  # a constant column's coefficient is exactly 0
        if stuck := [chain for chain, values in enumerate(draws) if (values == values[0]).all()]:
            advice = "Nothing from this fit can be trusted. Refit with a larger `tune` or tighter priors."
            yield Finding(
                "r_hat", "problem", np.nan, f"The sampler never moved in chains {listed(stuck)}.", advice
            )
            return
        yield from _sampler_findings(draws, posterior.stats["diverging"])
    elif hasattr(model, "converged_"):
        steps = float(np.max(getattr(model, "n_iter_", np.nan)))
        message = (
            f"The optimizer {'converged' if model.converged_ else 'stopped short'} after {steps:.0f} steps."
        )
        advice = "Refit with more iterations or more regularization."
        yield Finding.check("convergence", not model.converged_, steps, message, advice)
    else:
        yield Finding("convergence", "ok", 0, "The fit has a closed form, so there is nothing to converge.")
    if posterior is not None:
        yield _influence(model)


def _sampler_findings(draws: np.ndarray, diverging: np.ndarray) -> Iterator[Finding]:
    from arviz_stats.base import array_stats

    axes = {"chain_axis": 0, "draw_axis": 1}
    if len(draws) == 1:
        message = "R-hat is undefined with one chain, so nothing shows that the sampler converged."
        yield Finding("r_hat", "problem", np.nan, message, "Refit with chains=4.")
    else:
        r_hat = np.max(array_stats.rhat(draws, **axes))
        message = f"The largest R-hat is {r_hat:.3f}; chains that agree stay under {MAX_R_HAT}."
        yield Finding.check("r_hat", not r_hat < MAX_R_HAT, r_hat, message, "Raise `tune` and `draws`.")
    ess = np.min(
        [array_stats.ess(draws, **axes), array_stats.ess(draws, **axes, method="tail", prob=(0.05, 0.95))]
    )
    needed = MIN_EFFECTIVE_DRAWS * min(len(draws), 4) // 4
    message = f"The smallest effective sample size is {ess:,.0f} draws; stable intervals need {needed}."
    yield Finding.check("ess", not ess >= needed, ess, message, "Raise `draws`.")
    count = diverging.sum()
    advice = "The sampler missed part of the posterior. Raise `tune`, or tighten the priors."
    yield Finding.check(
        "divergences", count > 0, count, f"{count} of {diverging.size:,} draws diverged.", advice
    )


def _influence(model: Any) -> Finding:
    rows = _suspects(model)
    blocks = [rows[block] for block in row_blocks(len(rows), model.posterior_.size)]
    k = np.concatenate([loo_weights(model.log_likelihood(each).reshape(-1, len(each)))[1] for each in blocks])
    high, largest = rows[k > MAX_PARETO_K], np.nan_to_num(k).max()
    message = f"The rows' largest Pareto k is {largest:.2f}; above {MAX_PARETO_K}, one row sways the fit."
    advice = f"Check the rows at positions {listed(high)} for errors, and prefer cv=10 to cv='loo'."
    return Finding.check("pareto_k", len(high) > 0, largest, message, advice)


def _suspects(model: Any) -> np.ndarray:
    """All training rows or, among many, those most extreme in both predictors and residual."""
    table, y = model.training_, model.outcome_
    if len(y) <= MAX_LOO_ROWS:
        return np.arange(len(y))
    residual = y - (model.predict_proba(table)[:, 1] if classifies(model) else model.predict(table))
    x = model.design_.matrix(table)
    extremity = (1 + np.einsum("ij,ij->i", x, x)) * (residual**2 + residual.var())
    return np.sort(np.argpartition(-extremity, MAX_LOO_ROWS)[:MAX_LOO_ROWS])
