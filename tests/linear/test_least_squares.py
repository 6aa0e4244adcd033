import re

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import ppl_models as ppl

from ..seeds import generator

NIST = ["Norris", "Pontius", "Filip", "Longley", *(f"Wampler{k}" for k in range(1, 6))]


@pytest.mark.parametrize("name", NIST)
def test_six_digits_of_the_certified_coefficients(name, data_folder):
    path = next(data_folder.rglob(f"{name}.dat"))
    certified = np.array(re.findall(r"^\s*B\d+\s+(\S+)", path.read_text(), re.MULTILINE), dtype=float)
    data = np.loadtxt(path, skiprows=60)
    X = data[:, 1:] if name == "Longley" else data[:, [1]] ** np.arange(1, len(certified))
    model = ppl.LeastSquaresRegressor().fit(X, data[:, 0])
    np.testing.assert_allclose([model.intercept_, *model.coef_], certified, rtol=1e-6)


def test_agrees_with_scikit_learn_over_many_row_blocks(rng):
    X = rng.normal(5, 3, size=(60_000, 4))
    y = X @ [1, -2, 0, 3] + rng.normal(size=len(X))
    ours, theirs = ppl.LeastSquaresRegressor(plug_in=True).fit(X, y), LinearRegression().fit(X, y)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-10)
    assert ours.sigma_ == pytest.approx(np.std(y - theirs.predict(X)))


def test_categories_and_dates_have_coefficients_in_the_users_units(rng):
    days, colour = rng.integers(0, 900, 50), rng.choice(["blue", "green", "red"], 50)
    X = pd.DataFrame({"when": pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"), "colour": colour})
    model = ppl.LeastSquaresRegressor().fit(X, 0.5 * days + 7 * (colour == "red"))
    assert model.design_.names == ["when", "colour[green]", "colour[red]"]
    np.testing.assert_allclose(model.coef_, [0.5, 0, 7], atol=1e-8)


def test_baseline_is_equation_18():
    dist = ppl.BaselineRegressor().fit([[0], [1], [2]], [2, 3, 10]).predict_dist([[50]])
    assert (dist.mean()[0], dist.std()[0]) == pytest.approx((6, 2))


@pytest.mark.statistical
@pytest.mark.filterwarnings("ignore:.*ridge")
@pytest.mark.parametrize(("columns", "repeats"), [(20, 0), (26, 0), (40, 1)])
def test_intervals_stay_honest_as_the_columns_use_up_the_rows(columns, repeats):
    rng, covered = generator(), []
    for _ in range(40):
        X = rng.normal(size=(130, columns))
        y, rows = X[:, 0] + rng.normal(size=130), [*range(30), *range(repeats)]
        low, high = ppl.LeastSquaresRegressor().fit(X[rows], y[rows]).predict_dist(X[30:]).interval(0.9)
        covered.append(np.mean((low < y[30:]) & (y[30:] < high)))
    # With 26 columns, one table's share varies by 0.18.
    assert np.mean(covered) > 0.9 - 4 * 0.18 / np.sqrt(40)


def test_a_column_that_varies_only_by_rounding_has_no_effect(rng):
    X = np.c_[rng.normal(size=30), rng.choice([0.1 + 0.2, 0.3], 30)]
    assert ppl.LeastSquaresRegressor().fit(X, rng.normal(size=30)).coef_[1] == 0
