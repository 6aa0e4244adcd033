"""The test of readings on planted truths. Each rate is over many tables, so that no seed decides it."""

import numpy as np
import pytest
from scipy import special, stats

from ppl_models.data.readings import evidence
from ppl_models.data.readings.codes import find_codes, values_apart
from ppl_models.data.readings.copies import originals
from ppl_models.data.readings.far import far_part
from ppl_models.data.readings.subjects import find_subjects
from ppl_models.data.readings.support import find_support
from ppl_models.data.tables import read_table

pytestmark = pytest.mark.statistical
OPEN = (-np.inf, np.inf)


def mostly(trial):
    """In 15 of 20 tables. At a rate of 97%, that fails once in 50,000 times."""
    return sum(bool(trial()) for _ in range(20)) >= 15


def test_the_evidence_is_a_ratio_of_marginal_likelihoods(rng):
    x, group = rng.normal(size=(40, 2)), np.arange(40) // 4
    fit = evidence.PlainFit.of(read_table(x), x[:, 0] ** 2 + rng.normal(size=10)[group] + rng.normal(size=40))
    contrasts = np.linalg.svd(np.ones((1, 40)))[2][1:]

    def marginal(variances, ratios):
        """Flat priors on the level and the log of the noise leave a t with no degrees of freedom."""
        shared = group[:, None] == group
        shapes = [np.eye(40) + v * fit.x @ fit.x.T + r * shared for v in variances for r in ratios]
        laws = [stats.multivariate_t(shape=contrasts @ each @ contrasts.T, df=1e-9) for each in shapes]
        return special.logsumexp([law.logpdf(contrasts @ fit.y) for law in laws]) - np.log(len(laws))

    priors = evidence.PRIOR_VARIANCES[:15]  # the others are too wide for SciPy, and add nothing
    plain = marginal(priors, [0])
    assert fit.evidence == pytest.approx(plain + np.log(15 / 21) - marginal([0], [0]), abs=1e-4)
    assert fit.evidence_of_groups(group) == pytest.approx(
        marginal(priors, evidence.GROUP_RATIOS) - plain, abs=1e-4
    )


@pytest.mark.parametrize(
    ("levels", "codes"),
    [
        ([1, 2, 3, 4], [99]),
        ([1, 2, 3, 4], [63.5]),
        ([0, 25, 50, 100], [999]),
        ([1, 2, 3, 4, 5], [97, 98]),
        ([1, 2, 3, 4, 5], [99, 9999]),
        ([1, 2, 3, 4, 5], [-999, 999]),
        ([40, 45, 50, 55], [-2]),
        ([1, 2, 3, 4], [2**31 - 1]),
        (range(20, 70), [0.5e3]),
    ],
)
@pytest.mark.parametrize("is_real", [False, True], ids=["code", "number"])
def test_the_outcomes_tell_a_code_from_a_number_however_it_is_written(rng, levels, codes, is_real):
    def trial():
        true, coded = rng.choice(levels, 400) * 1.0, np.arange(400) < 80
        given = np.where(coded, rng.choice(codes, 400), true)
        y = (given if is_real else true) / np.std(levels) + rng.normal(0, 0.5, 400)
        return find_codes(read_table(given[:, None]), [y]) == ({} if is_real else {0: codes})

    assert mostly(trial)


@pytest.mark.parametrize(
    "doses",
    [
        [0, 0.1, 1, 10, 100, 1000],
        [1, 2, 3, 4, 5, 6, 7, 8, 24],
        [0, 1, 2, 3, 7, 12],
        [1, 10, 20, 100, 500, 1000, 5000, 10000],
        [0, 1, 2, 5, 500],
    ],
)
@pytest.mark.parametrize("half", [1, 100, np.inf], ids=["levels off", "rises late", "idle"])
def test_the_top_of_a_design_is_no_code(rng, doses, half):
    x = np.repeat(doses, 10) * 1.0
    table = read_table(x[:, None])
    assert mostly(lambda: not find_codes(table, [x / (half + x) + rng.normal(0, 0.1, len(x))]))


def test_one_far_code_is_enough_where_the_column_matters(rng):
    def trial():
        x = rng.normal(size=300)
        return find_codes(read_table(np.r_[-99999, x[1:]][:, None]), [x + rng.normal(size=300)])

    assert mostly(trial)


@pytest.mark.parametrize("unit", [1, 0.1, 1 / 3, 1e9])
def test_even_steps_and_long_runs_propose_nothing(rng, unit):
    for values in (np.arange(3), np.arange(5), rng.uniform(size=5000)):
        assert not values_apart(values * unit + 7)


