"""The demo: models trained on leaner diabetes patients, judged on all of them."""

import argparse

import numpy as np
from matplotlib.figure import Figure
from scipy.special import expit
from sklearn.datasets import load_diabetes

import ppl_models as ppl

from ..core.files import staged
from . import say


def demo(args: argparse.Namespace) -> None:
    X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    y, rng = y.rename("disease progression"), np.random.default_rng(0)
    in_target = rng.random(len(X)) < 0.5
    in_source = ~in_target & (rng.random(len(X)) < expit(24 - X["bmi"]))
    X_source, y_source, X_target = X[in_source], y[in_source], X[in_target]
    say(f"training on {len(X_source)} mostly lean patients, to predict {len(X_target)} of every build.")

    plain = {
        "baseline": ppl.BaselineRegressor(),
        "least squares": ppl.LeastSquaresRegressor(),
        "Bayesian linear": ppl.BayesianLinearRegressor(),
    }
    shift_aware = {
        "importance weighted": ppl.ImportanceWeightedRegressor(),
        "robust (RBA)": ppl.RobustRegressor(),
        "ShiftRegressor": ppl.ShiftRegressor(),
    }
    models = {name: model.fit(X_source, y_source) for name, model in plain.items()}
    models |= {name: model.fit(X_source, y_source, X_target=X_target) for name, model in shift_aware.items()}
    comparison = ppl.compare(models, X_target, y[in_target])
    print(comparison)

    figure = Figure(figsize=(12, 7), layout="constrained")
    for ax, (name, model) in zip(
        figure.subplots(2, 3, sharex=True, sharey=True).flat, models.items(), strict=True
    ):
        ppl.plot_bands(model, X_target, y[in_target], column="bmi", ax=ax)
        ax.set_ylim(-100, 600)
        ax.set_title(f"{name}: log loss {comparison.table.loc[name, 'log_loss']:.2f}")
    with staged(args.out) as scratch:
        figure.savefig(scratch / "bands.png", dpi=110)
        comparison.to_html(scratch / "report.html", title="Diabetes progression beyond the training rows")
    say(f"wrote bands.png and report.html in {args.out}.")
