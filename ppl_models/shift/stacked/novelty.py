"""A row's novelty h(x): the variance that it has beyond what held-out rows could vouch for."""

from dataclasses import dataclass, replace

import numpy as np

from .moments import Moments
from .stack import Covariates, Stack

QUANTILE = 0.95


@dataclass(frozen=True)
class Usual:
    """Upper quantiles among held-out rows: of the stack's variance without gaps, and of the process's."""

    variance: float
    process_variance: float

    @classmethod
    def of(cls, stack: Stack, held: Covariates) -> Usual:
        variance = np.quantile(stack(held.without_gaps()).variance, QUANTILE)
        return cls(float(variance), float(np.quantile(held.process_variance, QUANTILE)))

    def split(self, stack: Stack, given: Covariates, trend: np.ndarray | float) -> Moments:
        """The stack's moments, with the variance beyond the usual moved into the novelty.

        Under a curved link that variance would move the mean. `trend` is how far η would go on where the
        columns level off.
        """
        moments, process = stack(given), given.process_variance
        excess = (stack(given.without_gaps()).variance - self.variance).clip(min=0)
        novelty = np.maximum(excess, process - self.process_variance) + trend**2
        return replace(moments, variance=moments.variance - excess, process_variance=process, novelty=novelty)
