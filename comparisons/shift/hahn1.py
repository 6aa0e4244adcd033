"""Figure 2 of Chen et al. (2016): copper's thermal expansion, from a biased source."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import ppl_models as ppl

from .. import datasets
from ..runner import publish, study_parser
from .settings import Shift

SEEDS = 20


def biased_source(table: pd.DataFrame, seed: int) -> Shift:
    """As in the figure: 118 random target rows, and of the rest 90 from the hot, straight part."""
    rng = np.random.default_rng(seed)
    pool, target = np.array_split(rng.permutation(len(table)), 2)
    warmth = table["temperature"].to_numpy()[pool] + rng.normal(0, 10, len(pool))
    return Shift.split(table[["temperature"]], table["expansion"], pool[np.argsort(-warmth)[:90]], target)


def fit_models(shift: Shift) -> dict[str, Any]:
    models = {
        "LS": ppl.LeastSquaresRegressor(plug_in=True),
        "IWLS": ppl.ImportanceWeightedRegressor(density_ratio=ppl.DensityRatio("logistic"), plug_in=True),
        "RBA, defaults": ppl.RobustRegressor(),
        "RBA, kernel ratio": ppl.RobustRegressor(density_ratio=ppl.DensityRatio("kde")),
        "RBA, as published": ppl.RobustRegressor(alpha=0, max_ratio=None),
        "ShiftRegressor": ppl.ShiftRegressor(),
    }
    return {name: shift.fit(model) for name, model in models.items()}


def draw(shift: Shift, path: Path) -> None:
    figure, models = Figure(figsize=(12, 6.4), layout="constrained"), fit_models(shift)
    for ax, name in zip(figure.subplots(2, 3, sharex=True, sharey=True).flat, models, strict=True):
        ppl.plot_bands(models[name], shift.X_target, shift.y_target, confidence=0.95, ax=ax)
        ax.set_title(name)
        if name.startswith("RBA"):
            lower, upper = shift.fit(ppl.BaselineRegressor()).predict_dist(shift.X_target[:1]).interval(0.95)
            ax.hlines([*lower, *upper], *ax.dataLim.intervalx, "gray", "dotted", label="base")
        ax.legend(frameon=False, fontsize="small", loc="lower right")
        ax.set_ylim(-3, 27)
    figure.savefig(path, dpi=90)


def main(argv: list[str] | None = None) -> None:
    args = study_parser(__doc__).parse_args(argv)
    curve = pd.DataFrame({"temperature": np.geomspace(15, 850, 236)}).eval("expansion = log(temperature)")
    table = curve if args.quick else datasets.hahn1()
    shifts = [biased_source(table, seed) for seed in range(2 if args.quick else SEEDS)]
    losses = pd.DataFrame(
        {
            name: shift.log_loss(model.predict_dist(shift.X_target))
            for name, model in fit_models(shift).items()
        }
        for shift in shifts
    )
    publish(losses.agg(["mean", "sem"]).T, "hahn1-log-loss", args.out)
    draw(shifts[0], args.out / "hahn1.png")


if __name__ == "__main__":
    main()
