"""Each option reaches the model: the command gives the answer that the library or the design implies."""

import numpy as np
import pandas as pd
import pytest

import ppl_models as ppl
from ppl_models.cli import main
from ppl_models.cli.options import FAMILIES
from ppl_models.families.choice import NAMED

from ..seeds import generator


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # The report has its own tests, and takes most of a command's time.
    monkeypatch.setattr(ppl.Comparison, "to_html", lambda self, path: path.write_text(""))


def run(command, **tables):
    for name, table in tables.items():
        table.to_csv(f"{name}.csv", index=False)
    assert main([*command.split(), "--out", "out"]) == 0


def result(name, **options):
    return pd.read_csv(f"out/{name}.csv", **options)


def people(rows, seed, shift=0.0):
    rng = generator(seed)
    table = pd.DataFrame({"x": rng.normal(shift, 1, rows), "sex": rng.choice(["F", "M"], rows)})
    return table.assign(y=table["x"] + (table["sex"] == "M") + 0.5 * rng.normal(size=rows)), rng


def test_every_family_is_offered():
    assert ["auto", *NAMED] == FAMILIES


def test_shift_estimates_a_weighted_population_and_its_subgroups(capsys):
    (source, rng), (target, _) = people(150, 0), people(80, 1, 0.7)
    source["w"], target["people"] = rng.uniform(1, 3, 150), rng.integers(100, 900, 80)
    options = "--weights w --target-weights people --by sex"
    run(f"shift s.csv t.csv --outcome y {options}", s=source, t=target.assign(sex=target["sex"].str.lower()))
    model = ppl.ShiftRegressor().fit(
        source[["x", "sex"]], source["y"], target, sample_weight=source["w"], target_weight=target["people"]
    )
    expected = pd.concat([ppl.estimate(model, target, weights="people", by=by) for by in (None, "sex")])
    written = result("estimate", index_col="sex")
    assert list(written.index) == ["(all)", "F", "M"]
    np.testing.assert_allclose(written[list(expected)], expected, atol=0.01)
    naive = [
        np.average(rows["y"], weights=rows["w"])
        for rows in (source, *dict(list(source.groupby("sex"))).values())
    ]
    np.testing.assert_allclose(written["source mean"], naive)
    assert "source mean" in capsys.readouterr().out


@pytest.mark.statistical
def test_shift_classifies_and_gives_the_shares_of_the_classes():
    source, target = (
        table.assign(y=pd.cut(table["y"], [-9, 0, 1, 9], labels=list("abc")))
        for table, _ in (people(150, 0), people(90, 1, 0.7))
    )
    run("shift s.csv t.csv --outcome y --by sex", s=source, t=target)
    assert isinstance(ppl.load("out/model.ppl"), ppl.ShiftClassifier)
    np.testing.assert_allclose(result("predictions").filter(like="probability of").sum(axis=1), 1)
    shares = result("estimate", index_col=["sex", "y"])
    truth = target["y"].value_counts(normalize=True).sort_index().to_numpy()
    assert (abs(shares.loc["(all)", "estimate"] - truth) < 4 * shares.loc["(all)", "se"]).all()
    assert shares.loc[("M", "c"), "source mean"] == pytest.approx(
        (source["y"][source["sex"] == "M"] == "c").mean()
    )


@pytest.mark.statistical
def test_the_targets_outcomes_reach_the_fit_only_on_request():
    source, target = people(100, 0)[0], people(60, 1, 0.5)[0].eval("y = y + 3")
    some = target.assign(y=target["y"].where(target.index < 30))
    for option, bias in [("", -3), ("--learn-from-target", 0)]:
        run(f"shift s.csv t.csv --outcome y --suggest 4 {option}", s=source, t=some)
        # ± 0.1.
        assert (result("predictions")["prediction"] - target["y"])[30:].mean() == pytest.approx(bias, abs=0.7)
    assert result("to-label")["y"].isna().tolist() == [True] * 4


@pytest.mark.statistical
def test_gaps_and_codes_leave_no_row_unpredicted(capsys):
    source, target = people(100, 0)[0], people(30, 1)[0]
    for table in (source, target):
        table.loc[[1, 2], "x"], table.loc[3, "sex"], table["notes"] = [np.nan, -9], None, None
    source.loc[4, "y"] = -9
    run("shift s.csv t.csv --outcome y --missing -9 --skip-unlabelled", s=source, t=target)
    fitted = result("predictions")
    assert len(result("comparison")) == 3
    assert fitted.notna().all(axis=None)
    assert fitted["std"][[1, 2]].min() > 1.2 * fitted["std"][5:].median()  # 2 ± 0.2 times
    run("predict out/model.ppl t.csv")
    pd.testing.assert_frame_equal(result("predictions"), fitted, atol=1e-3)
    assert "far outside" not in capsys.readouterr().err


