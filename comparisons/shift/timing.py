"""ShiftRegressor's time against the exact GP's, and as the rows grow: a fit, then means and deviations."""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from sklearn.datasets import make_friedman1

import ppl_models as ppl

from ..runner import publish, study_parser
from .peers import gaussian_process

ROWS = (5_000, 20_000, 80_000, 320_000)


def ours(x: np.ndarray, y: np.ndarray, x_target: np.ndarray) -> None:
    ppl.ShiftRegressor().fit(x, y, x_target).predict(x_target, return_std=True)


def cpu_seconds(method: Callable[..., object], rows: int) -> float:
    """With ten columns, and as many target rows as source rows."""
    x, y = make_friedman1(rows, noise=1, random_state=0)
    x, y = (x - x.mean(axis=0)) / x.std(axis=0), (y - y.mean()) / y.std()
    x_target = x + np.random.default_rng(0).normal(0.2, 0.3, x.shape)
    start = time.process_time()
    method(x, y, x_target)
    return time.process_time() - start


def main(argv: list[str] | None = None) -> None:
    args = study_parser(__doc__).parse_args(argv)
    sizes = (60, 120) if args.quick else ROWS
    cpu_seconds(ours, 30)  # builds the graphs
    seconds = {
        "ShiftRegressor": {rows: cpu_seconds(ours, rows) for rows in sizes},
        "exact GP": {sizes[0]: cpu_seconds(partial(gaussian_process, rows=sizes[0]), sizes[0])},
    }
    publish(pd.DataFrame(seconds).rename_axis("rows"), "shift-cpu-seconds", args.out)


if __name__ == "__main__":
    main()
