"""Our models against their peers, side by side."""

import argparse
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.preprocessing import StandardScaler
from tqdm import tqdm

import ppl_models as ppl

from ..personalized import bayesian_peers, mgcv
from ..personalized.bayesian_settings import TASKS
from ..personalized.simulations import thresholds
from ..personalized.tables import Task
from ..runner import publish
from ..shift.settings import paper_setting
from .harness import best_of, measure, python

TABLES = "finance counties crime concrete wine sacramento computers colleges high_schools ames exams wages"
TRAINING_ROWS = 2000
RATIO = "ratio = ours / peer"
SETUP = (
    "import numpy as np, pandas as pd; x = np.random.default_rng(0).normal(size=(200, 3)); y = x[:, 0] ** 2; "
)
FIRST_FITS = {
    "RBA against BayesianRidge": (
        "import ppl_models as ppl; ppl.RobustRegressor().fit(x, y, X_target=x + 1)",
        "from sklearn.linear_model import BayesianRidge; BayesianRidge().fit(x, y)",
    ),
    "NUTS against Bambi": (
        "import ppl_models as ppl; ppl.BayesianLinearRegressor(inference='nuts').fit(x, y)",
        "import bambi; bambi.Model('y ~ a + b + c', pd.DataFrame(x, columns=list('abc')).assign(y=y))"
        ".fit(draws=1000, tune=400, chains=4, inference_method='nutpie', progressbar=False)",
    ),
}


def personalized(options: argparse.Namespace) -> None:
    """The Bayesian personalized fit. `bam` has one thread, and its time is R's own for the fit alone."""
    if options.quick:
        return
    case = thresholds(2500, 10, 5)
    simulation = Task(
        case.train.X.assign(y=case.train.y), "y", list(case.train.coefficients), case.covariates
    )
    _fit_times(TASKS["georgia"](), with_bam=False)  # imports and graphs
    found = {name: _fit_times(TASKS[name](), mgcv.available()) for name in tqdm(TABLES.split(), "tables")}
    results = pd.DataFrame(found).T
    results.loc["geometric mean"] = np.exp(np.log(results).mean())
    results.loc["the authors' simulation"] = _fit_times(simulation, mgcv.available(), 2500)
    for unit, peer in results.columns.drop("ours", level=1):
        results[f"ours over the peer's {unit}", peer] = results[unit, "ours"] / results[unit, peer]
    publish(results, "speed-personalized", options.out)


def _fit_times(task: Task, with_bam: bool, rows: int = TRAINING_ROWS) -> pd.Series:
    train = np.sort(np.random.default_rng(0).permutation(len(task.frame))[:rows])
    model = ppl.BayesianPersonalizedRegressor(covariates=task.covariates or None)
    calls: dict[str, Any] = {
        "ours": partial(model.fit, task.X.iloc[train], task.y.iloc[train]),
        "LightGBM": partial(bayesian_peers.lightgbm, task, train, train[:1]),
    }
    seconds = best_of(calls, repeats=1)[["s", "CPU s"]].unstack()
    if with_bam:
        (fit,) = mgcv.run([bayesian_peers.mgcv_job(task, train, train[:1])])
        seconds["s", "bam"] = seconds["CPU s", "bam"] = fit.seconds
    return seconds


def first_fits(options: argparse.Namespace) -> None:
    """A new process's imports and fit. The least of two runs has each side's cache of compiled code warm."""
    if not options.quick:
        found = {
            name: best_of({"ours": python("-c", SETUP + ours), "peer": python("-c", SETUP + peer)}, 2)[
                ["s", "CPU s"]
            ].T
            for name, (ours, peer) in FIRST_FITS.items()
        }
        publish(pd.concat(found).eval(RATIO), "speed-first-fits", options.out)


def linear(options: argparse.Namespace) -> None:
    rng, rows = np.random.default_rng(0), 2_000 if options.quick else 200_000
    X, X_target = rng.normal(size=(rows, 50)), rng.normal(0.1, size=(rows, 50))
    y = X @ rng.normal(size=50) + rng.normal(size=rows)
    found = {f"RBA, {rows:,} × 50 (s)": _against_weighting(X, y, X_target)}
    if not options.quick:
        indoor = paper_setting("indoor by floor")
        found["RBA, UJIIndoorLoc (s)"] = _against_weighting(indoor.X_source, indoor.y_source, indoor.X_target)
        found["NUTS, second fit (effective draws / s)"] = _effective_draws(rng)
    publish(pd.DataFrame(found).T.eval(RATIO), "speed-linear", options.out)


def _against_weighting(X: Any, y: Any, X_target: Any) -> pd.Series:
    def peer() -> None:
        pooled = StandardScaler().fit_transform(np.vstack([X, X_target]))
        classifier = LogisticRegression().fit(pooled, np.arange(len(pooled)) >= len(X))
        LinearRegression().fit(X, y, sample_weight=np.exp(classifier.decision_function(pooled[: len(X)])))

    return best_of({"ours": lambda: ppl.RobustRegressor().fit(X, y, X_target=X_target), "peer": peer})["s"]


def _effective_draws(rng: np.random.Generator) -> pd.Series:
    """The smallest bulk effective sample size over the wall time of a second fit."""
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
        "ours": lambda: ppl.BayesianLinearRegressor(inference="nuts").fit(X, y).to_datatree(pointwise=False),
        "peer": peer,
    }
    for name, fit in fits.items():
        tree, seconds = fit(), measure(fit)["s"]
        rates[name] = min(float(each.min()) for each in az.ess(tree).data_vars.values()) / seconds
    return pd.Series(rates)
