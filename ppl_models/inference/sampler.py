"""NUTS on a PyMC model, by `pm.sample`, and whether its chains have mixed."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

import numpy as np

from ..core.graphs import COMPILE_LOCK

Stats = dict[str, np.ndarray]

MAX_R_HAT = 1.05
MAX_DIVERGING = 0.01
STATS = ("diverging", "energy", "lp", "tree_depth", "reached_max_treedepth", "n_steps", "step_size")
FROM_NUTPIE = {"logp": "lp", "depth": "tree_depth", "maxdepth_reached": "reached_max_treedepth"}


def sample_model(
    model: Any, rng: np.random.Generator, **settings: Any
) -> tuple[dict[str, np.ndarray], Stats]:
    """The draws of each variable of a PyMC model, which Numba must first compile, and the statistics."""
    import pymc as pm

    # nutpie runs chains in threads. PyMC's own NUTS would start processes, which import the user's script.
    sampler: dict[str, Any] = {} if find_spec("nutpie") else {"nuts_sampler": "pymc", "cores": 1}
    with COMPILE_LOCK, _interruptible():
        tree = pm.sample(
            model=model,
            random_seed=int(rng.integers(2**31)),
            quiet=True,
            compute_convergence_checks=False,
            blas_cores=None,
            **sampler | settings,
        )
    draws, stats = (
        {str(name): values.to_numpy() for name, values in tree[group].data_vars.items()}
        for group in ("posterior", "sample_stats")
    )
    stats = {FROM_NUTPIE.get(name, name): values for name, values in stats.items()}
    return draws, {name: stats[name] for name in STATS}


def mixed(draws: np.ndarray, stats: Stats) -> bool:
    """Whether the chains agree, with few divergences. One chain, or a stuck one, cannot show that."""
    from arviz_stats.base import array_stats

    if len(draws) < 2 or not np.all(np.ptp(draws, axis=1) > 0):
        return False
    r_hat = array_stats.rhat(draws, chain_axis=0, draw_axis=1)
    return bool(np.all(r_hat < MAX_R_HAT) and stats["diverging"].mean() < MAX_DIVERGING)


class _Interrupt(BaseException):
    """A KeyboardInterrupt that `pm.sample` does not catch."""


@contextmanager
def _interruptible() -> Iterator[None]:
    """Left alone, `pm.sample` meets an interrupt with a partial trace, or with the next chain."""
    previous = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(previous):
        yield
        return

    def handler(*signalled: Any) -> None:
        try:
            previous(*signalled)
        except KeyboardInterrupt:
            raise _Interrupt from None

    signal.signal(signal.SIGINT, handler)
    try:
        yield
    except _Interrupt:
        raise KeyboardInterrupt from None
    finally:
        signal.signal(signal.SIGINT, previous)
