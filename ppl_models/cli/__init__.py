"""The `ppl-models` command. The numerical stack is imported only once the arguments are read."""

import argparse
import importlib
import sys
import warnings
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


def main(argv: list[str] | None = None) -> int:
    args = build_parser().parse_args(argv)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning_once()
            module = importlib.import_module(".demo" if args.command == "demo" else ".commands", __name__)
            getattr(module, args.command)(args)
    except (ValueError, OSError, MemoryError) as error:
        say(f"error: {' '.join(str(error).split()) or 'out of memory.'}")
        return 1
    except KeyboardInterrupt:
        say("interrupted.")
        return 130
    return 0


def say(message: str) -> None:
    print(f"ppl-models: {message}", file=sys.stderr, flush=True)


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="ppl-models",
        description="Regression with honest uncertainty, from CSV, Excel, Parquet, Stata, SAS or SPSS files.",
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        default = Path(f"ppl-models-{name}")
        sub.add_argument(
            "--out", type=Path, default=default, metavar="DIR", help=f"for results (default: {default})"
        )
        return sub

    command("demo", "compare models under a shift in the diabetes data, and write a report")

    shift = command("shift", "train on one population and predict another")
    shift.add_argument("source", type=Path, metavar="SOURCE", help="labelled rows")
    shift.add_argument(
        "target", type=Path, metavar="TARGET", help="rows to predict; an outcome here is only scored"
    )
    _add_fitting_options(shift, list(SHIFT_MODELS))

    personalize = command("personalize", "fit coefficients that vary from row to row")
    personalize.add_argument("table", type=Path, metavar="TABLE", help="labelled rows")
    personalize.add_argument(
        "--covariates",
        type=_names,
        required=True,
        metavar="A,B",
        help="columns that the coefficients vary with",
    )
    _add_fitting_options(personalize, list(PERSONALIZED_MODELS))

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
        help="a code for a missing value, as -200, or age=99 for one column; may be repeated",
    )
    group.add_argument("--encoding", help="of the file's text (default for CSV: utf-8)")
    group.add_argument("--decimal", choices=["point", "comma"], help="for numbers like 1,234")
    group.add_argument("--dates", choices=["dmy", "mdy", "ymd"], help="for dates like 01/02/2024")
    group.add_argument("--sheet", help="the sheet of a workbook that has several")


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _probability(text: str) -> float:
    if not 0 < float(text) < 1:
        raise argparse.ArgumentTypeError("must lie between 0 and 1, such as 0.9")
    return float(text)


def _show_warning_once() -> Any:
    """Cross-validation repeats a warning on every split."""
    shown = set()

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        if str(message) not in shown:
            shown.add(str(message))
            say(f"warning: {message}")

    return show