@pytest.mark.statistical
def test_an_identifier_that_repeats_is_the_group_and_new_rows_need_none(capsys):
    (table, rng), patient = people(200, 0), np.arange(200) // 5
    table = table.assign(
        patient_id=patient + 1000, visit_id=range(200), y=table["y"] + 2 * rng.normal(size=40)[patient]
    )
    run("personalize t.csv --outcome y --covariates sex", t=table)
    assert "40 groups" in capsys.readouterr().out
    known = result("predictions")
    assert list(known)[:3] == ["input row", "patient_id", "visit_id"]
    run("predict out/model.ppl new.csv", new=table[["x", "sex"]])
    assert (result("predictions")["std"] > 2 * known["std"]).all()  # 3.6 ± 0.3 times


@pytest.mark.statistical
def test_personalize_passes_the_family_exposure_period_and_interaction(capsys):
    table, rng = people(150, 0)
    table = table.assign(
        years=rng.uniform(1, 9, 150), hour=rng.integers(24, size=150), w=rng.uniform(1, 2, 150)
    )
    table["y"] = rng.poisson(table["years"] * np.exp(0.5 * table["x"] * (table["sex"] == "M")))
    options = (
        "--family poisson --exposure YEARS --periodic hour=24 --vary x=sex --weights w --by sex --keep-rows"
    )
    run(f"personalize t.csv --outcome y --covariates sex,hour {options}", t=table)
    model = ppl.BayesianPersonalizedRegressor(
        covariates=["sex", "hour"],
        family="poisson",
        exposure="years",
        periodic={"hour": 24},
        vary={"x": ["sex"]},
    ).fit(table.drop(columns=["y", "w"]), table["y"], sample_weight=table["w"])
    assert ppl.load("out/model.ppl").get_params() == model.get_params()
    np.testing.assert_allclose(result("summary", index_col="term"), model.summary(), atol=0.01)
    np.testing.assert_allclose(result("effects").iloc[:, 3:], ppl.load("out/model.ppl").effects(by="sex"))
    assert "The slope of x varies with sex" in capsys.readouterr().out


@pytest.mark.statistical
@pytest.mark.parametrize("model", ["bayesian", "varying"])
def test_a_covariates_own_effect_is_the_level_and_no_slope(capsys, model):
    run(f"personalize t.csv --outcome y --covariates sex --model {model}", t=people(200, 0)[0])
    printed = capsys.readouterr().out
    assert "The level varies with sex" in printed
    assert "The slope of" not in printed
    # The pooled line is 0.35 nats behind.
    assert result("comparison", index_col="model")["difference"]["constant slopes"] < 0.1


def test_predict_needs_no_training_rows_and_checks_the_units(capsys):
    table = people(60, 0)[0].assign(x=np.arange(60) + 100, rate=[f"{each % 9}%" for each in range(60)])
    run("shift t.csv t.csv --outcome y --model least-squares", t=table)
    assert not ppl.load("out/model.ppl").has_rows
    capsys.readouterr()
    run("predict out/model.ppl new.csv", new=table.eval("x = x * 1000"))
    assert "'x' of new.csv is far outside its training range, 100 to 159" in capsys.readouterr().err
    table.assign(rate=5).to_csv("new.csv", index=False)
    assert main(["predict", "out/model.ppl", "new.csv"]) == 1
    assert "'rate' has no percent signs" in capsys.readouterr().err


def test_a_large_table_is_scored_on_one_split_of_whole_groups(capsys):
    table = people(1200, 0)[0].assign(subject=np.arange(1200) // 12)
    table["y"] += 2 * np.sin(table["subject"])
    run("shift t.csv new.csv --outcome y --model least-squares", t=table, new=table[["x", "sex"]])
    assert "Each is scored as a new group" in (printed := capsys.readouterr().out)
    assert "300 of 1,200 rows" in printed


@pytest.mark.statistical
def test_an_identifier_among_the_covariates_is_no_number(capsys):
    (table, rng), subject = people(240, 0), np.arange(240) // 12
    table = table.assign(subject=subject, y=table["y"] + rng.normal(size=20)[subject] * table["x"])
    run("personalize t.csv --outcome y --covariates subject --model bayesian-lines", t=table)
    assert "The slope of x varies with subject" in capsys.readouterr().out
