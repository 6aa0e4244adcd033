"""One factor of the likelihood: its rows' outcomes, and the working regression that scoring makes of them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import optimize, special

from ...families.base import Family
from ...inference.working import Observed
from ...terms.features import Inputs

MAX_ROWS = 1_000  # that a first guess at the dispersion needs


@dataclass(frozen=True, eq=False)
class Outcome:
    """The rows are in random order. `weight` is the power of each one's likelihood."""

    family: Family
    y: np.ndarray
    weight: np.ndarray
    offset: np.ndarray
    group: np.ndarray | None

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: slice | np.ndarray) -> Outcome:
        parts: Any = {name: part[rows] for name, part in vars(self).items() if isinstance(part, np.ndarray)}
        return replace(self, **parts)

    def rates(self) -> tuple[np.ndarray, np.ndarray]:
        """Values whose weighted average the link turns into a linear predictor, and their weights."""
        values = self.family.statistics(self.y)[0]
        if self.family.link_name == "logit" and self.offset.any():
            # To first order, what each row's outcome would have been without its offset.
            level = optimize.brentq(
                lambda at: self.weight @ (special.expit(at + self.offset) - values), -60, 60
            )
            typical, own = special.expit(level), special.expit(level + self.offset).clip(1e-9, 1 - 1e-9)
            information = own * (1 - own) / (typical * (1 - typical))
            return typical + (values - own) / information, self.weight * information / information.mean()
        exposure = np.exp(self.offset)
        return values / exposure, self.weight * exposure / exposure.mean()

    def average(self) -> float:
        rates, weight = self.rates()
        return float(np.average(rates, weights=weight))

    def base(self) -> float:
        """The linear predictor that ignores the columns."""
        with np.errstate(divide="ignore"):
            return float(np.nan_to_num(self.family.link(np.array(self.average())), neginf=-20, posinf=20))

    def working(
        self, eta: np.ndarray | float, dispersion: np.ndarray | float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each row's working residual and its information, at `eta` plus the offset."""
        dispersion = np.broadcast_to(dispersion, len(self)).astype(float)
        score, root = self.family.derivatives(self.y, (eta + self.offset)[None], dispersion)
        information = root[0, 0] ** 2
        return score[0] / information, information

    def dispersion(self, eta: np.ndarray | float) -> float:
        """The constant dispersion under which the outcomes are likeliest."""
        if not self.family.has_dispersion:
            return 1.0
        some, mean = self[:MAX_ROWS], (eta + self.offset)[:MAX_ROWS]

        def loss(log: float) -> float:
            dist = self.family.predictive(mean, 0 * mean, np.full(len(mean), np.exp(log)))
            return -some.weight @ dist.logpdf(some.y).clip(min=-1e3) + (log / 10) ** 2

        return float(np.exp(optimize.minimize_scalar(loss, bounds=(-20, 6), options={"xatol": 0.1}).x))

    def observed(self, inputs: Inputs, eta: np.ndarray | float, dispersion: np.ndarray | float) -> Observed:
        """As the engine reads the rows, for terms that add to `eta`."""
        offset, dispersion = (eta + self.offset)[None], np.full(len(self), dispersion)
        return Observed(inputs, self.y, self.weight, offset, dispersion, self.group)
