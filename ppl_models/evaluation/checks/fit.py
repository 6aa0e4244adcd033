"""Findings about the fit itself: the sampler, the optimizer and influential rows."""

from collections.abc import Iterator

import numpy as np
from arviz_stats.base import array_stats

from ...base.fitted import likelihood_powers
from ...base.protocols import Fitted, Iterated, classifies
from ...core.notices import listed
from ...core.threads import row_blocks
from ...estimands.support import standardized
from ...inference.draws import Draws
from ..comparison.loo import DRAW_AXES, loo_weights
from ..psis import pareto_limit
from .findings import Finding

MAX_R_HAT = 1.01
MIN_EFFECTIVE_DRAWS = 400
MAX_LOO_ROWS, TAILS_PER_BLOCK = 1_000, 50
MAX_GROUP_EFFECTS = 20  # among thousands, some R-hat would pass the limit by chance
MIN_SWAY = 0.5  # of a parameter's posterior standard deviation, or of its variance


def fit_findings(model: Fitted) -> Iterator[Finding]:
    posterior = model.posterior_
    yield from _reading_findings(model)
    if posterior is None or not posterior.stats:  # independent draws have no chains to check
        yield _convergence(model)
    else:
        remedy = "Raise `tune` and `draws`." if "tune" in model.get_params() else "Raise `draws`."
        found = list(_sampler_findings(posterior, remedy))
        yield from found
        if len(found) == 1:  # a stuck chain makes every other figure meaningless
            return
        if isinstance(model, Iterated) and not model.converged_ and all(each.level == "ok" for each in found):
            message = "The averages have mixed, but the chains disagree about other parameters."
            yield Finding("convergence", "problem", np.nan, message, remedy)
    if posterior is not None:
        yield _influence(model, posterior)


def _reading_findings(model: Fitted) -> Iterator[Finding]:
    """What a model has allowed for is a note. A suspicion needs the user, and so does a far outcome."""
    for reading in model.readings_:
        needs_user = not reading.adopted or reading.name == "gross_outcomes"
        message = reading.message
        if reading.name == "gross_outcomes" and model.left_out_:
            message += f" They are at positions {listed(model.left_out_)}."
        yield Finding(
            reading.name, "problem" if needs_user else "note", reading.count, message, reading.advice
        )


def _convergence(model: Fitted) -> Finding:
    if not isinstance(model, Iterated):
        return Finding("convergence", "ok", 0, "The fit has a closed form, so there is nothing to converge.")
    steps = float(np.max(model.n_iter_))
    message = f"The optimizer {'converged' if model.converged_ else 'stopped short'} after {steps:.0f} steps."
    advice = "Raise `max_iter`." if "max_iter" in model.get_params() else "Check its scores with `compare`."
    return Finding.check("convergence", not model.converged_, steps, message, advice)


def _sampler_findings(posterior: Draws, remedy: str) -> Iterator[Finding]:
    draws = _varying_draws(posterior, MAX_GROUP_EFFECTS)
    if stuck := [chain for chain, values in enumerate(draws) if (values == values[0]).all()]:
        message = f"The sampler never moved in chains {listed(stuck)}."
        yield Finding("r_hat", "problem", np.nan, message, f"Nothing from this fit can be trusted. {remedy}")
        return
    if len(draws) == 1:
        message = "R-hat is undefined with one chain, so nothing shows that the sampler converged."
        yield Finding("r_hat", "problem", np.nan, message, "Refit with chains=4.")
    else:
        r_hat = np.max(array_stats.rhat(draws, **DRAW_AXES))
        message = f"The largest R-hat is {r_hat:.3f}; chains that agree stay under {MAX_R_HAT}."
        yield Finding.check("r_hat", not r_hat < MAX_R_HAT, r_hat, message, remedy)
    tails = array_stats.ess(draws, **DRAW_AXES, method="tail", prob=(0.05, 0.95))
    ess = np.min([array_stats.ess(draws, **DRAW_AXES), tails])
    needed = MIN_EFFECTIVE_DRAWS * min(len(draws), 4) // 4
    message = f"The smallest effective sample size is {ess:,.0f} draws; stable intervals need {needed}."
    yield Finding.check("ess", not ess >= needed, ess, message, "Raise `draws`.")
    count = posterior.stats["diverging"].sum()
    message = f"{count} of {posterior.size:,} draws diverged."
    advice = f"The sampler missed part of the posterior. {remedy} Or tighten the priors."
    yield Finding.check("divergences", count > 0, count, message, advice)


