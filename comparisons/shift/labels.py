"""What a few target labels give: at random, as suggested, and merely appended to the source."""

import warnings

import numpy as np
import pandas as pd
from sklearn.base import clone

import ppl_models as ppl

from ..runner import package_stamp, publish, run_tasks, study_parser
from .benchmark import load, scores

# The relation drifts most in the first two.
SETTINGS = ("vote_by_region", "parkinsons by age", "income_by_urbanity", "airfoil", "diabetes_by_weight")
SEEDS, LABELS = 6, 30


def score_labels(name: str, seed: int) -> pd.DataFrame:
    """Labels come from a random half of the target, and the other half is scored."""
    shift, rng = load(name, seed), np.random.default_rng(seed)
    X, y, target, truth = shift.X_source, shift.y_source, shift.X_target, shift.y_target
    pool, scored = np.array_split(rng.permutation(len(target)), 2)

    def labelled(rows: np.ndarray) -> ppl.ShiftRegressor:
        return clone(plain).fit(X, y, target, y_target=truth.where(np.isin(np.arange(len(truth)), rows)))

    with warnings.catch_warnings(action="ignore"):
        plain, some = shift.fit(ppl.ShiftRegressor()), pool[:LABELS]
        appended = pd.concat([X, target.iloc[some]]), pd.concat([y, truth.iloc[some]])
        models = {
            "no labels": plain,
            f"{LABELS} appended": clone(plain).fit(*appended, target),
            f"{LABELS} at random": labelled(some),
            f"{LABELS // 2} at random": labelled(some[: LABELS // 2]),
            f"{LABELS // 2} suggested": labelled(
                pool[ppl.suggest_labels(plain, target.iloc[pool], LABELS // 2)]
            ),
        }
        dists = {way: model.predict_dist(target.iloc[scored]) for way, model in models.items()}
    return pd.DataFrame(
        {way: scores(dist, truth.to_numpy()[scored], y.std(ddof=0)) for way, dist in dists.items()}
    )


def main(argv: list[str] | None = None) -> None:
    args = study_parser(__doc__).parse_args(argv)
    runs = [("simulated", 0)] if args.quick else [(name, seed) for name in SETTINGS for seed in range(SEEDS)]
    results = run_tasks(score_labels, runs, args.out, args.jobs, package_stamp())
    table = pd.concat(results, keys=[name for name, _ in runs]).groupby(level=[1, 0], sort=False).mean()
    for score in ("log loss", "coverage", "rmse"):
        publish(table.loc[score], f"labels-{score.replace(' ', '-')}", args.out)


if __name__ == "__main__":
    main()
