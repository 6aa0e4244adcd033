"""The real tasks: outcome, predictors, covariates and splits, all fixed before any model was scored."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold, StratifiedKFold, TimeSeriesSplit

from .. import datasets
from . import simulations

FOLDS = 5
HORIZON = 10  # trading days


@dataclass(frozen=True, eq=False)
class Task:
    """With `time`, the name of a date column, every test row is later than every training row."""

    frame: pd.DataFrame
    outcome: str
    predictors: list[str]
    covariates: list[str]
    classification: bool = False
    time: str | None = None
    family: str = "auto"

    @property
    def X(self) -> pd.DataFrame:
        return self.frame[self.predictors + self.covariates]

    @property
    def y(self) -> pd.Series:
        return self.frame[self.outcome]

    def splits(self, seed: int = 0) -> list[tuple[np.ndarray, np.ndarray]]:
        """The positions of the training and test rows in each of five folds."""
        if self.time is None:
            folds = StratifiedKFold if self.classification else KFold
            return list(folds(FOLDS, shuffle=True, random_state=seed).split(self.X, self.y))
        period, dates = pd.factorize(self.frame[self.time], sort=True)
        return [
            (np.flatnonzero(np.isin(period, train)), np.flatnonzero(np.isin(period, test)))
            for train, test in TimeSeriesSplit(FOLDS, test_size=len(dates) // (2 * FOLDS)).split(dates)
        ]


CENSUS = [
    "black_pct",
    "hispanic_pct",
    "foreignborn_pct",
    "age65andolder_pct",
    "median_hh_inc",
    "clf_unemploy_pct",
    "lesscollege_pct",
]
PLACE = ["state", "rural_pct", "log_population"]


def counties() -> Task:
    """The Democratic share of the two-party vote in 2016, from census columns whose effects vary by place."""
    return Task(_county_votes("clinton16", "trump16"), "democratic_share", CENSUS, PLACE)


def election() -> Task:
    """The poster's election case: the 2012 share with no predictors, so only the intercept varies."""
    frame = _county_votes("obama12", "romney12")
    frame = frame[frame["fips"] != 42069].reset_index(drop=True)  # its 2012 votes look swapped
    return Task(frame, "democratic_share", [], PLACE + CENSUS)


def georgia() -> Task:
    """The textbook model of geographically weighted regression."""
    return Task(datasets.georgia(), "PctBach", ["PctFB", "PctBlack", "PctRural"], ["X", "Y"])


def metabric() -> Task:
    """Death within ten years, from eight genes. Patients followed for less, and alive, are left out."""
    frame = datasets.metabric()
    early = frame["Survival_time"] < 120
    frame = frame.assign(died=early.astype(int))[~early | (frame["Survival_status"] == "DECEASED")]
    genes = ["ESR1", "ERBB2", "PGR", "TP53", "PIK3CA", "GATA3", "FOXA1", "MLPH"]
    clinical = [
        "Age_at_diagnosis",
        "Tumour_size",
        "Tumour_stage",
        "Neoplasm_histologic_grade",
        "Lymph_nodes_examined_positive",
        "ER_status",
        "HER2_status",
        "PAM50",
    ]
    return Task(frame.reset_index(drop=True), "died", genes, clinical, classification=True)


def finance() -> Task:
    """A stock's log return in percent over the next ten trading days. No two such periods overlap."""
    level = 100 * np.log(datasets.stock_prices()).rename_axis(index="date", columns="ticker")
    columns = {f"return_{days}": level.diff(days) for days in (1, 10, 60)}
    columns["volatility"] = level.diff().rolling(20).std()
    columns["next_return"] = -level.diff(-HORIZON)
    frame = pd.DataFrame({name: wide.iloc[::HORIZON].stack() for name, wide in columns.items()})
    frame = frame.dropna().reset_index()
    sectors = datasets.stock_sectors()
    tickers = sectors["ticker"].str.lower().str.replace(r"\W", "", regex=True)
    frame["sector"] = frame["ticker"].map(dict(zip(tickers, sectors["sector"], strict=True)))
    return Task(frame, "next_return", list(columns)[:-1], ["sector", "ticker", "date"], time="date")


def simulated_prices() -> Task:
    rows = simulations.thresholds(100, 2, 1).train
    frame = rows.X.assign(y=rows.y, date=pd.date_range("2020-01-01", periods=20).repeat(5))
    frame["sign"] = np.where(frame["y"] > 0, "rise", "fall")
    return Task(frame, "y", ["x0", "x1"], ["u0", "date"], time="date")


def simulated_classes() -> Task:
    rows = simulations.thresholds(100, 2, 1).train
    return Task(rows.X.assign(y=(rows.y > 0).astype(int)), "y", ["x0", "x1"], ["u0"], classification=True)


def _county_votes(democrat: str, republican: str) -> pd.DataFrame:
    frame = datasets.counties().dropna(subset=CENSUS).reset_index(drop=True)
    return frame.assign(
        democratic_share=frame[democrat] / (frame[democrat] + frame[republican]),
        log_population=np.log(frame["total_population"]),
    )


TASKS: dict[str, Callable[[], Task]] = {
    task.__name__: task for task in (finance, metabric, election, counties, georgia)
}
QUICK_TASKS = {task.__name__: task for task in (simulated_prices, simulated_classes)}
