"""The poster's table on stand-ins for its three applications, and on the counties and Georgia."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, r2_score, roc_auc_score

from ..runner import package_stamp, publish, run_tasks
from .models import QUICK, build, model_parser
from .tables import QUICK_TASKS, TASKS, Task


def predict_fold(task_name: str, name: str, fold: int, quick: bool) -> pd.DataFrame:
    """For one fold's test rows: the outcome, the mean or probability, and a regressor's further scores."""
    task = (QUICK_TASKS if quick else TASKS)[task_name]()
    train, test = task.splits()[fold]
    model = build(name, task.covariates, task.classification, quick)
    model.fit(task.X.iloc[train], task.y.iloc[train])
    X, y = task.X.iloc[test], task.y.iloc[test]
    if task.classification:
        return pd.DataFrame({"y": y, "prediction": model.predict_proba(X)[:, 1]})
    dist = model.predict_dist(X)
    scores = {"log loss": -dist.logpdf(y.to_numpy()), "coverage": y.between(*dist.interval(0.9))}
    return pd.DataFrame({"y": y, "prediction": dist.mean(), **scores})


def naive_forecasts(task: Task) -> dict[str, pd.DataFrame]:
    """What needs no model: no change in a price, or the training rows' share of each class."""
    if not (task.classification or task.time):
        return {}
    folds = [
        task.y.iloc[test].to_frame("y").assign(prediction=0.0 if task.time else task.y.iloc[train].mean())
        for train, test in task.splits()
    ]
    return {"No change" if task.time else "Majority class": pd.concat(folds)}


def score(task: Task, predictions: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Scores over all test rows. `gap` is the loss less Personalized's, with a paired standard error."""
    rows: dict[str, dict[str, Any]] = {}
    for name, found in predictions.items():
        y, predicted = found["y"], found["prediction"]
        if task.classification:
            # The threshold is one half, never chosen on test labels. AUROC is averaged within folds,
            # where a constant forecast scores exactly one half.
            folds = [found.loc[task.y.index[test]] for _, test in task.splits()]
            rows[name] = {
                "AUROC": np.mean([roc_auc_score(fold["y"], fold["prediction"]) for fold in folds]),
                "accuracy": np.mean((predicted > 0.5) == y),
                "log loss": log_loss(y, predicted),
            }
        else:
            means = found.drop(columns=["y", "prediction"]).mean()
            rows[name] = {"R2": r2_score(y, predicted), "MSE": _losses(task, found).mean(), **means}
        if "Personalized" in predictions:
            gaps = _losses(task, found) - _losses(task, predictions["Personalized"])
            # Stocks move together, so a date, not a row, is the independent unit.
            units = gaps.groupby(task.frame[task.time]).mean() if task.time else gaps
            rows[name] |= {"gap": units.mean(), "gap se": units.sem()}
    return pd.DataFrame.from_dict(rows, orient="index")


def _losses(task: Task, found: pd.DataFrame) -> pd.Series:
    error = (found["y"] - found["prediction"]).abs()
    return -np.log1p(-error) if task.classification else error**2


def main(argv: list[str] | None = None) -> None:
    parser = model_parser(__doc__)
    parser.add_argument("--tasks", nargs="+", choices=list(TASKS), default=list(TASKS))
    options = parser.parse_args(argv)
    quick = options.quick
    for task_name in QUICK_TASKS if quick else options.tasks:
        task = (QUICK_TASKS if quick else TASKS)[task_name]()
        names, count = list(QUICK if quick else options.models), len(task.splits())
        fits = [(task_name, name, fold, quick) for name in names for fold in range(count)]
        folds = run_tasks(predict_fold, fits, options.out, options.jobs, package_stamp())
        predictions = {name: pd.concat(folds[i * count : (i + 1) * count]) for i, name in enumerate(names)}
        publish(score(task, naive_forecasts(task) | predictions), f"personalized_{task_name}", options.out)


if __name__ == "__main__":
    main()
