"""Nine shifts that the paper does not use, each a split that a user of the table could meet."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from sklearn.datasets import load_diabetes

from .. import datasets
from .settings import Shift

SOUTH = [
    *("Alabama", "Arkansas", "Florida", "Georgia", "Kentucky", "Louisiana", "Mississippi"),
    *("North Carolina", "Oklahoma", "South Carolina", "Tennessee", "Texas", "Virginia", "West Virginia"),
]
CENSUS = [
    *("total_population", "white_pct", "black_pct", "hispanic_pct", "foreignborn_pct", "female_pct"),
    *("age29andunder_pct", "age65andolder_pct", "median_hh_inc", "clf_unemploy_pct", "lesshs_pct"),
    *("lesscollege_pct", "rural_pct"),
]


def bikes_by_year() -> Shift:
    """Hourly rentals, from 2011 to 2012: skewed, later in time, and above the source's range."""
    table = datasets.bikes()
    return _split(table.drop(columns="yr"), "cnt", table["yr"] == 0)


def income_by_urbanity() -> Shift:
    """Median household income, from rural counties to metropolitan ones, which are larger and richer."""
    table = datasets.counties().dropna(subset=[*CENSUS, "ruralurban_cc"])
    return _split(table[CENSUS], "median_hh_inc", table["ruralurban_cc"] > 3)


def vote_by_region() -> Shift:
    """The Republican share of the 2016 vote, from the South's counties to all others."""
    table = datasets.counties().dropna(subset=CENSUS)
    share = table["trump16"] / table[["trump16", "clinton16", "otherpres16"]].sum(axis=1)
    return _split(table[CENSUS].assign(share=share), "share", table["state"].isin(SOUTH))


def population_by_state() -> Shift:
    """County population, from Ohio's 88 counties to all others: a tiny source and a very skewed outcome."""
    table = datasets.counties().dropna(subset=CENSUS)
    return _split(table[CENSUS], "total_population", table["state"] == "Ohio")


def volatility_by_year() -> Shift:
    """A stock's volatility over the next ten days, from 2019 to 2020 and its crash."""
    returns = np.log(datasets.stock_prices()).diff()
    columns = {f"volatility{days}": returns.rolling(days).std() for days in (5, 10, 40)}
    columns |= {f"return{days}": returns.rolling(days).sum() for days in (5, 40)}
    columns["next"] = returns.rolling(10).std().shift(-10)
    table = pd.DataFrame({name: wide.iloc[::10].stack() for name, wide in columns.items()}).dropna()
    # The last source outcome ends before the target's year begins.
    day = table.index.get_level_values(0)
    table = table[(day < "2019-12-15") | (day.year == 2020)]
    return _split(table, "next", table.index.get_level_values(0).year == 2019)


def receptor_by_grade() -> Shift:
    """ESR1 expression from 520 other genes, from low tumour grades to the highest: more columns than rows."""
    table = datasets.nki()
    first = table.columns.get_loc("esr1")
    return _split(table.iloc[:, first : first + 521], "esr1", table["grade"] < 3)


def degrees_by_latitude() -> Shift:
    """The share of graduates, from Georgia's southern counties to its northern ones, with Atlanta."""
    table = datasets.georgia()
    south = table["Latitude"] < table["Latitude"].median()
    return _split(table.drop(columns=["AreaKey", "ID", "X", "Y"]), "PctBach", south)


def tumour_by_cohort() -> Shift:
    """Tumour size from genes and categories, from METABRIC's first cohort to the others: heavy tails."""
    table = datasets.metabric()
    clinical = ["Age_at_diagnosis", "Lymph_nodes_examined_positive", "ER_status", "HER2_status", "PAM50"]
    rows = table[[*clinical, *table.columns[-8:], "Tumour_size"]].dropna()
    return _split(rows, "Tumour_size", table.loc[rows.index, "Cohort"] == 1)


def diabetes_by_weight() -> Shift:
    """Disease progression, from the lighter half of the patients to the heavier half."""
    table = load_diabetes(as_frame=True, scaled=False).frame
    return _split(table, "target", table["bmi"] < table["bmi"].median())


NATURAL_SHIFTS: dict[str, Callable[[], Shift]] = {
    shift.__name__: shift
    for shift in (
        *(bikes_by_year, income_by_urbanity, vote_by_region, population_by_state, volatility_by_year),
        *(receptor_by_grade, degrees_by_latitude, tumour_by_cohort, diabetes_by_weight),
    )
}


def _split(table: pd.DataFrame, outcome: str, in_source: pd.Series) -> Shift:
    table = table.reset_index(drop=True)
    return Shift.split(table.drop(columns=outcome), table[outcome], in_source, ~in_source)
