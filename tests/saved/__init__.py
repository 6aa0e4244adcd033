"""Models as earlier releases saved them, each with the answers that it gave then. Never rewrite one."""

from pathlib import Path

import pandas as pd

FOLDER = Path(__file__).parent


def rows():
    return pd.read_csv(FOLDER / "rows.csv")
