"""NUTS through nutpie, on PyMC models that are compiled once and refitted with new data."""

import sys
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from ..core.graphs import once


@once
def _compile(build: Callable[..., Any], *shape: Hashable) -> Any:
    import nutpie

    print("Compiling the sampler; later fits of this shape reuse it.", file=sys.stderr)
    return nutpie.compile_pymc_model(build(*shape))


def sample_nuts(
    build: Callable[..., Any],
    shape: tuple[Hashable, ...],
    data: dict[str, Any],
    *,
    draws: int,
    tune: int,
    chains: int,
    rng: np.random.Generator,
    **settings: Any,
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """Draws and sampler statistics from the PyMC model `build(*shape)`, with `data` in its pm.Data.

    `shape` must fix the size of every parameter and Deterministic. The data's size may change.
    """
    import nutpie

    model = _compile(build, *shape).with_data(**data)
    seed = int(rng.integers(2**31))
    tree = nutpie.sample(
        model,
        draws=draws,
        tune=tune,
        chains=chains,
        seed=seed,
        save_warmup=False,
        progress_bar=False,
        **settings,
    )
    stats = ("diverging", "energy", "depth", "maxdepth_reached", "n_steps", "step_size")
    return (
        {str(name): values.to_numpy() for name, values in tree["posterior"].data_vars.items()},
        {name: tree["sample_stats"][name].to_numpy() for name in stats},
    )
