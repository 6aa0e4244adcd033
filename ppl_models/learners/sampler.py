"""NUTS, by nutpie, on a Python function, which needs no compilation, or on a PyMC model."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..core.graphs import COMPILE_LOCK

LogDensity = Callable[[np.ndarray], tuple[float, np.ndarray]]
Stats = dict[str, np.ndarray]

MAX_R_HAT = 1.05
MAX_DIVERGING = 0.01
# ArviZ's name for each statistic, and nutpie's.
STATS = {
    "diverging": "diverging",
    "energy": "energy",
    "lp": "logp",
    "tree_depth": "depth",
    "reached_max_treedepth": "maxdepth_reached",
    "n_steps": "n_steps",
    "step_size": "step_size",
}


def sample(
    log_density: LogDensity,
    start: np.ndarray,
    *,
    draws: int,
    tune: int,
    chains: int,
    rng: np.random.Generator,
    **settings: Any,
) -> tuple[np.ndarray, Stats]:
    """Draws, chain × draw × size, and the sampler's statistics, each chain × draw.

    `log_density` gives its value and gradient at a flat vector. Chains begin within 1 of `start` in each
    coordinate, so scale the vector to suit. `settings`, such as `target_accept`, go to nutpie.
    """
    from nutpie.compiled_pyfunc import from_pyfunc

    size, errors = len(start), []

    def evaluate(point: np.ndarray) -> tuple[float, np.ndarray]:
        try:
            with np.errstate(all="ignore"):  # nutpie counts a value that is not finite as a divergence
                value, gradient = log_density(point)
            return float(value), np.ascontiguousarray(gradient, dtype=float)
        except Exception as error:
            errors.append(error)
            raise

    model = from_pyfunc(
        size,
        lambda: evaluate,
        lambda *seeds: lambda point: {"point": point.copy()},
        [np.dtype(float)],
        [(size,)],
        ["point"],
        make_initial_point_fn=lambda seed: start + np.random.default_rng(seed).uniform(-1, 1, size),
    )
    try:
        # One core, since chains would only fight for Python's lock.
        found, stats = _run(model, rng, draws=draws, tune=tune, chains=chains, cores=1, **settings)
    except RuntimeError:
        if errors:
            raise errors[0] from None
        raise
    return found["point"], stats


def sample_model(
    model: Any, rng: np.random.Generator, **settings: Any
) -> tuple[dict[str, np.ndarray], Stats]:
    """The draws of each variable of a PyMC model, which Numba must first compile, and the statistics."""
    import nutpie

    with COMPILE_LOCK:
        compiled = nutpie.compile_pymc_model(model)
    return _run(compiled, rng, **settings)


def _run(model: Any, rng: np.random.Generator, **settings: Any) -> tuple[dict[str, np.ndarray], Stats]:
    import nutpie

    # A blocking call would swallow an interrupt.
    running = nutpie.sample(
        model,
        seed=int(rng.integers(2**31)),
        save_warmup=False,
        progress_bar=False,
        blocking=False,
        **settings,
    )
    try:
        tree = running.wait()
    except KeyboardInterrupt:
        running.cancel()
        raise
    stats = {ours: tree["sample_stats"][theirs].to_numpy() for ours, theirs in STATS.items()}
    return {str(name): values.to_numpy() for name, values in tree["posterior"].data_vars.items()}, stats


def mixed(draws: np.ndarray, stats: Stats) -> bool:
    """Whether the chains agree, with few divergences. One chain, or a stuck one, cannot show that."""
    from arviz_stats.base import array_stats

    if len(draws) < 2 or not np.all(np.ptp(draws, axis=1) > 0):
        return False
    r_hat = array_stats.rhat(draws, chain_axis=0, draw_axis=1)
    return bool(np.all(r_hat < MAX_R_HAT) and stats["diverging"].mean() < MAX_DIVERGING)
