"""The nine settings of Chen et al. (2016, table 2), and a simulated one for quick runs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

import ppl_models as ppl

from .. import datasets

# The smallest and largest source size of each synthetic shift.
SOURCE_SIZES = {
    "airfoil": (150, 751),
    "concrete": (100, 515),
    "housing": (75, 253),
    "music": (160, 529),
    "parkinsons": (1430, 2862),
}
NATURAL = ("crime by state", "wine by colour", "parkinsons by age", "indoor by floor")
PAPER_SETTINGS = (*SOURCE_SIZES, *NATURAL)


@dataclass(frozen=True)
class Shift:
    X_source: pd.DataFrame
    y_source: pd.Series
    X_target: pd.DataFrame
    y_target: pd.Series  # for scoring only

    @classmethod
    def split(cls, X: pd.DataFrame, y: pd.Series, source: Any, target: Any) -> Shift:
        """From row positions or masks."""
        source, target = np.asarray(source), np.asarray(target)
        return cls(X.iloc[source], y.iloc[source], X.iloc[target], y.iloc[target])

    def fit(self, model: Any) -> Any:
        """Fit one of our models, with the unlabelled target rows if it takes them."""
        target = {"X_target": self.X_target} if hasattr(model, "log_weight") else {}
        return model.fit(self.X_source, self.y_source, **target)

    def log_loss(self, dist: Any) -> float:
        """The mean on the target in nats, with the outcome in units of the source's standard deviation."""
        return float(-dist.logpdf(self.y_target.to_numpy()).mean() - np.log(self.y_source.std(ddof=0)))


def seeds_of(name: str, count: int) -> range:
    """Three of the natural shifts are a single fixed split."""
    return range(1 if name in NATURAL[1:] else count)


def paper_setting(name: str, seed: int = 0, source_size: int | None = None) -> Shift:
    """For crime, the seed picks one of the 15 states with 40 or more communities."""
    if name in NATURAL:
        return _natural(name, seed)
    if name == "simulated":
        X, y = _simulated(seed)
    elif name == "parkinsons":
        X, y = _voice(datasets.parkinsons())
    else:
        table = getattr(datasets, name)().drop(columns="longitude", errors="ignore")
        X, y = table.iloc[:, :-1], table.iloc[:, -1]
    size = source_size or SOURCE_SIZES.get(name, (60,))[0]
    return Shift.split(X, y, *ppl.biased_split(X, size, random_state=seed))


def _natural(name: str, seed: int) -> Shift:
    if name == "crime by state":
        table = datasets.crime()
        counts = table["state"].value_counts()
        states = np.random.default_rng(0).permutation(sorted(counts.index[counts >= 40]))
        source = table["state"] == states[seed % len(states)]
        return Shift.split(table.iloc[:, 1:-1], table.iloc[:, -1], source, ~source)
    if name == "wine by colour":
        white, red = datasets.wine("white"), datasets.wine("red")
        return Shift(white.iloc[:, :-1], white["quality"], red.iloc[:, :-1], red["quality"])
    if name == "parkinsons by age":
        table = datasets.parkinsons()
        return Shift.split(*_voice(table), table["age"] < 60, table["age"].between(60, 69))
    table = datasets.indoor()
    return Shift.split(table.filter(like="WAP"), table["LATITUDE"], table["FLOOR"] < 2, table["FLOOR"] >= 2)


def _voice(table: pd.DataFrame) -> tuple[pd.DataFrame, pd.Series]:
    return table.iloc[:, -16:], table["total_UPDRS"]


def _simulated(seed: int) -> tuple[pd.DataFrame, pd.Series]:
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(400, 3)), columns=["a", "b", "c"])
    return X, np.sin(2 * X["a"]) + X["b"] + rng.normal(0, 0.2, len(X))
