"""The biased sampling of Chen et al. (2016, section 4.2), for stressing any model with a known shift."""

from typing import Any

import numpy as np
from scipy import linalg

from ..core.options import check_number
from ..data.design import Design
from ..data.tables import read_table


def biased_split(
    X: Any, source_size: int, *, spread: float = 0.3, random_state: Any = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Row positions of a biased source and an unbiased target. No outcome is involved.

    A random half of the rows is the target. From the other half, with mean x̄ and covariance Q, the
    source is drawn without replacement in proportion to N(seed, spread·Q), for a seed from N(x̄, Q).
    A smaller `spread` gives a stronger shift.
    """
    table, rng = read_table(X), np.random.default_rng(random_state)
    check_number("spread", spread, 0, above=True)
    check_number("source_size, which is drawn from half of the rows,", source_size, 1, len(table) // 2)
    x = Design.fit(table).matrix(table)
    pool, target = np.split(rng.permutation(len(x)), [len(x) // 2])
    # An orthonormal basis whitens the rows, and drops the directions in which Q is singular.
    white = linalg.orth(x[pool] - x[pool].mean(axis=0), rcond=1e-8) * np.sqrt(len(pool) - 1)
    log_density = -np.square(white - rng.standard_normal(white.shape[1])).sum(axis=1) / (2 * spread)
    # The largest of the Gumbel-perturbed log densities are a weighted sample, and nothing underflows.
    chosen = np.argsort(-(log_density + rng.gumbel(size=len(pool))))[: int(source_size)]
    return np.sort(pool[chosen]), np.sort(target)
