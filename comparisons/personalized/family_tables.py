"""Counts, amounts and shares. The last five were not scored until the design was final."""

from ..datasets import r_table
from .tables import Task

# By name: the family, the R table, the outcome, the predictors and the covariates.
TABLES = {
    "office visits": (
        "negativebinomial", "AER NMES1988", "visits", "chronic health insurance school adl", "age gender region"
    ),
    "doctor visits": (
        "negativebinomial", "AER DoctorVisits", "visits", "illness reduced health private", "age gender income"
    ),
    "articles": ("negativebinomial", "pscl bioChemists", "art", "ment kid5 mar", "fem phd"),
    "children": ("poisson", "AER GSS7402", "kids", "education siblings city16 immigrant", "age year ethnicity"),
    "stations": ("negativebinomial", "datasets quakes", "stations", "mag depth", "lat long"),
    "weekly pay": ("gamma", "AER CPS1988", "wage", "education experience", "region smsa parttime"),
    "medical costs": ("hurdle_gamma", "Ecdat MedExp", "med", "lc physlim ndisease health linc", "age sex black"),
    "card spending": ("hurdle_gamma", "AER CreditCard", "expenditure", "income reports active", "age owner"),
    "food share, UK": ("beta", "Ecdat BudgetUK", "wfood", "totexp income", "age children"),
    "food share, Spain": ("beta", "Ecdat BudgetFood", "wfood", "totexp size", "age town sex"),
    "contacts": (
        "negativebinomial", "Ecdat DoctorContacts", "mdu", "lc physlim ndisease health linc", "age sex black"
    ),
    "pharmacy visits": (
        "negativebinomial", "Ecdat VietNamI", "pharvis", "illness illdays insurance lnhhexp", "age sex educ"
    ),
    "yearly pay": ("gamma", "ISLR Wage", "wage", "education jobclass health", "age year race"),
    "hours worked": (
        "hurdle_gamma", "Ecdat Workinghours", "hours", "income education child5 child13", "age nonwhite unemp"
    ),
    "fuel share, UK": ("beta", "Ecdat BudgetUK", "wfuel", "totexp income", "age children"),
}  # fmt: skip
SET_ASIDE = list(TABLES)[-5:]


def family_task(name: str) -> Task:
    family, source, outcome, predictors, covariates = TABLES[name]
    frame = r_table(*source.split()).dropna(subset=[outcome, *predictors.split(), *covariates.split()])
    if family == "beta":
        frame = frame[frame[outcome].between(0, 1, inclusive="neither")]
    return Task(frame, outcome, predictors.split(), covariates.split(), family=family)
