"""A simulated source and target of any shape, for timing."""

import numpy as np
import pandas as pd
from scipy.special import expit

from ..shift.settings import Shift

COVARIATES = ["place", "time", "group"]


def table(rows: int, columns: int = 10, levels: int = 5, outcome: str = "auto") -> Shift:
    """Three slopes vary, each with one covariate. `outcome` is a family, or "binary" or "classes"."""
    rng, in_target = np.random.default_rng(0), np.arange(2 * rows) >= rows
    X = pd.DataFrame(rng.normal(0.2 * in_target[:, None], size=(2 * rows, columns))).add_prefix("x")
    group = rng.integers(levels, size=len(X))
    X = X.assign(place=rng.random(len(X)), time=rng.random(len(X)), group=np.char.add("g", group.astype(str)))
    signal = X["x0"] * (1 + (X["place"] > 0.5)) + X["x1"] * np.sin(3 * X["time"]) + X["x2"] * (group % 5 == 0)
    y, mean, share = signal + rng.normal(0, 0.5, len(X)), np.exp(signal / 3), expit(signal / 3)
    amount = rng.gamma(2, mean / 2)
    others = {
        "poisson": rng.poisson(mean),
        "negativebinomial": rng.poisson(amount),
        "gamma": amount,
        "hurdle_gamma": amount * (rng.random(len(X)) < share),
        "beta": rng.beta(20 * share, 20 * (1 - share)),
        "binary": (y > 0).astype(int),
        "classes": np.digitize(y, [-1, 1]),
    }
    return Shift.split(X, pd.Series(others.get(outcome, y)), ~in_target, in_target)
