"""The linear models and RBA against their peers, side by side."""

import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.preprocessing import StandardScaler

import ppl_models as ppl

from ..runner import best_times
from ..shift.settings import paper_setting

FIRST_FIT = "import numpy as np; x = np.random.default_rng(0).normal(size=(200, 5)); y = x[:, 0] ** 2; "


def ratios(quick: bool) -> pd.DataFrame:
    rng, rows = np.random.default_rng(0), 2_000 if quick else 200_000
    X, X_target = rng.normal(size=(rows, 50)), rng.normal(0.1, size=(rows, 50))
    y = X @ rng.normal(size=50) + rng.normal(size=rows)
    results = {f"RBA, {rows:,} × 50 (s)": _against_weighting(X, y, X_target)}
    if not quick:
        indoor = paper_setting("indoor by floor")
        results["RBA, UJIIndoorLoc (s)"] = _against_weighting(
            indoor.X_source, indoor.y_source, indoor.X_target
        )
        results["import and first RBA fit (s)"] = _first_fit()
        results["NUTS, second fit (effective draws / s)"] = _effective_draws(rng)
    table = pd.DataFrame(results).T
    return table.assign(ratio=table["ours"] / table["peer"])


def _against_weighting(X: Any, y: Any, X_target: Any) -> pd.Series:
    def peer() -> None:
        pooled = StandardScaler().fit_transform(np.vstack([X, X_target]))
        classifier = LogisticRegression().fit(pooled, np.arange(len(pooled)) >= len(X))
        LinearRegression().fit(X, y, sample_weight=np.exp(classifier.decision_function(pooled[: len(X)])))

    return best_times({"ours": lambda: ppl.RobustRegressor().fit(X, y, X_target=X_target), "peer": peer})


def _first_fit() -> pd.Series:
    programs = {
        "ours": "import ppl_models as ppl; ppl.RobustRegressor().fit(x, y, X_target=x + 1)",
        "peer": "from sklearn.linear_model import BayesianRidge; BayesianRidge().fit(x, y)",
    }

    def runner(program: str) -> Callable[[], Any]:
        return lambda: subprocess.run([sys.executable, "-c", FIRST_FIT + program], check=True)

    return best_times({name: runner(program) for name, program in programs.items()})


def _effective_draws(rng: np.random.Generator) -> pd.Series:
    """The smallest bulk effective sample size over the wall time of building and sampling."""
    import arviz as az
    import bambi

    covariance = 0.9 ** np.abs(np.subtract.outer(range(20), range(20)))
    X = pd.DataFrame(rng.multivariate_normal(np.zeros(20), covariance, 20_000)).add_prefix("x")
    y = X @ rng.normal(size=20) + rng.normal(size=len(X))

    def peer() -> Any:
        model = bambi.Model("y ~ " + " + ".join(X.columns), X.assign(y=y))
        return model.fit(draws=1000, tune=400, chains=4, inference_method="nutpie", progressbar=False)

    rates = {}
    fits = {
        "ours": lambda: ppl.BayesianLinearRegressor().fit(X, y).to_datatree(pointwise=False),
        "peer": peer,
    }
    for name, fit in fits.items():
        fit()
        start = time.perf_counter()
        tree = fit()
        seconds = time.perf_counter() - start
        rates[name] = min(float(each.min()) for each in az.ess(tree).data_vars.values()) / seconds
    return pd.Series(rates)
