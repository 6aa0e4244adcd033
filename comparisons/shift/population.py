"""`ppl.estimate` against a doubly robust line, over repeated biased samples of real tables."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.preprocessing import scale

import ppl_models as ppl

from ..runner import package_stamp, publish, run_tasks, study_parser
from .biased import CLASSES, NUMBERS, SET_ASIDE, biased_sample
from .settings import Shift, paper_setting

SAMPLES = {**dict.fromkeys(NUMBERS, 40), **dict.fromkeys(CLASSES, 20)}
QUANTILES = [0.1, 0.5, 0.9]


def doubly_robust_line(shift: Shift, y: np.ndarray) -> tuple[float, float]:
    """The target's mean by least squares alone, and with its residuals under normalized logistic weights."""
    x = scale(pd.get_dummies(pd.concat([shift.X_source, shift.X_target]), drop_first=True).astype(float))
    source, target = x[: len(y)], x[len(y) :]
    selection = LogisticRegression(alpha=1e-3, max_iter=1000).fit(x, np.arange(len(x)) >= len(y))
    line = LinearRegression().fit(source, y)
    mean = line.predict(target).mean()
    return mean, mean + softmax(selection.decision_function(source)) @ (y - line.predict(source))


def errors(table: str, seed: int) -> dict[str, Any]:
    """Of classes, the share of the one that is second commonest in the target."""
    shift = paper_setting(table, seed, 150) if table == "simulated" else biased_sample(table, seed)
    result: dict[str, Any] = {"table": table}
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        if table in CLASSES:
            label = shift.y_target.value_counts().index[1]
            y, truth = (shift.y_source == label).to_numpy(float), (shift.y_target == label).mean()
            ours = ppl.estimate(shift.fit(ppl.ShiftClassifier())).loc[label]
        else:
            y, truth, model = (
                shift.y_source.to_numpy(float),
                shift.y_target.mean(),
                shift.fit(ppl.ShiftRegressor()),
            )
            ours, quantiles = ppl.estimate(model).iloc[0], ppl.estimate(model, statistic=QUANTILES)
            true = np.quantile(shift.y_target, QUANTILES, method="inverted_cdf")
            result["quantiles covered"] = np.mean((quantiles["lower"] <= true) & (true <= quantiles["upper"]))
    line, doubly_robust = doubly_robust_line(shift, y)
    means = {
        "sample mean": y.mean(),
        "line": line,
        "doubly robust line": doubly_robust,
        "estimate": ours["estimate"],
    }
    squares = {name: (mean - truth) ** 2 for name, mean in means.items()}
    return {**result, **squares, "covered": float(ours["lower"] <= truth <= ours["upper"])}


def summarize(results: pd.DataFrame) -> pd.DataFrame:
    """Each RMSE over the doubly robust line's, with geometric means, and the coverage of 90% intervals."""
    means = results.groupby("table", sort=False).mean()
    ratios = means[["sample mean", "line", "estimate"]].div(means["doubly robust line"], axis=0) ** 0.5
    coverage = means.filter(like="covered")
    table, numbers, aside = ratios.join(coverage), ~means.index.isin(CLASSES), means.index.isin(SET_ASIDE)
    parts = {
        "numbers": numbers,
        "numbers, set aside": numbers & aside,
        "classes": ~numbers,
        "classes, set aside": ~numbers & aside,
    }
    for name, rows in parts.items():
        if rows.any():
            table.loc[name] = pd.concat([np.exp(np.log(ratios[rows]).mean()), coverage[rows].mean()])
    return table


def main(argv: list[str] | None = None) -> None:
    args = study_parser(__doc__).parse_args(argv)
    samples = {"simulated": 2} if args.quick else SAMPLES
    tasks = [(table, seed) for table, count in samples.items() for seed in range(count)]
    results = pd.DataFrame(run_tasks(errors, tasks, args.out, args.jobs, package_stamp("evaluation")))
    publish(summarize(results), "population-estimates", args.out)


if __name__ == "__main__":
    main()
