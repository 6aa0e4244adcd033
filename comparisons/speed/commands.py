"""The command line, imports included: against an earlier commit on 100 rows, and on large files."""

import argparse
import io
import os
import subprocess
import tarfile
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
from tqdm import tqdm

from ..runner import ROOT, publish
from .harness import best_of, measure, python
from .tables import COVARIATES, table

EARLIER = "84738a9"
LINES = {
    "shift": "shift source.csv target.csv --outcome y --out shift",
    "predict": "predict shift/model.ppl target.csv",
    "personalize": f"personalize source.csv --outcome y --covariates {','.join(COVARIATES)} --out lines",
}


def commands(options: argparse.Namespace) -> None:
    if options.quick:
        return
    archive = subprocess.check_output(["git", "archive", EARLIER, "ppl_models"], cwd=ROOT)
    with tempfile.TemporaryDirectory() as name, tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        tar.extractall(Path(name, "code"), filter="data")
        sides = {"now": ROOT, EARLIER: Path(name, "code")}
        calls = {side: _commands(100, code, Path(name, side)) for side, code in sides.items()}
        found = {line: best_of({side: calls[side][line] for side in sides}, 2) for line in tqdm(LINES)}
    results = pd.concat(found).unstack()
    for unit in ("s", "CPU s"):
        results[unit, "ratio"] = results[unit, "now"] / results[unit, EARLIER]
    publish(results[["s", "CPU s", "MB"]], "speed-commands", options.out)


def large_commands(options: argparse.Namespace) -> None:
    if options.quick:
        return
    found = {}
    for rows in (10_000, 100_000):
        with tempfile.TemporaryDirectory() as name:
            for line, call in tqdm(_commands(rows, ROOT, Path(name, "work")).items(), f"{rows:,} rows"):
                found[line, rows] = measure(call)
    publish(pd.DataFrame(found).T.unstack(), "speed-large-commands", options.out)


def _commands(rows: int, code: Path, folder: Path) -> dict[str, Callable[[], Any]]:
    """Each command as the package in `code` runs it, on files written to `folder`."""
    shift, environment = table(rows), {**os.environ, "PYTHONPATH": str(code)}
    folder.mkdir()
    shift.X_source.assign(y=shift.y_source).to_csv(folder / "source.csv", index=False)
    shift.X_target.assign(y=shift.y_target).to_csv(folder / "target.csv", index=False)
    return {
        name: python("-m", "ppl_models", *line.split(), cwd=folder, env=environment)
        for name, line in LINES.items()
    }
