"""What every study shares: its options, and tasks that run in parallel and resume after an interruption."""

import argparse
import hashlib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import joblib
import pandas as pd
from tqdm import tqdm

from .sources import FOLDER_VARIABLE

ROOT = Path(__file__).parents[1]
MODEL_FOLDERS = ("data", "families", "terms", "inference", "base", "linear", "shift", "personalized")


def study_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, epilog=f"Data is downloaded, or read from the folder in {FOLDER_VARIABLE}."
    )
    parser.add_argument("--out", type=Path, default=ROOT / "comparisons/output", help="folder for results")
    parser.add_argument("--quick", action="store_true", help="a small run on simulated data, with no peers")
    parser.add_argument("--jobs", type=int, default=1, help="worker processes")
    return parser


def run_parts(
    description: str | None,
    parts: Sequence[Callable[[argparse.Namespace], None]],
    arguments: list[str] | None,
) -> None:
    """Run the parts of a study that the command line names, or all."""
    parser, named = study_parser(description), {part.__name__: part for part in parts}
    parser.add_argument("parts", nargs="*", choices=list(named), help="(default: all)")
    parser.add_argument("--development", action="store_true", help="leave out the tables that are set aside")
    options = parser.parse_args(arguments)
    for name in options.parts or named:
        named[name](options)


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


def package_stamp(*more_folders: str) -> str:
    """Changes whenever the models' code does, so that a study never reports stale results."""
    folders = [ROOT / "ppl_models" / name for name in (*MODEL_FOLDERS, *more_folders)]
    files = sorted(path for folder in folders for path in folder.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()[:12]


def publish(table: pd.DataFrame, name: str, out: Path) -> None:
    """Print a table of results, and keep it unrounded as a CSV file."""
    out.mkdir(parents=True, exist_ok=True)
    table.to_csv(out / f"{name}.csv")
    print(f"\n{name}\n{table.to_string(float_format=lambda value: f'{value:.4g}')}")
