"""What every study shares: its options, and tasks that run in parallel and resume after an interruption."""

import argparse
import hashlib
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import joblib
import pandas as pd
from tqdm import tqdm

from .sources import FOLDER_VARIABLE

ROOT = Path(__file__).parents[1]
MODEL_FOLDERS = ("data", "families", "learners", "base", "linear", "shift", "personalized")


def study_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, epilog=f"Data is downloaded, or read from the folder in {FOLDER_VARIABLE}."
    )
    parser.add_argument("--out", type=Path, default=ROOT / "comparisons/output", help="folder for results")
    parser.add_argument("--quick", action="store_true", help="a small run on simulated data, with no peers")
    parser.add_argument("--jobs", type=int, default=1, help="worker processes")
    return parser


def run_tasks(
    task: Callable[..., Any], arguments: Iterable[tuple[Any, ...]], out: Path, jobs: int = 1, stamp: str = ""
) -> list[Any]:
    """`task(*each)` for each tuple of arguments, through joblib's active backend.

    Finished tasks are kept under `out` and reused while the task's code and `stamp` stay the same.
    Pass `stamp=package_stamp()` for tasks that fit our models.
    """
    memory = joblib.Memory(out / "cache" / stamp, verbose=0)
    cached, arguments = memory.cache(task), list(arguments)
    results = joblib.Parallel(jobs, return_as="generator")(
        joblib.delayed(cached)(*each) for each in arguments
    )
    return list(tqdm(results, desc=task.__name__, total=len(arguments), mininterval=2))


def package_stamp() -> str:
    """Changes whenever the models' code does, so that a study never reports stale results."""
    folders = [ROOT / "ppl_models" / name for name in MODEL_FOLDERS]
    files = sorted(path for folder in folders for path in folder.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()[:12]


def best_times(calls: dict[str, Callable[[], Any]], repeats: int = 3) -> pd.Series:
    """The shortest of several runs in seconds, taking turns so that every call meets the same load."""
    seconds: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(repeats):
        for name, call in calls.items():
            start = time.perf_counter()
            call()
            seconds[name].append(time.perf_counter() - start)
    return pd.DataFrame(seconds).min()


def peak_bytes() -> int:
    """The most resident memory that this process has held."""
    import resource  # absent on Windows, where the other studies still run

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def publish(table: pd.DataFrame, name: str, out: Path) -> None:
    """Print a table of results, and keep it unrounded as a CSV file."""
    out.mkdir(parents=True, exist_ok=True)
    table.to_csv(out / f"{name}.csv")
    print(f"\n{name}\n{table.to_string(float_format=lambda value: f'{value:.4g}')}")
