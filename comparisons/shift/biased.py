"""Real tables as populations, from which a row's chance of being labelled depends on its columns.

The last third of each list was not scored until the design was final.
"""

import functools

import numpy as np
import pandas as pd
from scipy import special, stats

from ..datasets import r_table
from .settings import Shift

SOURCE_ROWS, TARGET_ROWS = 500, 2_000

# By name: the R table, the outcome and the predictors.
NUMBERS = {
    "wages": ("AER CPS1988", "wage", "education experience ethnicity smsa region parttime"),
    "diamonds": ("ggplot2 diamonds", "price", "carat cut color clarity depth table"),
    "computers": ("Ecdat Computers", "price", "speed hd ram screen cd multi premium ads trend"),
    "office visits": ("AER NMES1988", "visits", "health chronic adl region age gender school income insurance"),
    "medical costs": ("Ecdat MedExp", "med", "lc lpi physlim ndisease health linc lfam educdec age sex"),
    "food share": ("Ecdat BudgetFood", "wfood", "totexp age size town sex"),
    "test scores": ("AER CollegeDistance", "score", "gender ethnicity fcollege mcollege urban unemp distance education"),
    "houses": ("modeldata ames", "Sale_Price", "Gr_Liv_Area Lot_Area Total_Bsmt_SF Year_Built Garage_Cars Fireplaces Bldg_Type Longitude Latitude"),
    "deliveries": ("modeldata deliveries", "time_to_delivery", "hour day distance item_01 item_02 item_10"),
    "earnings": ("causaldata cps_mixtape", "re78", "age educ black hisp marr re74 re75"),
    "language": ("MASS nlschools", "lang", "IQ GS SES COMB"),
    "children": ("AER GSS7402", "kids", "age education year siblings ethnicity city16 immigrant"),
    "hotel rates": ("modeldata hotel_rates", "avg_price_per_room", "lead_time adults children meal market_segment reserved_room_type arrival_date"),
    "hours worked": ("Ecdat Workinghours", "hours", "income age education child5 child13 nonwhite owned unemp"),
    "yearly pay": ("ISLR Wage", "wage", "year age maritl race education jobclass health health_ins"),
    "household spending": ("Ecdat VietNamH", "lntotal", "sex age educyr farm urban hhsize commune"),
    "light chains": ("survival flchain", "kappa", "age sex sample.yr lambda creatinine mgus"),
    "mathematics": ("Ecdat Star", "tmathssk", "treadssk classk totexpk sex freelunk race"),
}  # fmt: skip
CLASSES = {
    "mortgages": ("AER HMDA", "deny", "pirat hirat lvrat chist mhist phist unemp selfemp insurance afam single"),
    "insured": ("AER HealthInsurance", "insurance", "health age limit gender married selfemp family region education"),
    "churn": ("modeldata mlc_churn", "churn", "total_day_minutes total_eve_minutes total_intl_minutes number_customer_service_calls international_plan voice_mail_plan"),
    "credit": ("modeldata credit_data", "Status", "Seniority Home Time Age Records Job Expenses Income Assets Amount Price"),
    "job length": ("modeldata hpc_data", "class", "protocol compounds input_fields iterations num_pending hour"),
    "health": ("AER NMES1988", "health", "visits hospital chronic adl age gender school income"),
    "smokers": ("AER SmokeBan", "smoker", "ban age education afam hispanic gender"),
    "contracts": ("modeldata wa_churn", "contract", "senior_citizen partner dependents tenure internet_service payment_method monthly_charges"),
    "benefits": ("Ecdat Benefits", "ui", "stateur statemb age tenure joblost sex smsa married yrdispl rr"),
}  # fmt: skip
SET_ASIDE = [*list(NUMBERS)[-6:], *list(CLASSES)[-3:]]


@functools.cache
def population(name: str) -> tuple[pd.DataFrame, pd.Series]:
    source, outcome, predictors = (NUMBERS | CLASSES)[name]
    frame = r_table(*source.split())[[*predictors.split(), outcome]].dropna().reset_index(drop=True)
    if "arrival_date" in frame:
        frame["arrival_date"] = pd.to_datetime(frame["arrival_date"]).dt.dayofyear
    return frame.drop(columns=outcome), frame[outcome]


def biased_sample(name: str, seed: int, source_rows: int = SOURCE_ROWS) -> Shift:
    """The target is a random part of the table. The source is drawn from the rest with unequal chances.

    The log odds of being drawn follow the ranks of three of the five columns that go most with the outcome,
    and on odd seeds also the square of one, so that a logistic model of selection is only half right.
    """
    (X, y), rng = population(name), np.random.default_rng(seed)
    ranks = stats.zscore(stats.rankdata(X.apply(lambda cells: pd.factorize(cells, sort=True)[0]), axis=0))
    strength = np.abs(stats.zscore(stats.rankdata(pd.factorize(y, sort=True)[0])) @ ranks)
    chosen = ranks[:, rng.choice(np.argsort(-strength)[:5], 3, replace=False)]
    score = stats.zscore(chosen @ rng.choice([-1, 1], 3) + seed % 2 * chosen[:, 0] ** 2)
    target, pool = np.split(rng.permutation(len(y)), [min(TARGET_ROWS, len(y) // 3)])
    keys = special.log_expit(1.5 * score[pool] - 1) + rng.gumbel(size=len(pool))
    return Shift.split(X, y, np.sort(pool[np.argsort(-keys)[:source_rows]]), np.sort(target))
