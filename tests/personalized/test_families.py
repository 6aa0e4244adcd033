"""Families, weights, groups and gaps of personalized models, against statsmodels and known truths."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit
from statsmodels.othermod.betareg import BetaModel

import ppl_models as ppl

Regressor, Classifier = ppl.BayesianPersonalizedRegressor, ppl.BayesianPersonalizedClassifier
LOG = sm.families.links.Log()


def table(rows, rng):
    X = pd.DataFrame({"a": rng.normal(3, 2, rows), "b": rng.random(rows) < 0.4, "u": rng.normal(size=rows)})
    return X.astype(float), 0.2 * X["a"] - 0.5 * X["b"] - 0.3


def design(X):
    return X[["a", "b"]].assign(intercept=1.0)


def errors(summary):
    return ((summary["upper"] - summary["lower"]) / 3.29).to_numpy()


def distances(summary, estimates, standard_errors):
    """How far the estimates are from a reference, in its standard errors, and the log ratio of the errors."""
    estimates, standard_errors = np.ravel(estimates), np.ravel(standard_errors)
    return (summary["estimate"] - estimates) / standard_errors, np.log(errors(summary) / standard_errors)


def assert_agree(found):
    """By the median table: in one of thirty, a curve chosen by chance moves a slope by its error."""
    gaps, log_ratios = np.median(found, axis=0)
    assert np.abs(gaps).max() < 0.5  # the weak prior moves an estimate by 0.1 ± 0.1
    assert np.abs(log_ratios).max() < 0.15  # errors that heed the residuals differ by 0.03 ± 0.03


OUTCOMES = {
    "auto": (lambda eta, rng: eta + rng.normal(size=len(eta)), sm.OLS),
    "gaussian": (lambda eta, rng: eta + rng.normal(size=len(eta)), sm.OLS),
    "poisson": (lambda eta, rng: rng.poisson(np.exp(eta)), sm.Poisson),
    "negativebinomial": (
        lambda eta, rng: rng.poisson(np.exp(eta) * rng.gamma(2, 0.5, len(eta))),
        sm.NegativeBinomial,
    ),
    "gamma": (
        lambda eta, rng: rng.gamma(3, np.exp(eta) / 3),
        lambda y, x: sm.GLM(y, x, sm.families.Gamma(LOG)),
    ),
    "beta": (lambda eta, rng: rng.beta(12 * expit(eta), 12 * expit(-eta)), BetaModel),
}


@pytest.mark.statistical
@pytest.mark.parametrize("family", OUTCOMES)
def test_where_nothing_varies_a_family_is_its_glm(family, rng):
    (draw, reference), found = OUTCOMES[family], []
    for _ in range(3):
        X, eta = table(1500, rng)
        y = draw(eta, rng)
        model, glm = Regressor(covariates="u", family=family).fit(X, y), reference(y, design(X)).fit(disp=0)
        found.append(distances(model.summary(), glm.params[:3], glm.bse[:3]))
    assert_agree(found)
    new, eta = table(3000, rng)
    dist, y = model.predict_dist(new), np.asarray(draw(eta, rng))
    # The randomized probability integral transform is uniform, for counts too.
    uniform = dist.cdf(y) - rng.random(3000) * dist.pdf(y) * dist.is_mass(y)
    assert np.mean(np.abs(uniform - 0.5) < 0.45) == pytest.approx(
        0.9, abs=4 * np.sqrt(0.09 / 1500 + 0.09 / 3000)
    )


@pytest.mark.statistical
def test_student_t_noise_gives_the_slopes_of_maximum_likelihood(rng):
    X, eta = table(1500, rng)
    y = eta + rng.standard_t(3, 1500)
    summary = Regressor(covariates="u", family="t").fit(X, y).summary()
    # The information about a location is (ν + 1) / (ν + 3).
    expected = np.sqrt(np.diag(np.linalg.inv(design(X).T @ design(X))) * 6 / 4)
    np.testing.assert_allclose(errors(summary), expected, rtol=0.2)  # ± 3%
    assert np.abs((summary["estimate"] - [0.2, -0.5, -0.3]) / expected).max() < 4


@pytest.mark.statistical
def test_a_hurdle_is_a_gamma_and_a_logistic_regression(rng):
    found = []
    for _ in range(3):
        X, eta = table(2500, rng)
        zero = rng.random(2500) < expit(-eta)
        y = np.where(zero, 0, rng.gamma(3, np.exp(eta) / 3))
        model = Regressor(covariates="u", family="hurdle_gamma").fit(X, y)
        fits = (
            sm.GLM(y[~zero], design(X)[~zero], sm.families.Gamma(LOG)).fit(),
            sm.Logit(zero, design(X)).fit(disp=0),
        )
        found.append(distances(model.summary(), [each.params for each in fits], [each.bse for each in fits]))
    assert_agree(found)
    assert model.summary().index[3] == "a: zero"
    assert model.predict_dist(X).pdf(0).mean() == pytest.approx(zero.mean(), abs=0.01)


@pytest.mark.statistical
@pytest.mark.parametrize("classes", [2, 3])
def test_the_classifier_is_a_multinomial_logit(classes, rng):
    found = []
    for _ in range(3):
        X, eta = table(2500, rng)
        logits = np.column_stack([0 * eta, 2 * eta, -eta])[:, :classes]
        y = np.argmax(logits + rng.gumbel(size=logits.shape), axis=1)
        model, reference = Classifier(covariates="u").fit(X, y), sm.MNLogit(y, design(X)).fit(disp=0)
        found.append(distances(model.summary(), reference.params.T, reference.bse.T))
    assert_agree(found)


@pytest.mark.statistical
def test_an_exposure_multiplies_the_mean(rng):
    found = []
    for _ in range(3):
        X, eta = table(1000, rng)
        X["years"] = rng.uniform(0.2, 9, 1000)
        y = rng.poisson(X["years"] * np.exp(eta))
        model = Regressor(covariates="u", family="poisson", exposure="years").fit(X, y)
        glm = sm.Poisson(y, design(X), exposure=X["years"]).fit(disp=0)
        found.append(distances(model.summary(), glm.params, glm.bse))
    assert_agree(found)
    np.testing.assert_allclose(model.predict(X.assign(years=2 * X["years"])), 2 * model.predict(X), rtol=1e-6)


@pytest.mark.statistical
def test_sampling_weights_give_the_sandwich_whatever_their_scale(rng):
    found = []
    for _ in range(3):
        X, eta = table(1500, rng)
        y, weight = eta + rng.normal(size=1500), rng.lognormal(0, 0.7, 1500)
        reference = sm.WLS(y, design(X), weight).fit(cov_type="HC1")
        summary = Regressor(covariates="u").fit(X, y, sample_weight=weight).summary()
        found.append(distances(summary, reference.params, reference.bse))
    assert_agree(found)
    scaled = Regressor(covariates="u").fit(X, y, sample_weight=1000 * weight).summary()
    pd.testing.assert_frame_equal(summary, scaled, rtol=1e-5)


def subjects(rng):
    """Forty subjects with their own levels and their own slopes."""
    subject = np.arange(400) // 10
    X = pd.DataFrame({"day": np.arange(400) % 10 - 4.5, "age": rng.uniform(20, 60, 40)[subject]})
    y = (1 + 0.5 * rng.normal(size=40))[subject] * X["day"] + 2 * rng.normal(size=40)[subject]
    return X.assign(subject=[f"s{each}" for each in subject]), y + rng.normal(size=400)


@pytest.mark.statistical
@pytest.mark.parametrize("how", ["named", "evident", "a covariate too"])
def test_subjects_widen_the_population_slope(how, rng):
    X, y = subjects(rng)
    slopes = [np.polyfit(X["day"][rows], y[rows], 1)[0] for rows in X.groupby("subject").groups.values()]
    options = {"covariates": ["age", "subject"] if how == "a covariate too" else "age"}
    if how == "evident":
        model = Regressor(**options).fit(X.drop(columns="subject"), y)
    else:
        model = Regressor(**options, groups="subject").fit(X, y)
    # It is 9% ± 7% below the error of the subjects' own slopes. Taking rows as independent would halve it.
    assert errors(model.summary())[0] == pytest.approx(np.std(slopes, ddof=1) / np.sqrt(40), rel=0.35)


@pytest.mark.statistical
def test_a_known_group_is_predicted_closely_and_a_new_one_widely(rng):
    X, eta = table(6000, rng)
    X["clinic"], effects = np.arange(6000) % 1000, 2 * rng.normal(size=2000)
    model = Regressor(covariates="u", groups="clinic").fit(
        X, eta + effects[X["clinic"]] + rng.normal(size=6000)
    )
    assert model.predict_dist(X).std().mean() == pytest.approx(np.sqrt(1 + 1 / 6.25), rel=0.06)  # ± 1.4%
    for new in (X.drop(columns="clinic"), X.assign(clinic=X["clinic"] + 1000)):
        assert model.predict_dist(new).std().mean() == pytest.approx(np.sqrt(5), rel=0.08)  # ± 1.7%


@pytest.mark.statistical
@pytest.mark.parametrize("gaps_in_training", [False, True])
def test_a_missing_predictor_is_averaged_over_given_the_others(gaps_in_training, rng):
    a, own = rng.normal(size=(2, 2000))
    X = pd.DataFrame({"a": a, "b": 0.8 * a + 0.6 * own, "u": rng.normal(size=2000)})
    y = X["a"] + 2 * X["b"] + 0.5 * rng.normal(size=2000)
    model = Regressor(covariates="u").fit(X.mask(rng.random(X.shape) < 0.2 * gaps_in_training), y)
    np.testing.assert_allclose(model.summary()["estimate"][:2], [1, 2], atol=0.15)  # ± 0.03
    dist = model.predict_dist(X.assign(b=np.nan))
    assert np.sqrt(np.mean((dist.mean() - 2.6 * a) ** 2)) < 0.25  # 0.05 ± 0.03
    assert dist.std().mean() == pytest.approx(np.hypot(0.5, 1.2), rel=0.15)


@pytest.mark.statistical
@pytest.mark.filterwarnings("ignore:The outcome")
@pytest.mark.parametrize("kind", ["mostly zeros", "long tail", "rare payouts"])
def test_the_average_prediction_is_the_samples_mean(kind, rng):
    shares = []
    for _ in range(4):
        X, eta = table(600, rng)
        y = np.exp(eta + rng.normal(size=600)) * (rng.random(600) < (0.15 if kind == "mostly zeros" else 1))
        y[:12] = 5000 if kind == "rare payouts" else y[:12]
        dist = Regressor(covariates="u").fit(X, y).predict_dist(X)
        assert dist.ppf(0.001).min() >= 0
        shares.append(dist.mean().mean() / y.mean())
    assert np.mean(shares) == pytest.approx(1, abs=0.05)  # the fit keeps the total, so there is little error


@pytest.mark.statistical
def test_a_code_in_a_predictor_is_a_gap(rng):
    X, eta = table(600, rng)
    coded = X.assign(a=X["a"].mask(X.index % 30 == 0, -999))
    with pytest.warns(UserWarning, match="'a' has -999"):
        model = Regressor(covariates="u").fit(coded, eta + 0.1 * rng.normal(size=600))
    assert model.summary().loc["a", "estimate"] == pytest.approx(0.2, abs=0.01)  # ± 0.002
    np.testing.assert_allclose(model.predict(coded[:1]), model.predict(X[:1].assign(a=np.nan)))


@pytest.mark.parametrize(
    ("options", "change", "cause"),
    [
        ({"family": "poisson"}, {"y": 1.5}, "1.5 in rows 0, but the poisson family needs whole numbers"),
        ({"family": "gamma"}, {"y": 0}, "use 'hurdle_gamma'"),
        ({"family": "beta"}, {}, "shares above 0 and below 1"),
        ({"family": "normal"}, {}, "family must be"),
        ({"exposure": "b"}, {"b": -1}, "exposure 'b' is zero or negative in rows 0"),
        ({"exposure": "b", "family": "t"}, {}, "needs a family with a log link"),
        ({}, {"weight": -1}, "sample_weight is negative in rows 0"),
    ],
)
def test_bad_input_is_named(options, change, cause, rng):
    X = table(30, rng)[0].assign(b=1.0, weight=1.0, y=rng.integers(1, 9, 30).astype(float))
    X.loc[0, list(change)] = list(change.values())
    y, weight = X.pop("y"), X.pop("weight")
    with pytest.raises(ValueError, match=cause):
        Regressor(covariates="u", **options).fit(X, y, sample_weight=weight)


def test_a_class_of_one_row_is_named(rng):
    with pytest.raises(ValueError, match="only one row of the class 'odd'"):
        Classifier().fit(table(31, rng)[0], ["odd", *["yes", "no"] * 15])
