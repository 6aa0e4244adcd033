"""Each finding fires on a case built to have its fault, and stays quiet on a healthy one."""

import pandas as pd
import pytest

import ppl_models as ppl

from ..seeds import generator

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def population(rows, seed, mean=0.0, spread=1.0):
    rng = generator(seed)
    X = pd.DataFrame(rng.normal([mean, 0, 0], [spread, 1, 1], (rows, 3)), columns=["a", "b", "c"])
    return X, X["a"] ** 2 + X["b"] + rng.normal(0, 0.5, rows)


X, y = population(600, 0)
LINE = X["a"] + generator(9).normal(size=600)


def problems(model, *rows, **options):
    diagnosis = ppl.diagnose(model, *rows, **options)
    assert all(
        finding.advice and finding.message in " ".join(repr(diagnosis).split())
        for finding in diagnosis.problems
    )
    return {finding.name for finding in diagnosis.problems}


def sampled(**options):
    return ppl.BayesianLinearRegressor(inference="nuts", **options).fit(X[:80], LINE[:80])


@pytest.mark.statistical
def test_a_healthy_sampler_is_quiet():
    diagnosis = ppl.diagnose(sampled())
    assert diagnosis.ok
    assert set(diagnosis.table.index) == {"r_hat", "ess", "divergences", "pareto_k"}


@pytest.mark.statistical
def test_short_chains():
    assert {"r_hat", "ess"} <= problems(sampled(draws=20))


@pytest.mark.statistical
def test_a_divergence_is_a_problem():
    model = sampled()
    model.posterior_.stats["diverging"][0, 0] = True
    assert "divergences" in problems(model)


@pytest.mark.statistical
def test_one_chain_gets_one_notice():
    assert problems(sampled(chains=1)) == {"r_hat"}


@pytest.mark.statistical
def test_a_stuck_chain_gets_one_notice():
    model = sampled()
    for draws in model.posterior_.draws.values():
        draws[0] = draws[0, 0]
    assert problems(model) == {"r_hat"}


@pytest.mark.statistical
@pytest.mark.parametrize("rows", [80, 3000])
def test_an_influential_row(rows):
    x = population(rows, 1)[0]
    outcome = x["b"] + generator().normal(size=rows)
    x.loc[7, "a"], outcome[7] = 20, 40  # among 80 rows, Pareto k is then 1.8 ± 0.1
    finding = ppl.diagnose(ppl.BayesianLinearRegressor().fit(x, outcome))["pareto_k"]
    assert finding.level == "problem"
    assert "positions 7 " in finding.advice


def test_convergence():
    assert problems(ppl.RobustRegressor(max_iter=1).fit(X, y)) == {"convergence"}
    assert not problems(ppl.RobustRegressor().fit(X, y))


@pytest.mark.statistical
def test_no_shift_is_reported_in_many_columns_of_noise(rng):
    source, target = rng.normal(size=(1000, 132)), rng.normal(size=(200, 132))
    diagnosis = ppl.diagnose(ppl.RobustRegressor().fit(source, rng.normal(size=1000), X_target=target))
    assert {finding.level for finding in diagnosis} == {"ok"}


@pytest.mark.statistical
def test_a_mild_shift_is_located_and_balanced():
    diagnosis = ppl.diagnose(ppl.RobustRegressor().fit(X, y, X_target=population(600, 1, 0.6)[0]))
    balance = diagnosis.overlap.balance
    assert diagnosis.ok
    assert diagnosis["shift"].level == "note"
    assert list(balance.index[balance["shifted"]]) == ["a"]
    assert balance.loc["a", "before"] == pytest.approx(0.6, abs=4 * (2 / 600) ** 0.5)
    assert abs(balance.loc["a", "after"]) < 0.12  # a penalty leaves about 0.04 ± 0.015


@pytest.mark.statistical
def test_a_shift_of_spread_is_found_for_a_model_that_takes_no_target():
    diagnosis = ppl.diagnose(ppl.LeastSquaresRegressor().fit(X, y), X_target=population(600, 1, 0, 3)[0])
    assert "times the spread" in diagnosis["shift"].message
    assert diagnosis["support"].level == "problem"


@pytest.mark.statistical
def test_a_strong_shift_exhausts_the_weights():
    # With the true ratio, a few of the 600 rows hold the weight, where the limit is 30.
    model = ppl.RobustRegressor(density_ratio=lambda rows: 4 * rows["a"] - 8)
    target = population(600, 1, 4)[0]
    assert {"weight_ess", "weight_pareto_k", "support"} <= problems(model.fit(X, y, X_target=target))
    estimated = problems(ppl.RobustRegressor().fit(X, y, X_target=target))
    assert "support" in estimated
    assert estimated & {"weight_ess", "balance"}  # milder weights leave more rows, and a gap


@pytest.mark.statistical
def test_wrong_weights_leave_the_columns_unbalanced():
    model = ppl.RobustRegressor(density_ratio=lambda rows: -0.2 * rows["a"])
    assert problems(model.fit(X, y, X_target=population(600, 1, 0.6)[0])) == {"balance"}


@pytest.mark.statistical
@pytest.mark.parametrize(
    ("change", "fires"),
    [
        (lambda X, y: y, False),
        (lambda X, y: y + 0.6, True),
        (lambda X, y: y + 0.8 * X["c"], True),
        (lambda X, y: y + generator().normal(0, 1.5, len(y)), True),
    ],
    ids=["same", "level", "slope", "noise"],
)
def test_a_change_in_y_given_x_though_the_model_is_wrong(change, fires):
    target, labels = population(400, 1, 0.8)
    model = ppl.RobustRegressor().fit(X, y, X_target=target)
    assert (
        "concept_shift" in problems(model, y_target=change(target, labels)[:120].reindex(range(400)))
    ) == fires


@pytest.mark.statistical
def test_a_large_change_shows_in_few_labels():
    target, labels = population(14, 1)
    assert "concept_shift" in problems(
        ppl.LeastSquaresRegressor().fit(X, y), X_target=target, y_target=labels + 10
    )


@pytest.mark.statistical
def test_a_shift_in_correlation_alone():
    target = population(600, 1)[0].eval("b = 0.95 * a + 0.31 * b")
    assert problems(ppl.RobustRegressor().fit(X, y, X_target=target)) == {"balance"}


@pytest.mark.statistical
def test_new_levels_among_many():
    towns = pd.DataFrame({"town": [f"t{i % 100}" for i in range(600)]})
    model = ppl.LeastSquaresRegressor().fit(towns, y)
    assert not problems(model, X_target=towns[:200])
    assert "support" in problems(
        model, X_target=towns[:200].mask(towns[:200].index.to_frame().to_numpy() < 80, "new")
    )


@pytest.mark.statistical
def test_overconfident_intervals():
    model = ppl.LeastSquaresRegressor().fit(X, y)
    assert not problems(model, *population(300, 1))
    assert problems(model, *population(300, 1, 2)) == {"coverage"}


@pytest.mark.statistical
@pytest.mark.parametrize("varies", [True, False])
def test_personalization(varies):
    outcome = X["a"] * (1 + varies * 2 * (X["b"] > 0)) + generator().normal(0, 0.3, 600)
    model = ppl.PersonalizedRegressor(covariates=["b", "c"], rank=2, gamma=0.1, l1=0, trend=3, freedom=0.3)
    diagnosis = ppl.diagnose(model.fit(X, outcome))
    assert (diagnosis["personalization"].level == "ok") == varies
    if varies:
        assert "matter most are b " in diagnosis["covariates"].message
