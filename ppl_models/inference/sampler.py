"""NUTS on a PyMC model, by nutpie, and whether any sampler's chains have mixed."""

from typing import Any

import numpy as np

from ..core.graphs import COMPILE_LOCK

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


def sample_model(
    model: Any, rng: np.random.Generator, **settings: Any
) -> tuple[dict[str, np.ndarray], Stats]:
    """The draws of each variable of a PyMC model, which Numba must first compile, and the statistics."""
    import nutpie

    with COMPILE_LOCK:
        compiled = nutpie.compile_pymc_model(model)
    # A blocking call would swallow an interrupt.
    running = nutpie.sample(
        compiled,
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
