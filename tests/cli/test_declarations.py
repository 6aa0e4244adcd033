"""What a user declares reaches the model, and what is inferred is said once, with the option against it."""

import numpy as np
import pandas as pd
import pytest

import ppl_models as ppl
from ppl_models.cli import build_parser, main

SHIFT = "shift t.csv t.csv --outcome y"


@pytest.fixture
def table(tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(ppl.Comparison, "to_html", lambda self, path: path.write_text(""))
    table = pd.DataFrame(rng.normal(size=(100, 3)), columns=["x", "u", "y"])
    return table.eval("y = y + x")


@pytest.fixture
def run(capsys):
    def run(command, table, status=0):
        table.to_csv("t.csv", index=False)
        table.drop(columns="y").to_csv("new.csv", index=False)
        assert main([*command.split(), "--out", "out"]) == status
        return capsys.readouterr()

    return run


@pytest.mark.parametrize(
    ("text", "bounds"),
    [
        ("0,100", (0, 100)),
        ("-1,-.5", (-1, -0.5)),
        ("-1e3,", (-1000, None)),
        ("None,0", (None, 0)),
        (",5", (None, 5)),
        ("none", (None, None)),
    ],
)
def test_an_end_may_be_open_or_negative(text, bounds):
    assert build_parser().parse_args([*SHIFT.split(), "--bounds", text]).bounds == bounds


@pytest.mark.parametrize("text", ["5", "1,0", "0,1,2", "low,high"])
def test_other_bounds_are_refused(text, capsys):
    with pytest.raises(SystemExit):
        main([*SHIFT.split(), "--bounds", text])
    assert "argument --bounds: must" in capsys.readouterr().err


@pytest.mark.parametrize("command", [SHIFT, "personalize t.csv --outcome y --covariates u"])
def test_declared_bounds_hold_the_intervals(run, table, command):
    printed = run(f"{command} --bounds -1,1.5", table.assign(y=table["y"].clip(-1, 1.5)))
    written = pd.read_csv("out/predictions.csv")
    assert (written["lower"].min(), written["upper"].max()) == pytest.approx((-1, 1.5))
    assert "--bounds" not in printed.err


def test_an_inferred_bound_names_its_override(run, table):
    table = table.assign(y=table["y"].clip(0))
    assert run("shift t.csv new.csv --outcome y", table).err.count("--bounds none") == 1
    assert ppl.load("out/model.ppl").predict_dist(table).cdf(-0.01).max() < 0.001
    assert "--bounds" not in run(f"{SHIFT} --bounds none", table).err
    assert ppl.load("out/model.ppl").predict_dist(table).cdf(-0.01).max() > 0.01


@pytest.mark.parametrize(
    "command",
    [f"{SHIFT} --model least-squares", "personalize t.csv --outcome y --covariates u --model varying"],
)
def test_a_model_without_bounds_refuses_them(run, table, command):
    assert "takes no --bounds" in run(f"{command} --bounds none", table, 1).err


@pytest.mark.parametrize("model", ["shift", "least-squares"])
def test_a_code_is_said_once_for_all_rivals_and_folds_unless_values_are_as_given(run, table, model):
    table.loc[:5, "x"] = 999
    command = f"shift t.csv new.csv --outcome y --model {model}"
    said = run(command, table).err
    assert said.count("looks like a code") == said.count("--as-given") == 1
    assert "missing={" not in said
    assert "looks like a code" not in run(f"{command} --as-given", table).err
    assert ppl.load("out/model.ppl").training_.columns[0].missing == ()


def test_independent_rows_are_no_copies_to_the_model_or_the_folds(run, table):
    twice, command = pd.concat([table[:50]] * 2), "shift t.csv new.csv --outcome y"
    printed = run(command, twice)
    assert printed.err.count("--groups none") == 1
    assert "groups=" not in printed.err
    assert "copies" in printed.out
    assert "copies" not in "".join(run(f"{command} --groups none", twice))
    assert ppl.load("out/model.ppl").groups == []
    run("predict out/model.ppl new.csv", twice)


def with_patients(table):
    patient = np.arange(len(table)) // 5
    return table.assign(patient_id=patient, y=table["y"] + 3 * np.sin(patient))


def test_an_identifier_is_no_group_of_independent_rows(run, table):
    table, command = with_patients(table), f"{SHIFT} --model least-squares"
    assert "so it is the group" in (said := run(command, table).err)
    assert "--groups none" in said
    run(f"{command} --groups none", table)
    plain = ppl.LeastSquaresRegressor().fit(table[["x", "u"]], table["y"])
    np.testing.assert_allclose(pd.read_csv("out/predictions.csv")["std"], plain.predict_dist(table).std())


def test_a_column_named_none_can_be_the_group(run, table):
    run(f"{SHIFT} --model least-squares --groups none", table.assign(none=np.arange(100) // 5))
    assert ppl.load("out/model.ppl").groups == "none"


def test_the_rival_of_a_point_estimate_has_its_groups(run, table):
    printed = run("personalize t.csv --outcome y --covariates u --model varying", with_patients(table))
    assert "Apart from the groups' own effects" in printed.out
