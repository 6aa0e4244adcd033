"""ShiftRegressor where the target lies largely outside the source: R's tables, and simulated pure shifts."""

# ruff: noqa: E501
import warnings

import numpy as np
import pandas as pd

import ppl_models as ppl

from ..datasets import r_table
from ..runner import package_stamp, publish, run_tasks, study_parser
from .benchmark import scores
from .settings import Shift

SEEDS = 10
MAX_ROWS = 1_000  # of the source, and of the target

# By name: the R table, the outcome, the predictors, and the source's rows. The target is the rest.
HARD_SHIFTS = {
    "heavy cars": ("ISLR Auto", "mpg", "cylinders displacement horsepower weight acceleration year", "weight < 2800"),
    "large diamonds": ("ggplot2 diamonds", "price", "carat cut color clarity depth table", "carat < 0.9"),
    "later computers": ("Ecdat Computers", "price", "speed hd ram screen cd multi premium ads trend", "trend < 16"),
    "older workers": ("AER CPS1988", "wage", "education experience ethnicity smsa region parttime", "experience < 15"),
    "large houses": ("AER HousePrices", "price", "lotsize bedrooms bathrooms stories driveway aircon garage prefer", "lotsize < 4600"),
    "deep quakes": ("datasets quakes", "stations", "lat long depth mag", "depth < 250"),
    "poor districts": ("AER CASchools", "read", "students calworks lunch expenditure income english", "lunch < 40"),
    "large penguins": ("palmerpenguins penguins", "body_mass_g", "bill_length_mm bill_depth_mm flipper_length_mm sex", "flipper_length_mm < 200"),
    "private colleges": ("ISLR College", "Expend", "Apps Top10perc Outstate Books PhD Terminal", "Private == 'No'"),
    "far deliveries": ("modeldata deliveries", "time_to_delivery", "hour day distance item_01 item_02", "distance < 3.3"),
    "new houses": ("modeldata ames", "Sale_Price", "Gr_Liv_Area Lot_Area Total_Bsmt_SF Year_Built Garage_Cars Fireplaces", "Year_Built < 1975"),
    "hot days": ("lattice environmental", "ozone", "radiation temperature wind", "temperature < 80"),
    "older patients": ("survival flchain", "kappa", "age sex lambda creatinine", "age < 63"),
    "rich households": ("Ecdat BudgetFood", "wfood", "totexp age size town sex", "totexp < 730000"),
    "later cigarettes": ("Ecdat Cigar", "sales", "year price pop cpi ndi pimin", "year < 80"),
    "large states": ("Ecdat Produc", "gsp", "year pcap pc emp unemp", "emp < 1200"),
    "large crabs": ("MASS crabs", "BD", "sp sex FL RW CL CW", "CL < 32"),
    "senior players": ("ISLR Hitters", "Salary", "AtBat Hits HmRun Walks Years CHits CRuns PutOuts", "Years < 7"),
    "large homes": ("modeldata Sacramento", "price", "beds baths sqft latitude longitude", "sqft < 1500"),
    "rich states": ("AER Fatalities", "fatal", "pop spirits unemp income beertax youngdrivers miles", "income < 13800"),
}  # fmt: skip
SET_ASIDE = list(HARD_SHIFTS)[-10:]  # their scores guided no choice
MEANS = {"mean 0": 0, "mean 2": 2, "mean 3": 3}  # of the first column in the target
PURE_SHIFTS = (*MEANS, "wider range")


def hard_shift(name: str) -> Shift:
    source, outcome, predictors, condition = HARD_SHIFTS[name]
    frame = r_table(*source.split()).dropna(subset=[outcome, *predictors.split()])
    frame = frame.sample(frac=1, random_state=0).reset_index(drop=True)
    in_source = frame.eval(condition).to_numpy(bool)
    rows = np.flatnonzero(in_source)[:MAX_ROWS], np.flatnonzero(~in_source)[:MAX_ROWS]
    return Shift.split(frame[predictors.split()], frame[outcome], *rows)


def score_hard(name: str) -> dict[str, float]:
    shift = hard_shift(name)
    with warnings.catch_warnings(action="ignore"):
        dist = shift.fit(ppl.ShiftRegressor()).predict_dist(shift.X_target)
    y, unit = shift.y_target.to_numpy(), shift.y_source.std(ddof=0)
    return scores(dist, y, unit) | {"bias": abs(dist.mean().mean() - y.mean()) / unit}


def score_pure(design: str, seed: int) -> pd.DataFrame:
    """The relation is the same in the target. A row is inside up to the source's 95th percentile."""
    rng = np.random.default_rng(seed)
    if design == "wider range":
        x, target = rng.uniform(-2, 2, (400, 3)), rng.uniform(-2, [10, 2, 2], (1000, 3))
    else:
        x, target = rng.normal(size=(400, 3)), rng.normal([MEANS[design], 0, 0], size=(1000, 3))
    y, truth = (np.sin(each[:, 0]) + each[:, 1] + rng.normal(0, 0.4, len(each)) for each in (x, target))
    if seed % 2:
        y, truth = np.exp(y / 2), np.exp(truth / 2)
    with warnings.catch_warnings(action="ignore"):
        lower, upper = ppl.ShiftRegressor().fit(x, y, target).predict_dist(target).interval(0.9)
    place = np.where(target[:, 0] < np.quantile(x[:, 0], 0.95), "inside", "outside")
    return pd.DataFrame({"design": design, "place": place, "covered": (lower <= truth) & (truth <= upper)})


def main(argv: list[str] | None = None) -> None:
    args = study_parser(__doc__).parse_args(argv)
    runs = [(design, seed) for design in PURE_SHIFTS for seed in range(1 if args.quick else SEEDS)]
    rows = pd.concat(run_tasks(score_pure, runs, args.out, args.jobs, package_stamp()))
    publish(
        rows.pivot_table("covered", "design", "place", ["mean", "size"], sort=False), "pure-shifts", args.out
    )
    if not args.quick:
        results = run_tasks(
            score_hard, [(name,) for name in HARD_SHIFTS], args.out, args.jobs, package_stamp()
        )
        table = pd.DataFrame(results, list(HARD_SHIFTS))
        means = {
            "mean, development": table.drop(SET_ASIDE).mean(),
            "mean, set aside": table.loc[SET_ASIDE].mean(),
        }
        publish(pd.concat([table, pd.DataFrame(means).T]), "hard-shifts", args.out)


if __name__ == "__main__":
    main()
