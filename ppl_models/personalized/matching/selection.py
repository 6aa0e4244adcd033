"""Settings chosen by the loss on held-out rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pytensor.tensor as pt
from tqdm import tqdm

from ...core.graphs import Graph, compiled
from ...data.folds import deal_folds
from .objectives import row_loss

FOLDS = 5
ENOUGH_HELD_OUT = 1000
WORTHWHILE_GAIN = 0.001

Settings = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Rows:
    """Standardized predictors ending in ones, covariates as the model encodes them, and the outcome.

    Training rows come in a random order, so the first few are a fair sample.
    """

    x: np.ndarray
    u: np.ndarray
    y: np.ndarray
    binary: bool

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: slice | np.ndarray) -> Rows:
        return replace(self, x=self.x[rows], u=self.u[rows], y=self.y[rows])

    @property
    def curvature(self) -> float:
        """Roughly the second derivative of a row's loss."""
        return max(float(self.y.var()), 0.01) if self.binary else 1.0


Method = Callable[..., np.ndarray]  # (training rows, x, u, **settings) to the coefficients of x and u's rows


class Search:
    """Five folds, of which only as many are used as it takes to hold out a thousand rows."""

    def __init__(self, rows: Rows, unit: np.ndarray, bar: tqdm) -> None:
        dealt = np.argsort(rows.y, kind="stable") if rows.binary else np.arange(len(rows))
        fold = deal_folds(unit[dealt], len(rows), FOLDS)
        count = np.sum(np.cumsum(np.bincount(fold))[:-1] < ENOUGH_HELD_OUT) + 1
        held = [dealt[fold == each] for each in range(count)]
        self.folds = [(rows[np.delete(np.arange(len(rows)), each)], rows[each]) for each in held]
        self.held_out = np.concatenate(held)
        self.rows, self.bar = rows, bar
        self._known: dict[Any, np.ndarray] = {}

    def predictions(self, method: Method, settings: Settings) -> np.ndarray:
        """The linear predictor of each row in `held_out`, from a fit that did not see it."""
        key = (method, *sorted(settings.items()))
        if key not in self._known:
            parts = [(method(seen, new.x, new.u, **settings) * new.x).sum(axis=1) for seen, new in self.folds]
            self._known[key] = np.concatenate(parts)
            self.bar.update()
        return self._known[key]

    def losses(self, method: Method, settings: Settings) -> np.ndarray:
        return _losses(self.rows.binary)(self.predictions(method, settings), self.rows.y[self.held_out])[0]

    def descend(self, method: Method, start: Settings, grids: Mapping[str, Sequence[Any]]) -> Settings:
        """Walk along each grid in turn, down and then up, while the held-out loss falls."""
        best = start
        for name, grid in grids.items():
            origin = best[name]
            lower, higher = [each for each in grid if each < origin], [each for each in grid if each > origin]
            for values in (lower[::-1], higher):
                for value in values:
                    trial = {**best, name: value}
                    needed = (1 - WORTHWHILE_GAIN) * self.losses(method, best).mean()
                    if not self.losses(method, trial).mean() < needed:
                        break
                    best = trial
                if best[name] != origin:
                    break
        return best


def clearly_lower(losses: np.ndarray, others: np.ndarray) -> bool:
    """Whether the mean loss is lower, by a paired one-sided test at 5%."""
    gains = others - losses
    return bool(gains.mean() > 1.645 * gains.std(ddof=1) / np.sqrt(len(gains)))


@compiled
def _losses(binary: bool) -> Graph:
    linear, y = pt.dvector(), pt.dvector()
    return [linear, y], [row_loss(linear, y, binary)]
