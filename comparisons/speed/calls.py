"""Seconds and peak megabytes of each call and command, on small, large and wide tables."""

import subprocess
import sys
import tempfile
import threading
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil
from tqdm import tqdm

import ppl_models as ppl

from .. import datasets
from ..shift.settings import Shift, paper_setting

COVARIATES = ["place", "time", "group"]
LARGE = (100, 10_000, 100_000, 1_000_000)
SIZES: dict[str, tuple[int | str, ...]] = {
    "LeastSquaresRegressor": (*LARGE, "UJIIndoorLoc"),
    "BayesianLinearRegressor": (*LARGE, "NKI"),
    "RobustRegressor": (*LARGE, "UJIIndoorLoc"),
    "ShiftRegressor": (*LARGE, "UJIIndoorLoc"),
    "PersonalizedRegressor": (*LARGE[:3], "NKI"),
    "BayesianPersonalizedRegressor": (*LARGE[:3], "NKI"),
}


def calls(quick: bool) -> pd.DataFrame:
    tasks = [("RobustRegressor", 100)] if quick else [(name, size) for name in SIZES for size in SIZES[name]]
    # A process for each task, so that memory freed by one cannot hide the needs of the next.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        tables = [pool.submit(time_calls, *task).result() for task in tqdm(tasks, "calls")]
    return pd.concat(tables, keys=tasks, names=["model", "rows", "unit"])


def time_calls(name: str, size: int | str) -> pd.DataFrame:
    warnings.simplefilter("ignore")
    covariates = ["age", "grade"] if size == "NKI" else COVARIATES
    shift, warm_up = _table(size), _table(60)

    def build(covariates: list[str]) -> Any:
        return getattr(ppl, name)(**{"covariates": covariates} if "Personalized" in name else {})

    model, X, y = build(covariates), shift.X_target, shift.y_target
    first, compared = build(COVARIATES), []
    first_fit = measure(lambda: warm_up.fit(first))
    ppl.diagnose(first).to_html()  # imports are not part of the later timings
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.ppl")
        ppl.save(first, path)
        steps: dict[str, Callable[[], Any]] = {
            "fit": lambda: shift.fit(model),
            "predict": lambda: model.predict_dist(X).interval(0.9),
            **({"coefficients": lambda: model.coefficients(X)} if "Personalized" in name else {}),
            "compare": lambda: compared.append(ppl.compare([model], X, y)),
            "diagnose": lambda: ppl.diagnose(model, X, y),
            "report": lambda: compared[0].to_html(),
            "save": lambda: ppl.save(model, path),
            "load": lambda: ppl.load(path),
        }
        return pd.DataFrame(
            {"first fit, 60 rows": first_fit} | {step: measure(run) for step, run in steps.items()}
        )


def commands(quick: bool) -> pd.DataFrame:
    results = {}
    for rows in () if quick else LARGE:
        with tempfile.TemporaryDirectory() as folder:
            shift = _table(rows)
            shift.X_source.assign(y=shift.y_source).to_csv(Path(folder, "source.csv"), index=False)
            shift.X_target.assign(y=shift.y_target).to_csv(Path(folder, "target.csv"), index=False)
            lines = ["shift source.csv target.csv --outcome y --out s", "predict s/model.ppl target.csv"]
            lines += [f"personalize source.csv --outcome y --covariates {','.join(COVARIATES)}"] * (
                rows < 10**6
            )
            for line in tqdm(lines, f"commands, {rows:,} rows"):
                results[line.split()[0], rows] = _measure_command(line, folder)
    with tempfile.TemporaryDirectory() as folder:
        for line in ["--help"] if quick else ["--help", "demo"]:
            results[line, 0] = _measure_command(line, folder)
    return pd.DataFrame(results).T.rename_axis(["command", "rows"]).sort_index()


def measure(call: Callable[[], Any]) -> pd.Series:
    """Wall time, and the peak growth in resident memory of this process and its children."""
    process, done = psutil.Process(), threading.Event()

    def resident() -> int:
        try:
            return sum(each.memory_info().rss for each in [process, *process.children()])
        except psutil.NoSuchProcess:
            return 0

    def watch() -> None:
        while not done.wait(0.02):
            readings.append(resident())

    readings, watcher = [resident()], threading.Thread(target=watch, daemon=True)
    watcher.start()
    start = time.perf_counter()
    call()
    seconds = time.perf_counter() - start
    done.set()
    watcher.join()
    return pd.Series({"s": seconds, "MB": (max(*readings, resident()) - readings[0]) / 1e6})


def _measure_command(line: str, folder: str) -> pd.Series:
    command = [sys.executable, "-m", "ppl_models", *line.split()]
    return measure(lambda: subprocess.run(command, cwd=folder, check=True, capture_output=True))


def _table(size: int | str) -> Shift:
    if size == "UJIIndoorLoc":
        return paper_setting("indoor by floor")
    if isinstance(size, str):
        table = datasets.nki()
        X, half = (
            table.drop(columns=["eventdeath", "survival", "timerecurrence"]),
            np.arange(len(table)) % 2 == 0,
        )
        return Shift.split(X, table["survival"], half, ~half)
    rng, in_target = np.random.default_rng(0), np.arange(2 * size) >= size
    X = pd.DataFrame(rng.normal(0.2 * in_target[:, None], size=(2 * size, 10))).add_prefix("x")
    X = X.assign(place=rng.random(len(X)), time=rng.random(len(X)), group=rng.choice(list("abcde"), len(X)))
    y = X["x0"] * (1 + (X["place"] > 0.5)) + X["x1"] * np.sin(3 * X["time"]) + X["x2"] * (X["group"] == "a")
    return Shift.split(X, y + rng.normal(0, 0.5, len(X)), ~in_target, in_target)
