"""RBA with its defaults on the paper's nine settings, at the smallest source sizes."""

import warnings

import pandas as pd

import ppl_models as ppl

from ..runner import package_stamp, publish, run_tasks, study_parser
from .settings import PAPER_SETTINGS, paper_setting, seeds_of


def score(setting: str, seed: int) -> dict[str, float | str]:
    shift = paper_setting(setting, seed)
    models = {
        "BS": ppl.BaselineRegressor(),
        "LS": ppl.LeastSquaresRegressor(plug_in=True),
        "RBA, as published": ppl.RobustRegressor(alpha=0, max_ratio=None),
        "RBA, alpha=0.01": ppl.RobustRegressor(alpha=0.01),
        "RBA, defaults": ppl.RobustRegressor(),
    }
    with warnings.catch_warnings(action="ignore"):  # crime has more columns than rows
        fitted = {name: shift.fit(model) for name, model in models.items()}
    losses = {name: shift.log_loss(model.predict_dist(shift.X_target)) for name, model in fitted.items()}
    return {"setting": setting, **losses}


def main(argv: list[str] | None = None) -> None:
    args = study_parser(__doc__).parse_args(argv)
    settings = ["simulated"] if args.quick else PAPER_SETTINGS
    tasks = [(name, seed) for name in settings for seed in seeds_of(name, 2 if args.quick else 15)]
    scores = pd.DataFrame(run_tasks(score, tasks, args.out, args.jobs, package_stamp()))
    table = scores.groupby("setting", sort=False).mean()
    table.loc["mean"] = table.mean()
    publish(table, "rba-log-loss", args.out)


if __name__ == "__main__":
    main()
