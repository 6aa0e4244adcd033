"""Figure 3 of Chen et al. (2016): its seven methods, and RBA with our defaults."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import stats

import ppl_models as ppl
from ppl_models.base.estimator import Regressor

from ..runner import package_stamp, publish, run_tasks, study_parser
from .settings import NATURAL, SOURCE_SIZES, paper_setting, seeds_of

SEEDS, STATES, SIZES = 8, 15, 4
ORACLE = "BAIWLS (oracle: sees target labels)"
COLOURS = {
    "BS": "gray",
    "LS": "tab:brown",
    "IWLS": "tab:olive",
    ORACLE: "tab:pink",
    "BLR": "tab:green",
    "RBA-DE": "tab:purple",
    "RBA-KLD": "tab:cyan",
    "RBA-KLD, our defaults": "tab:blue",
}
TOP = 30  # the figure's largest log loss


def score(setting: str, size: int, seed: int) -> dict[str, float]:
    shift = paper_setting(setting, seed, size)
    with warnings.catch_warnings(action="ignore"):  # crime has more columns than rows
        ratio = ppl.DensityRatio("logistic").fit(shift.X_source, shift.X_target)

        def loss(model: Regressor) -> float:
            return shift.log_loss(model.fit(shift.X_source, shift.y_source).predict_dist(shift.X_target))

        def weighted(flattening: float) -> float:
            return loss(
                ppl.ImportanceWeightedRegressor(flattening=flattening, density_ratio=ratio, plug_in=True)
            )

        def as_published(divergence: str) -> float:
            return loss(
                ppl.RobustRegressor(divergence=divergence, alpha=0, max_ratio=None, density_ratio=ratio)
            )

        return {
            "BS": loss(ppl.BaselineRegressor()),
            "LS": loss(ppl.LeastSquaresRegressor(plug_in=True)),
            "IWLS": weighted(1),
            ORACLE: min(weighted(tenths / 10) for tenths in range(1, 10)),
            "BLR": loss(ppl.BayesianLinearRegressor(plug_in=True)),
            "RBA-DE": as_published("entropy"),
            "RBA-KLD": as_published("kl"),
            "RBA-KLD, our defaults": loss(ppl.RobustRegressor(density_ratio=ratio)),
        }


def draw(means: pd.DataFrame, margins: pd.DataFrame, path: Path) -> None:
    """A panel for each synthetic shift, and one for the natural ones."""
    figure = Figure(figsize=(13, 8), layout="constrained")
    settings = means.index.unique("setting")
    synthetic, natural = settings.difference(NATURAL, sort=False), settings.intersection(NATURAL, sort=False)
    *panels, bars = figure.subplots(2, 3).flat
    for ax, setting in zip(panels, synthetic, strict=False):
        mean, margin = means.loc[setting], margins.loc[setting]
        for i, (method, colour) in enumerate(COLOURS.items()):
            sizes = mean.index + (i - 4) * 0.006 * np.ptp(mean.index)  # apart, so that each interval shows
            ax.errorbar(sizes, mean[method], margin[method], color=colour, elinewidth=0.7, label=method)
        ax.set(title=setting, xlabel="source rows")
        _scale(ax, mean)
    if len(natural):
        mean, margin = means.loc[natural].droplevel("size"), margins.loc[natural].droplevel("size")
        mean.plot.bar(ax=bars, yerr=margin, color=COLOURS, width=0.85, legend=False, rot=0, xlabel="")
        bars.set_title("natural shifts")
        bars.set_xticks(range(len(natural)), natural.str.replace(" by", "\nby"))
        _scale(bars, mean)
        bars.set_ylim(bottom=0)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    figure.supylabel(f"target log loss in nats, with 95% intervals (log scale from 2 to {TOP})")
    figure.savefig(path, dpi=80)


def _scale(ax: Axes, means: pd.DataFrame) -> None:
    ax.set_yscale("symlog", linthresh=2, linscale=2)
    ticks = [-0.5, 0, 0.5, 1, 1.5, 2, 5, 10, TOP]
    ax.set_yticks(ticks, [f"{tick:g}" for tick in ticks])
    ax.set_ylim(means.min(axis=None) - 0.25, min(1.3 * means.max(axis=None), TOP))


def main(argv: list[str] | None = None) -> None:
    args = study_parser(__doc__).parse_args(argv)
    tasks = [
        (name, int(size), seed)
        for name, ends in ({"simulated": (40, 80)} if args.quick else SOURCE_SIZES).items()
        for size in np.linspace(*ends, 2 if args.quick else SIZES)
        for seed in range(2 if args.quick else SEEDS)
    ]
    if not args.quick:  # a natural shift has no size to choose
        tasks += [(name, 0, seed) for name in NATURAL for seed in seeds_of(name, STATES)]
    losses = pd.DataFrame(
        run_tasks(score, tasks, args.out, args.jobs, package_stamp()),
        pd.MultiIndex.from_tuples(tasks, names=["setting", "size", "seed"]),
    )
    groups = losses.groupby(["setting", "size"], sort=False)
    means, margins = groups.mean(), groups.sem() * stats.t.ppf(0.975, groups.count() - 1)
    publish(means, "paper-log-loss", args.out)
    publish(margins, "paper-margins", args.out)
    publish(groups.median(), "paper-medians", args.out)
    draw(means, margins, args.out / "shift-paper.png")


if __name__ == "__main__":
    main()
