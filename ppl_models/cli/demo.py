"""The demo: both jobs on the diabetes patients of Efron et al. (2004)."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.special import expit
from sklearn.datasets import load_diabetes

import ppl_models as ppl

from ..core.files import staged
from .answers import shown
from .messages import say


def demo(args: argparse.Namespace) -> None:
    X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    X, y = X.astype({"sex": int}).astype({"sex": "category"}), y.rename("disease progression")
    with staged(args.out) as scratch:
        _population_mean(X, y, scratch)
        _who_differs(X, y, scratch)
    say(f"wrote bands.png, report.html and effects.html in {args.out}.")


def _population_mean(X: pd.DataFrame, y: pd.Series, folder: Path) -> None:
    rng = np.random.default_rng(0)
    in_target = rng.random(len(X)) < 0.5
    in_source = ~in_target & (rng.random(len(X)) < expit((26 - X["bmi"]) / 2))
    X_source, y_source, X_target, y_target = X[in_source], y[in_source], X[in_target], y[in_target]
    print("1. A population's mean from a biased sample")
    print(f"From {len(X_source)} mostly lean patients to {len(X_target)} of every build:")
    models = {
        "ShiftRegressor": ppl.ShiftRegressor().fit(X_source, y_source, X_target=X_target),
        "robust (RBA)": ppl.RobustRegressor().fit(X_source, y_source, X_target=X_target),
        "least squares": ppl.LeastSquaresRegressor().fit(X_source, y_source),
    }
    means = {"source mean": y_source.mean(), "true mean": y_target.mean()}
    print(shown(ppl.estimate(models["ShiftRegressor"], X_target).assign(**means)), end="\n\n")
    comparison = ppl.compare(models, X_target, y_target)
    print(comparison, end="\n\n")

    figure = Figure(figsize=(12, 4), layout="constrained")
    for ax, (name, model) in zip(
        figure.subplots(1, 3, sharex=True, sharey=True), models.items(), strict=True
    ):
        ppl.plot_bands(model, X_target, y_target, column="bmi", ax=ax)
        ax.set_title(f"{name}: log loss {comparison.table.loc[name, 'log_loss']:.2f}")
    figure.savefig(folder / "bands.png", dpi=110)
    comparison.to_html(folder / "report.html", title="Diabetes progression from a biased sample")


def _who_differs(X: pd.DataFrame, y: pd.Series, folder: Path) -> None:
    print("2. Who an effect differs for")
    print(f"In all {len(X)} patients, whether any effect differs by sex:")
    columns = {"age": "age", "bmi": "bmi", "bp": "pressure", "s5": "triglycerides", "sex": "sex"}
    model = ppl.BayesianPersonalizedRegressor(covariates=["sex"]).fit(
        X[list(columns)].rename(columns=columns), y
    )
    print(shown(model.summary()), end="\n\n")
    print(shown(model.effects(by="sex").drop("intercept", level="term")))
    ppl.diagnose(model).to_html(folder / "effects.html", title="Whose diabetes progresses, and with what")