@pytest.mark.parametrize("cause", ["none", "line", "level", "chance", "trend", "size", "long tail"])
def test_only_far_outcomes_without_a_cause_stand_apart(rng, cause):
    def trial():
        X, y = np.c_[rng.normal(size=(1500, 2)), rng.integers(2, size=1500)], rng.normal(size=1500)
        chance = {"chance": 0.01 + 0.07 * X[:, 2], "trend": special.expit(X[:, 1] - 3.5), "size": 0.03}
        rows = rng.random(1500) < chance[cause] if cause in chance else np.arange(1500) < 6
        X[:, 1] = rows if cause == "level" else X[:, 1]
        X[rows, 0] = 1000 if cause == "line" else X[rows, 0]
        size = {"line": 0, "size": 900 + 100 * X[:, 1]}.get(cause, 900)
        y = np.exp(2 * y) if cause == "long tail" else y + X[:, 0] + size * rows
        return np.array_equal(far_part(read_table(X), y), rows & (cause == "none"))

    assert mostly(trial)


SUPPORTS = {
    "wages": (lambda x, e: np.exp(2 + 0.3 * x + 0.45 * e), (0, np.inf)),
    "debts": (lambda x, e: -np.exp(2 + 0.3 * x + 0.45 * e), (-np.inf, 0)),
    "counts": (lambda x, e: stats.poisson.ppf(special.ndtr(e), np.exp(0.5 + 0.3 * x)), (0, np.inf)),
    "scores": (lambda x, e: np.round(3 + 0.7 * x + 0.8 * e).clip(1, 5), (1, 5)),
    "shares": (lambda x, e: special.expit(x + 1.5 * e), (0, 1)),
    "percentages that pile up at 100": (lambda x, e: (90 + 10 * x + 10 * e).clip(0, 100), (0, 100)),
    "a limit of detection": (lambda x, e: (x + e).clip(-0.7), (-0.7, np.inf)),
    "a trend from 5 to 95": (lambda x, e: 5 + 90 * special.ndtr(x) + 1.5 * e, OPEN),
    "a curve that comes near 0": (lambda x, e: 1 + 3 * np.abs(x) + 0.2 * e, OPEN),
    "a trend from a floor to 95": (lambda x, e: (120 * special.ndtr(x) - 25 + 1.5 * e).clip(0), (0, np.inf)),
    "noise that has yet to cross 0": (lambda x, e: 4.5 + x + e, OPEN),
}


@pytest.mark.parametrize("kind", SUPPORTS)
def test_a_support_holds_where_the_outcomes_show_it(rng, kind):
    def trial():
        x, (outcome, ends) = rng.normal(size=(400, 2)), SUPPORTS[kind]
        return find_support(read_table(x), outcome(x[:, 0], rng.normal(size=400))) == ends

    assert mostly(trial)


@pytest.mark.parametrize("rows", [600, 6000])
def test_customers_who_are_alike_are_no_copies(rng, rows):
    joined = rng.integers(140, size=rows)
    tenure = np.minimum(rng.normal(75, 18, rows).round(), 160 - joined)
    found = originals(read_table(np.c_[joined, rng.random(rows) < 0.2]), tenure)
    np.testing.assert_array_equal(found, np.arange(rows))


def test_a_fine_outcome_shows_copies_among_few_design_points(rng):
    twice = np.repeat(np.arange(150), 2)
    found = originals(read_table(rng.integers(2, size=(150, 2))[twice]), rng.normal(size=150)[twice])
    np.testing.assert_array_equal(found, 2 * twice)


def test_replicates_on_a_curve_are_no_subjects(rng):
    def trial():
        dose = np.repeat(rng.uniform(0, 3, 60), 5)
        return find_subjects(read_table(dose[:, None]), np.sin(2 * dose) + rng.normal(0, 0.3, 300)) is None

    assert mostly(trial)


def test_the_order_of_a_large_table_changes_no_reading(rng):
    """Sorted, its first rows hold no code. Shuffled, they hold few subjects twice."""
    subject = np.arange(60_000) // 2
    X = np.c_[rng.normal(size=(30_000, 2))[subject], rng.normal(size=60_000)]
    y = np.exp((X[:, 2] + rng.normal(size=30_000)[subject] + rng.normal(size=60_000)) / 2)
    X[-20:, 2], y[-30:-20] = 999, 1e7
    for rows in (np.arange(60_000), rng.permutation(60_000)):
        table, usual = read_table(X[rows]), y[rows] < 1e7
        assert find_codes(table, [y[rows]]) == {2: [999]}
        assert len(find_subjects(table, y[rows]).keys) == 30_000
        assert find_support(table[usual], y[rows][usual]) == (0, np.inf)
        np.testing.assert_array_equal(far_part(table, y[rows]), ~usual)


def test_a_table_with_no_candidate_is_never_fitted(rng, monkeypatch):
    monkeypatch.delattr(evidence.PlainFit, "of")
    table, y = read_table(np.c_[rng.uniform(size=(500, 3)), rng.integers(40, size=500)]), rng.normal(size=500)
    assert not find_codes(table, [y])
    assert not far_part(table, y).any()
    assert find_support(table, y) == OPEN
    assert find_subjects(table, y) is None
    np.testing.assert_array_equal(originals(table, y), np.arange(500))
