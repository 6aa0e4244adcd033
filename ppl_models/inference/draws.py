"""Posterior draws as plain arrays."""

from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True, eq=False)
class Draws:
    """Draws in the user's units. Every array starts with the axes chain and draw.

    `dims` names each variable's further axes and `coords` labels them. `stats` holds the sampler's
    statistics, and is empty when the draws are independent.
    """

    draws: dict[str, np.ndarray]
    dims: dict[str, list[str]] = field(default_factory=dict)
    coords: dict[str, list[str]] = field(default_factory=dict)
    log_prior: dict[str, np.ndarray] = field(default_factory=dict)
    stats: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def size(self) -> int:
        """The number of draws over all chains."""
        chains, draws, *_ = next(iter(self.draws.values())).shape
        return chains * draws