def _influence(model: Fitted, posterior: Draws) -> Finding:
    rows, limit, power = _suspects(model), pareto_limit(posterior.size), likelihood_powers(model)
    # Any row moves the effect of its own group, and that is no fault.
    z = standardized(_varying_draws(posterior, group_effects=0).reshape(posterior.size, -1))
    moments, found = np.hstack([z, z**2 - 1]) / posterior.size, []
    for block in row_blocks(len(rows), posterior.size):
        log_likelihood = power[rows[block]] * model.log_likelihood(rows[block])
        # A covariance with a row's log likelihood is the change in a posterior mean that the row brings.
        sway = np.abs(moments.T @ log_likelihood.reshape(posterior.size, -1)).max(axis=0, initial=0)
        # ArviZ fits one row's tail at a time. Heavy ones are among the weights that vary most.
        fitted = ~(sway < MIN_SWAY)
        fitted[np.argsort(log_likelihood.var(axis=(0, 1)))[-TAILS_PER_BLOCK:]] = True
        found.append([rows[block][fitted], loo_weights(log_likelihood[..., fitted])[1], sway[fitted]])
    rows, k, sway = map(np.concatenate, zip(*found, strict=True))
    high, largest = ~(k <= limit), float(k.max())
    swaying = high & (np.isnan(k) | ~(sway < MIN_SWAY))
    message = f"The rows' largest Pareto k is {largest:.2f}; above {limit:.2g}, one row sways the fit."
    if np.isnan(largest):
        message = (
            f"Pareto k is undefined in {np.isnan(k).sum():,} rows or more, so their influence is unknown."
        )
    elif high.any() and not swaying.any():  # as at the end of any flexible curve
        message = f"The rows' largest Pareto k is {largest:.2f}, but those rows sway only the fit near them."
        return Finding("pareto_k", "note", largest, message, "Prefer cv=10 to cv='loo'.")
    advice = f"Check the rows at positions {listed(rows[swaying])} for errors, and prefer cv=10 to cv='loo'."
    return Finding.check("pareto_k", bool(swaying.any()), largest, message, advice)


def _varying_draws(posterior: Draws, group_effects: int) -> np.ndarray:
    """Chain × draw × parameter, with only so many group effects, and no coefficient of a constant column."""
    flat = {name: each.reshape(*each.shape[:2], -1) for name, each in posterior.draws.items()}
    if (effects := flat.get("group_effect")) is not None:
        some = np.random.default_rng(0).permutation(effects.shape[2])[:group_effects]
        flat["group_effect"] = effects[..., some]
    draws = np.concatenate(list(flat.values()), axis=2)
    return draws[..., np.ptp(draws, axis=(0, 1)) != 0]


def _suspects(model: Fitted) -> np.ndarray:
    """All training rows or, among many, those most extreme in both predictors and residual."""
    table, y = model.training_, model.outcome_
    if len(y) <= MAX_LOO_ROWS:
        return np.arange(len(y))
    if classifies(model):
        residual = 1 - model.predict_proba(table)[np.arange(len(y)), y.astype(int)]
    else:
        residual = y - model.predict(table)
    x = model.design_.matrix(table)
    extremity = (1 + np.einsum("ij,ij->i", x, x)) * (residual**2 + residual.var())
    return np.sort(np.argpartition(-extremity, MAX_LOO_ROWS)[:MAX_LOO_ROWS])
