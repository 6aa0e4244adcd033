"""Draws readme.png from the README's own examples. Run `uv run python docs/figures/readme.py`."""

import re
from pathlib import Path

import matplotlib.pyplot as plt

import ppl_models as ppl
from ppl_models.report.style import BAND, SOURCE, TARGET

HERE = Path(__file__).parent


def draw_means(ax, wages, survey, men):
    means = ppl.estimate(wages, by="region")
    regions = means.index.astype(str)
    ax.plot(survey.groupby("region")["wage"].mean(), regions, "o", color=SOURCE, label="biased survey")
    ax.plot(means["estimate"], regions, "o", color=BAND, label="estimate, 90% interval")
    ax.hlines(regions, means["lower"], means["upper"], color=BAND)
    ax.plot(men.groupby("region")["wage"].mean(), regions, "|", color=TARGET, ms=16, mew=2, label="truth")
    ax.set(title="A population's mean from a biased sample", xlabel="mean weekly wage in 1988 ($)")
    ax.set_ylim(3.5, -1.1)
    ax.legend(frameon=False, ncols=3, loc="upper center", handletextpad=0.1, columnspacing=0.8)


def draw_effects(ax, scores, X):
    for (sector, rows), color in zip(X.groupby("sector"), [BAND, SOURCE], strict=True):
        curve = scores.effect_curve("meanses", rows).loc["ses"]
        ax.fill_between(curve.index, curve["lower"], curve["upper"], color=color, alpha=0.2, linewidth=0)
        ax.plot(curve.index, curve["estimate"], color=color, label=f"{sector} schools")
    ax.set(title="Who an effect differs for", xlabel="the school's average status (meanses)")
    ax.set_ylabel("points in mathematics\nfor a unit of family status")
    ax.legend(frameon=False, loc="upper left")


def main(path):
    example = {}
    for block in re.findall(r"```python\n(.*?)```", (HERE.parents[1] / "README.md").read_text("utf-8"), re.S):
        exec(block, example)
    figure, (left, right) = plt.subplots(1, 2, figsize=(10.5, 3.4), layout="constrained")
    draw_means(left, example["wages"], example["survey"], example["men"])
    draw_effects(right, example["scores"], example["X"])
    for ax in (left, right):
        ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=130)


if __name__ == "__main__":
    main(HERE / "readme.png")
