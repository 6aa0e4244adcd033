"""The one way in which the studies measure time and memory."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any

import pandas as pd
import psutil


def measure(call: Callable[[], Any]) -> pd.Series:
    """Wall time, CPU time, and the peak growth in resident memory, of this process and its children."""
    process, done = psutil.Process(), threading.Event()

    def resident() -> int:
        try:
            return sum(each.memory_info().rss for each in [process, *process.children()])
        except psutil.NoSuchProcess:
            return 0

    def watch() -> None:
        begun = time.thread_time()
        while not done.wait(0.05):
            readings.append(resident())
        watching.append(time.thread_time() - begun)

    def cpu() -> float:
        return time.process_time() + os.times().children_user + os.times().children_system

    readings, watcher = [resident()], threading.Thread(target=watch, daemon=True)
    watching: list[float] = []
    watcher.start()
    wall, used = time.perf_counter(), cpu()
    try:
        call()
    finally:
        wall = time.perf_counter() - wall
        done.set()
        watcher.join()
    used = cpu() - used - watching[0]
    return pd.Series({"s": wall, "CPU s": used, "MB": (max(*readings, resident()) - readings[0]) / 1e6})


def best_of(calls: dict[str, Callable[[], Any]], repeats: int = 3) -> pd.DataFrame:
    """Calls × measures: the least of several runs, taking turns so that every call meets the same load."""
    runs = [pd.DataFrame({name: measure(call) for name, call in calls.items()}).T for _ in range(repeats)]
    return pd.concat(runs).groupby(level=0, sort=False).min()


def in_new_process[Result](function: Callable[..., Result], *arguments: Any) -> Result:
    """So that memory freed by one task cannot hide the needs of the next."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def python(*arguments: str, **options: Any) -> Callable[[], Any]:
    """A call that runs a new interpreter. The options are those of `subprocess.run`."""
    return lambda: subprocess.run([sys.executable, *arguments], check=True, capture_output=True, **options)
