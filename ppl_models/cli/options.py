"""The commands' arguments."""

import argparse
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

SHIFT_MODELS = {
    "shift": "ShiftRegressor",
    "robust": "RobustRegressor",
    "weighted": "ImportanceWeightedRegressor",
    "bayesian": "BayesianLinearRegressor",
    "least-squares": "LeastSquaresRegressor",
}
PERSONALIZED_MODELS = {
    "bayesian": "BayesianPersonalized",
    "bayesian-lines": "BayesianPersonalized",
    "distance-matching": "Personalized",
    "varying": "VaryingCoefficient",
}
FAMILIES = ["auto", "gaussian", "t", "poisson", "negativebinomial", "gamma", "hurdle_gamma", "beta"]


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="ppl-models",
        description="Regression with honest uncertainty, from CSV, Excel, Parquet, Stata, SAS or SPSS files.",
        suggest_on_error=True,
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        description = f"{summary[0].upper()}{summary[1:]}."
        sub = commands.add_parser(name, help=summary, description=description, suggest_on_error=True)
        default = Path(f"ppl-models-{name}")
        sub.add_argument(
            "--out", type=Path, default=default, metavar="DIR", help=f"for results (default: {default})"
        )
        return sub

    command("demo", "show both jobs on the diabetes data, and write their reports")

    shift = command("shift", "from a biased sample, estimate a population's mean and predict its rows")
    shift.add_argument("source", type=Path, metavar="SOURCE", help="labelled rows")
    shift.add_argument(
        "target", type=Path, metavar="TARGET", help="rows to predict; an outcome here is only scored"
    )
    _add_fitting_options(shift, list(SHIFT_MODELS))
    shift.add_argument("--by", type=_names, default=[], metavar="A,B", help="estimate these subgroups too")
    shift.add_argument(
        "--target-weights", metavar="COL", help="how many people each row of TARGET stands for"
    )
    shift.add_argument("--learn-from-target", action="store_true", help="fit to any outcomes in TARGET too")
    shift.add_argument(
        "--suggest", type=int, metavar="N", help="list the N rows of TARGET most worth labelling"
    )

    personalize = command("personalize", "find who an effect differs for, with coefficients that vary by row")
    personalize.add_argument("table", type=Path, metavar="TABLE", help="labelled rows")
    personalize.add_argument(
        "--covariates",
        type=_names,
        required=True,
        metavar="A,B",
        help="columns that the coefficients vary with",
    )
    _add_fitting_options(personalize, list(PERSONALIZED_MODELS))
    personalize.add_argument(
        "--by", type=_names, default=[], metavar="A,B", help="give the effects by each of these"
    )
    repeated: dict[str, Any] = {"action": "append", "default": []}
    personalize.add_argument(
        "--vary",
        type=_setting(_names, "dose=sex,age"),
        **repeated,
        metavar="COL=A,B",
        help="an interaction specified in advance; may be repeated",
    )
    personalize.add_argument(
        "--periodic",
        type=_setting(float, "hour=24"),
        **repeated,
        metavar="COL=PERIOD",
        help="a covariate that repeats, as hour=24; may be repeated",
    )

    predict = command("predict", "predict new rows with a saved model")
    predict.add_argument("model", type=Path, metavar="MODEL", help="a saved model, such as model.ppl")
    predict.add_argument("table", type=Path, metavar="TABLE", help="rows to predict")

    for sub in (shift, personalize, predict):
        sub.add_argument(
            "--confidence",
            type=_probability,
            default=0.9,
            metavar="P",
            help="of the intervals (default: 0.9)",
        )
        _add_reading_options(sub)
    return parser


def _add_fitting_options(parser: argparse.ArgumentParser, models: list[str]) -> None:
    parser.add_argument("--outcome", required=True, metavar="COL", help="the column to predict")
    parser.add_argument("--model", choices=models, default=models[0], help=f"(default: {models[0]})")
    columns: dict[str, Any] = {"type": _names, "metavar": "A,B"}
    parser.add_argument("--predictors", **columns, help="(default: all other columns but identifiers)")
    parser.add_argument("--drop", **columns, default=[], help="columns to leave out")
    parser.add_argument(
        "--categorical", **columns, default=[], help="columns whose numbers are category codes"
    )
    parser.add_argument("--family", choices=FAMILIES, metavar="NAME", help=f"one of {', '.join(FAMILIES)}")
    parser.add_argument(
        "--bounds", type=_bounds, metavar="LOW,HIGH", help="the outcome's limits, as 0,100 or 0,none; or none"
    )
    parser.add_argument("--exposure", metavar="COL", help="such as years at risk, for counts and amounts")
    parser.add_argument("--weights", metavar="COL", help="sampling weights of the labelled rows")
    parser.add_argument(
        "--groups",
        metavar="COL",
        help="subjects or clusters, or none for independent rows (default: an identifier that repeats)",
    )
    parser.add_argument(
        "--skip-unlabelled", action="store_true", help="fit without rows that lack the outcome"
    )
    parser.add_argument("--keep-rows", action="store_true", help="save the training rows in model.ppl")


def _add_reading_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading tables")
    group.add_argument(
        "--skip-incomplete",
        action="store_true",
        help="leave out rows with missing values, and unrequested columns that are over a tenth empty",
    )
    group.add_argument(
        "--missing",
        action="append",
        default=[],
        metavar="CODE",
        help="a code or label of a missing value, as -200, or age=99 for one column; may be repeated",
    )
    group.add_argument(
        "--as-given", action="store_true", help="infer no missing code or far outcome beyond --missing"
    )
    group.add_argument("--encoding", help="of the file's text (default for CSV: utf-8)")
    group.add_argument("--decimal", choices=["point", "comma"], help="for numbers like 1,234")
    group.add_argument("--dates", choices=["dmy", "mdy", "ymd"], help="for dates like 01/02/2024")
    group.add_argument("--sheet", help="the sheet of a workbook that has several")


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _setting(read: Callable[[str], Any], example: str) -> Callable[[str], tuple[str, Any]]:
    def setting(text: str) -> tuple[str, Any]:
        name, _, value = text.rpartition("=")
        with suppress(ValueError):
            if name.strip() and value.strip():
                return name.strip(), read(value)
        raise argparse.ArgumentTypeError(f"must look like {example}")

    return setting


def _bounds(text: str) -> tuple[float | None, float | None]:
    ends = ["", ""] if text.strip().lower() == "none" else text.lower().split(",")
    try:
        low, high = (None if end.strip() in ("", "none") else float(end) for end in ends)
    except ValueError:
        raise argparse.ArgumentTypeError("must look like 0,100 or 0,none or none") from None
    if low is not None and high is not None and not low < high:
        raise argparse.ArgumentTypeError("must have the lower end first")
    return low, high


def _probability(text: str) -> float:
    if not 0 < float(text) < 1:
        raise argparse.ArgumentTypeError("must lie between 0 and 1, such as 0.9")
    return float(text)
