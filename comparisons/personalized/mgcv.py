"""R's mgcv as a peer, through Rscript: varying coefficients as `s(u, by=x)`, with smoothness by REML."""

import hashlib
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

SCRIPT = Path(__file__).with_suffix(".R")
# Its time grows with the cube of the coefficients and the square of the smoothing parameters.
MAX_COEFFICIENTS, MAX_PENALTIES = 900, 80
ROWS_PER_KNOT = 12


@dataclass(frozen=True, eq=False)
class Job:
    """Fits the `rows` that have a `y`, and predicts all. `discrete` means `bam`, and otherwise `gam`."""

    formula: str
    rows: pd.DataFrame
    family: str = "gaussian()"
    discrete: bool = True


@dataclass(frozen=True, eq=False)
class Fit:
    """The linear predictor and its standard error by row, the family's parameter, and `gam`'s tests."""

    eta: np.ndarray
    se: np.ndarray
    theta: float
    seconds: float
    p_values: pd.Series


def available() -> bool:
    check = ["Rscript", "-e", "stopifnot(nzchar(system.file(package = 'mgcv')))"]
    return bool(shutil.which("Rscript")) and not subprocess.run(check, capture_output=True).returncode


def stamp() -> str:
    """For `run_tasks`: it changes with this peer's settings."""
    return "mgcv-" + hashlib.sha256(SCRIPT.read_bytes() + Path(__file__).read_bytes()).hexdigest()[:8]


def run(jobs: list[Job]) -> list[Fit]:
    """All in one R process, which takes a second to start."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        listed = [(job.formula, job.family, int(job.discrete)) for job in jobs]
        pd.DataFrame(listed, columns=["formula", "family", "discrete"]).to_csv(folder / "jobs.csv")
        for i, job in enumerate(jobs, 1):
            job.rows.to_csv(folder / f"{i}-rows.csv", index=False)
        subprocess.run(["Rscript", SCRIPT, folder], check=True)
        fits = []
        for i in range(1, len(jobs) + 1):
            found, tests = pd.read_csv(folder / f"{i}-fit.csv"), pd.read_csv(folder / f"{i}-tests.csv")
            by_row = found["eta"].to_numpy(), found["se"].to_numpy()
            fits.append(Fit(*by_row, found["theta"][0], found["seconds"][0], tests.set_index("term")["p"]))
        return fits


def encode(X: pd.DataFrame, covariates: list[str], train: np.ndarray) -> pd.DataFrame:
    """Predictors x0, x1, … and covariates u0, u1, … for R. With no covariates the predictors serve as both.

    Numbers are standardized, with the median in a gap. A covariate is held within its training range.
    """

    def number(cells: pd.Series) -> pd.Series:
        if pd.api.types.is_datetime64_any_dtype(cells):
            cells = (cells - cells.min()).dt.days
        cells = cells.astype(float)
        cells = cells.fillna(cells.iloc[train].median())
        return (cells - cells.iloc[train].mean()) / cells.iloc[train].std()

    def covariate(cells: pd.Series) -> pd.Series:
        if cells.nunique() <= 2 or not _is_number(cells):
            codes = pd.Series(pd.factorize(cells)[0])
            return number(codes) if codes.nunique() <= 2 else "level " + codes.astype(str)
        cells = number(cells)
        return cells.clip(cells.iloc[train].min(), cells.iloc[train].max())

    X = X.reset_index(drop=True)
    predictors = X.drop(columns=covariates)
    terms = pd.get_dummies(predictors, drop_first=True) if predictors.shape[1] else predictors
    x, u = (
        [cells for _, cells in each.items() if cells.iloc[train].nunique() > 1]
        for each in (terms, X[covariates or X.columns])
    )
    return pd.DataFrame(
        {f"x{j}": number(cells) for j, cells in enumerate(x)}
        | {f"u{k}": covariate(cells) for k, cells in enumerate(u)}
    )


def formula(train: pd.DataFrame, curves: bool = True) -> str:
    """The richest model within the limits, for columns that `encode` named.

    Kinds of term enter whole, in this order: the covariates' own effects, curves in the predictors, slopes
    that vary with each covariate, the effects of pairs of covariates, and slopes that vary with pairs.
    """
    x, u = ([name for name in train if name[0] == letter] for letter in "xu")
    distinct = train.nunique()
    levels = [name for name in u if not _is_number(train[name])]
    smooth = [name for name in u if name not in levels and distinct[name] > 3]
    plain = [name for name in u if name not in levels + smooth]
    bent = [
        name for name in x if distinct[name] > 3 and not any(train[name].equals(train[k]) for k in smooth)
    ]
    pairs = list(combinations(smooth, 2))
    room = min(MAX_COEFFICIENTS, 0.6 * len(train))
    by_level = distinct[levels].sum() * (len(x) + 1)
    spare = room - by_level if by_level < 0.8 * room else room
    knots = int(
        np.clip(min(len(train) / ROWS_PER_KNOT, spare / 1.5) / max(len(smooth) * (len(x) + 1), 1), 5, 20)
    )

    def spline(name: str, most: int, by: str = "NA") -> tuple[str, int]:
        k = min(most, distinct[name])
        return f"s({name}, by={by}, bs='cs', k={k})", k

    def pair(a: str, b: str, by: str = "NA") -> tuple[str, int]:
        k = min(
            distinct[a], distinct[b], int(np.clip(np.sqrt(spare / 2 / len(pairs) / (len(x) + 1)) + 1, 4, 9))
        )
        return f"ti({a}, {b}, by={by}, bs='cs', k={k})", (k - 1) ** 2

    kinds = [
        [(f"s({name}, bs='re')", distinct[name]) for name in levels]
        + [spline(k, max(knots, 10)) for k in smooth],
        [spline(name, 8) for name in bent if curves],
        [(f"s({k}, {j}, bs='re')", 1) for j in x for k in plain]
        + [spline(k, knots, j) for j in x for k in smooth],
        [(f"s({k}, {j}, bs='re')", distinct[k]) for j in x for k in levels],
        [spline(k, 10, j) for j in plain for k in smooth] + [pair(*each) for each in pairs],
        [pair(*each, j) for j in x for each in pairs],
    ]
    terms: list[tuple[str, int]] = []
    for kind in kinds:
        size = len(x + plain) + sum(size for _, size in terms + kind)
        penalties = sum(1 + text.startswith("ti") for text, _ in terms + kind)
        if size <= room and penalties <= MAX_PENALTIES:
            terms += kind
    return " + ".join(["y ~ 1", *x, *plain, *(text for text, _ in terms)]).replace(" by=NA,", "")


def job(
    X: pd.DataFrame, y: pd.Series, covariates: list[str], family: str = "gaussian()", curves: bool = True
) -> Job:
    """For the first rows of X, whose outcomes are y. A missing outcome leaves its row out of the fit."""
    outcome = y.reset_index(drop=True).reindex(range(len(X))).astype(float)
    train = np.flatnonzero(outcome.notna())
    rows = encode(X, covariates, train)
    return Job(formula(rows.iloc[train], curves), rows.assign(y=outcome), family)


def _is_number(cells: pd.Series) -> bool:
    return pd.api.types.is_numeric_dtype(cells) or pd.api.types.is_datetime64_any_dtype(cells)
