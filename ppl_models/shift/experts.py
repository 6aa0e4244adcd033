"""The four predictors that ShiftRegressor pools. They fail in different ways."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from ..core.threads import row_blocks
from .folds import FOLD_ROWS
from .forest import Forest
from .outliers import far_outcomes
from .process import Kernel, Process
from .warp import Warp, straight, warp_columns, warp_outcome

EXPERTS = ("warped process", "plain process", "forest", "base")
REFERENCE_ROWS = 2_000


@dataclass(frozen=True, eq=False)
class Opinions:
    """`mean` and `variance` are experts × rows, each on its expert's scale of the outcome."""

    mean: np.ndarray
    variance: np.ndarray
    distance: np.ndarray  # to the nearest training row, as a root mean square over columns
    cues: np.ndarray  # cues × rows: what the noise may vary with

    @classmethod
    def join(cls, parts: list["Opinions"]) -> "Opinions":
        return cls(*(np.hstack([getattr(part, field.name) for part in parts]) for field in fields(cls)))


@dataclass(frozen=True, eq=False)
class Tuning:
    """What is chosen once from all the rows, and then shared by the folds."""

    columns: Warp
    outcome: Warp
    fences: np.ndarray  # warped outcomes are clipped to these for training
    warped_kernel: Kernel
    plain_kernel: Kernel

    @classmethod
    def choose(cls, x: np.ndarray, y: np.ndarray) -> "Tuning":
        x, y = x[:FOLD_ROWS], y[:FOLD_ROWS]
        columns = warp_columns(x)
        z = columns(x)
        outcome = warp_outcome(z, y)
        # A heavy tail would set the scale and pull on the rows near it. Far values left here have a cause.
        widths = np.inf if far_outcomes(y).any() else 0.5
        tamed = outcome(y).clip(*_fences(outcome(y), widths))
        spread = tamed.std() if np.ptp(tamed) else 1  # these first rows may all tie
        center, scale = outcome.center + outcome.scale * tamed.mean(), outcome.scale * spread
        outcome = replace(outcome, center=center, scale=scale)
        fences = _fences(outcome(y), widths)
        kernels = Kernel.tune(z, outcome(y).clip(*fences), freedom=1), Kernel.tune(x, y, freedom=0.5)
        return cls(columns, outcome, fences, *kernels)

    @property
    def scales(self) -> list[Warp]:
        """The scale of the outcome on which each expert works."""
        return [self.outcome, straight(), self.outcome, self.outcome]

    def fit(self, x: np.ndarray, y: np.ndarray, trees: int, rng: np.random.Generator) -> "Experts":
        z = np.vstack([self.columns(x[rows]) for rows in row_blocks(*x.shape)])
        u = self.outcome(y).clip(*self.fences)
        processes = self.warped_kernel.fit(z, u), self.plain_kernel.fit(x, y)
        base = float(u.mean()), max(float(u.var()), 0.01)
        return Experts(self, *processes, Forest.fit(z, u, trees, rng), base, z[:REFERENCE_ROWS].copy())


@dataclass(frozen=True, eq=False)
class Experts:
    tuning: Tuning
    warped_process: Process
    plain_process: Process
    forest: Forest
    base: tuple[float, float]
    reference: np.ndarray

    def distance(self, x: np.ndarray) -> np.ndarray:
        z = self.tuning.columns(x)
        partial = (self.reference**2).sum(axis=1) / 2 - z @ self.reference.T
        return np.sqrt(((z - self.reference[partial.argmin(axis=1)]) ** 2).mean(axis=1))

    def predict(self, x: np.ndarray) -> Opinions:
        z = self.tuning.columns(x)
        moments: list[Any] = [
            self.warped_process.predict(z),
            self.plain_process.predict(x),
            self.forest.predict(z),
            np.outer(self.base, np.ones(len(x))),
        ]
        mean, variance = np.swapaxes(moments, 0, 1)
        signed = np.vstack([mean[0], z.T]).clip(-2.5, 2.5)
        return Opinions(mean, variance, self.distance(x), np.vstack([signed, 1.5 * (abs(signed) - 0.8)]))


def _fences(values: np.ndarray, widths: float) -> np.ndarray:
    """Some widths of the middle 90% beyond each of its ends. Half a width is 3.3 deviations of a normal."""
    low, high = np.quantile(values, [0.05, 0.95])
    margin = widths * (high - low) if high > low else np.ptp(values)
    return np.array([low - margin, high + margin])
