import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ppl_models as ppl
from ppl_models.cli import main

from ..helpers import mixed_table


@pytest.fixture
def tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, (X, y) in {"source": mixed_table(90), "target": mixed_table(50, 1, 0.5)}.items():
        X.assign(gain=y, id=[f"=cmd{i}" for i in range(len(y))]).to_csv(f"{name}.csv", index=False)
    return pd.read_csv("source.csv"), pd.read_csv("target.csv")


def run(command):
    return main(command.split())


def test_shift_gives_the_librarys_answer_whatever_the_target_labels(tables, capsys):
    source, target = tables
    target.drop(columns="gain").rename(columns=str.upper).to_excel("bare.xlsx", index=False)
    assert run("shift source.csv target.csv --outcome gain --out a") == 0
    assert run("shift source.csv bare.xlsx --outcome gain --out b") == 0
    assert run("predict a/model.ppl target.csv --out c") == 0
    X = source.drop(columns=["gain", "id"])
    dist = ppl.ShiftRegressor().fit(X, source["gain"], X_target=target).predict_dist(target)
    for folder in "abc":
        written = pd.read_csv(f"{folder}/predictions.csv")[["prediction", "lower", "upper"]]
        np.testing.assert_allclose(written.T, [dist.mean(), *dist.interval(0.9)], atol=1e-3)
    printed = capsys.readouterr()
    assert "identifiers: 'id'" in printed.err
    assert "50 held-out rows" in printed.out
    assert "unlabelled target rows" in printed.out


@pytest.mark.parametrize("two_classes", [False, True])
def test_personalize_writes_coefficients_and_text_stays_text(tables, two_classes):
    table = tables[0].rename(columns={"dose": "=1+1"})
    table.assign(
        gain=np.where(table["gain"] > 1, "+up", "down") if two_classes else table["gain"]
    ).to_parquet("t.parquet")
    assert run("personalize t.parquet --outcome gain --covariates age,site --out out") == 0
    written = pd.read_csv("out/coefficients.csv")
    assert written["id"][0] == "'=cmd0"
    np.testing.assert_allclose(written["'=1+1"], ppl.load("out/model.ppl").coefficients(table)["=1+1"])
    assert (pd.read_csv("out/coefficients-lower.csv")["'=1+1"] < written["'=1+1"]).all()
    assert not pd.read_csv("out/predictions.csv")["prediction"].eq("+up").any()


@pytest.mark.parametrize("model", ["bayesian", "bayesian-lines"])
def test_the_remainder_is_announced_and_can_be_left_out(tables, model, capsys):
    tables[0].assign(gain=tables[0]["gain"] + 5 * tables[0]["dose"] ** 2).to_parquet("t.parquet")
    assert run(f"personalize t.parquet --outcome gain --covariates age,site --out out --model {model}") == 0
    announced = "nonlinear remainder" in "".join(capsys.readouterr())
    assert announced == (ppl.load("out/model.ppl").remainder_share_ > 0) == (model == "bayesian")
    scores = pd.read_csv("out/comparison.csv", index_col="model")["log_loss"]
    assert ("without remainder" in scores) == announced


def test_the_report_judges_the_slopes_by_the_printed_scores(tables):
    tables[0].assign(gain=tables[0].eval("gain + dose * age / 10")).to_parquet("t.parquet")
    assert run("personalize t.parquet --outcome gain --covariates age --model bayesian-lines --out out") == 0
    rival = pd.read_csv("out/comparison.csv", index_col="model").loc["constant slopes"]
    assert (
        f"they gain {rival['difference']:.2g} ± {rival['difference_se']:.2g}"
        in Path("out/report.html").read_text()
    )


def test_skipped_rows_keep_their_place(tables):
    tables[1].assign(dose=tables[1]["dose"].mask(tables[1].index == 3)).to_csv("gap.csv", index=False)
    assert run("shift source.csv gap.csv --outcome gain --model robust --skip-incomplete --out out") == 0
    written = pd.read_csv("out/predictions.csv", index_col="input row")
    assert len(written) == 50
    assert list(written["id"][written["prediction"].isna()].items()) == [(5, "'=cmd3")]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("shift source.csv target.csv --outcome loss", "no column 'loss'"),
        ("shift source.csv nowhere.csv --outcome gain", "nowhere.csv"),
        ("shift source.csv gap.csv --outcome gain --model robust", "'dose' has missing values in rows 5"),
        ("shift gap.csv target.csv --outcome dose", "--skip-unlabelled"),
        ("shift source.csv target.csv --outcome site --model robust", "and no numbers"),
        ("shift source.csv target.csv --outcome gain --model robust --family t", "takes no --family"),
        ("shift source.csv target.csv --outcome gain --weights dose", "'dose' is negative in rows"),
        ("shift source.csv target.csv --outcome gain --by town", "no column 'town'"),
        ("personalize source.csv --outcome gain --covariates age --vary dose=site", "no covariate"),
        ("personalize source.csv --outcome gain --covariates age,sight", "no column 'sight'"),
        ("predict source.csv target.csv", "not a model"),
        ("shift source.csv out/predictions.csv --outcome gain --model robust", "would replace the input"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_earlier_outputs(tables, tmp_path, capsys, command, cause):
    tables[1].assign(dose=tables[1]["dose"].mask(tables[1].index == 3)).to_csv("gap.csv", index=False)
    (tmp_path / "out").mkdir()
    (tmp_path / "out/predictions.csv").write_bytes(earlier := (tmp_path / "target.csv").read_bytes())
    assert run(f"{command} --out out") == 1
    last = capsys.readouterr().err.splitlines()[-1]
    assert last.startswith("ppl-models: error:")
    assert cause in last
    assert [path.read_bytes() for path in (tmp_path / "out").iterdir()] == [earlier]


def test_the_demo_shows_both_jobs(tmp_path, capsys):
    assert main(["demo", "--out", str(tmp_path)]) == 0
    printed = capsys.readouterr().out
    assert all(words in printed for words in ("source mean", "robust (RBA)", "variation_probability"))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bands.png", "effects.html", "report.html"]


def test_a_terminal_that_lacks_a_letter_gets_its_escape(tables, monkeypatch):
    tables[0].rename(columns={"gain": "Δ"}).to_csv("source.csv", index=False)
    monkeypatch.setattr("sys.stdout", terminal := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    assert run("shift source.csv target.csv --outcome Δ --model least-squares") == 0
    terminal.seek(0)
    assert "mean of \\u0394" in terminal.read()


def test_a_mistyped_choice_gets_a_suggestion(capsys):
    with pytest.raises(SystemExit):
        run("shift source.csv target.csv --outcome gain --model robsut")
    assert "maybe you meant 'robust'" in capsys.readouterr().err
