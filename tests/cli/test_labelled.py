"""Stata, SPSS and SAS files: their dates, durations and value labels, alone and beside other files."""

import datetime

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest

import ppl_models as ppl
from ppl_models.cli import main

from .test_reading import open_table

SEX = {1: "Male", 2: "Female"}
MOOD = {3: "High", 1: "Low", 2: "Middling"}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(ppl.Comparison, "to_html", lambda self, path: path.write_text(""))


def write(path, x, labels=None, style=None, **others):
    frame = pd.DataFrame({"x": x, "y": 0.5} | others)
    if path.suffix == ".csv":
        frame.to_csv(path, index=False)
        return path
    options = {"variable_value_labels": {"x": labels}} if labels else {}
    writer = getattr(pyreadstat, f"write_{path.suffix[1:].replace('xpt', 'xport')}")
    writer(frame, path, variable_format={"x": style} if style else None, **options)
    return path


def read(path, *options):
    return open_table(path, *options).columns(["x"])["x"]


def read_as_trained(source, target, *options):
    trained = open_table(source, *options)
    return open_table(target).columns(trained.table(trained.columns(["x"])).columns)["x"]


@pytest.mark.parametrize(
    ("suffix", "style", "second"),
    [("sav", "TIME8", 1), ("sav", "DTIME11", 1), ("xpt", "TIME8.", 1), ("dta", "%tcHH:MM:SS", 1000)],
)
def test_durations_are_hours_beyond_a_day(tmp_path, suffix, style, second):
    hours = np.array([7.5, 24, 130.25, -2, np.nan])
    np.testing.assert_allclose(
        read(write(tmp_path / f"t.{suffix}", hours * 3600 * second, style=style)), hours
    )


def test_durations_in_text_and_workbooks_are_hours_too(tmp_path):
    assert list(read(write(tmp_path / "t.csv", ["7:30", "130:15:00", "-2:30"]))) == [7.5, 130.25, -2.5]
    book = openpyxl.Workbook()
    for row in [("x", "y"), (datetime.timedelta(hours=7.5), 1), (datetime.timedelta(hours=130.25), 2)]:
        book.active.append(row)
    book.save("t.xlsx")
    assert list(read(tmp_path / "t.xlsx")) == [7.5, 130.25]


@pytest.mark.parametrize("trained_on", ["t.xlsx", "t.parquet", "a frame"])
def test_a_workbooks_durations_are_in_the_unit_that_the_model_learned(rng, trained_on):
    """A model from a frame has the columns of one that an earlier release saved, which read days."""
    hours = rng.uniform(1, 200, 40).round()
    frame = pd.DataFrame({"x": pd.to_timedelta(hours, unit="h"), "y": hours + rng.normal(0, 0.1, 40)})
    book = openpyxl.Workbook()
    for row in [("x", "y"), *frame.itertuples(index=False)]:
        book.active.append(row)
    book.save("t.xlsx")
    frame.to_parquet("t.parquet")
    if trained_on == "a frame":
        ppl.save(ppl.LeastSquaresRegressor().fit(frame[["x"]], frame["y"]), "model.ppl")
    else:
        assert not main(f"shift {trained_on} t.xlsx --outcome y --model least-squares --out .".split())
    assert not main(["predict", "model.ppl", "t.xlsx", "--out", "new"])
    np.testing.assert_allclose(pd.read_csv("new/predictions.csv")["prediction"], hours, atol=0.5)


def test_a_duration_that_pandas_wrote_is_one_again(tmp_path):
    stays = pd.to_timedelta([7.5, 130.25], unit="h")
    assert list(read(write(tmp_path / "t.csv", stays))) == list(stays)


def test_a_moment_shown_as_a_time_is_its_time_of_day(tmp_path):
    moment = (20_000 * 24 + 18.5) * 3_600_000
    assert list(read(write(tmp_path / "t.dta", [moment], style="%tcHH:MM"))) == [18.5]


@pytest.mark.parametrize("style", ["%td", "%tdDD/NN/CCYY", "%dM_d,_CY", "%-td"])
def test_whole_number_dates_may_have_gaps(tmp_path, style):
    days = read(write(tmp_path / "t.dta", pd.Series([21_915, None, -1], dtype=object), style=style))
    assert list(days) == [pd.Timestamp("2020-01-01"), pd.NaT, pd.Timestamp("1959-12-31")]


@pytest.mark.parametrize(
    ("suffix", "style", "day", "code"),
    [
        ("dta", "%td", 21_915, "99999999"),
        ("dta", "%tc", 21_915 * 86_400_000, "1e18"),
        ("sav", "DATE11", 159_690 * 86_400, "999999999999"),
        ("xpt", "DATE9.", 21_915, "-9999999"),
    ],
)
def test_an_impossible_date_is_named_and_can_be_declared_missing(tmp_path, suffix, style, day, code):
    path = write(tmp_path / f"t.{suffix}", [day, day, float(code)], style=style)
    assert open_table(path).columns(["y"])["y"].count() == 3
    with pytest.raises(ValueError, match=r"column 'x' has .* in row 3, which is not a date"):
        read(path)
    declared = read(path, "--missing", str(int(float(code))))
    assert list(declared) == [pd.Timestamp("2020-01-01")] * 2 + [pd.NaT]


@pytest.mark.parametrize("encoding", ["latin-1", "Latin_1", "windows-1252"])
def test_encodings_have_the_names_that_they_have_for_text(tmp_path, encoding):
    pd.DataFrame({"x": ["été", "b"], "y": 1}).to_stata("t.dta", version=114)
    assert list(read(tmp_path / "t.dta", "--encoding", encoding)) == ["été", "b"]
    with pytest.raises(ValueError, match="unknown encoding: latin-99"):
        read(tmp_path / "t.dta", "--encoding", "latin-99")


def test_two_codes_with_one_label_stay_apart(tmp_path):
    source = write(tmp_path / "s.sav", [1, 2, 3], {1: "Nurse", 2: "Other", 3: "Other"})
    assert list(read(source)) == ["Nurse", "Other (2)", "Other (3)"]
    assert list(read_as_trained(source, write(tmp_path / "t.csv", [3, 1]))) == ["Other (3)", "Nurse"]


@pytest.mark.parametrize(
    ("values", "labels"),
    [([2, 1], None), (["2.0", "01"], None), (["female", "Male"], None), ([1, 2], {1: "Female", 2: "Male"})],
)
def test_new_rows_may_have_the_codes_or_the_labels(tmp_path, values, labels):
    target = write(tmp_path / ("t.dta" if labels else "t.csv"), values, labels)
    assert list(read_as_trained(write(tmp_path / "s.sav", [1, 2], SEX), target)) == ["Female", "Male"]


@pytest.mark.parametrize(
    ("trained", "expected"), [([1, 2], [2, 1]), (["Male", "Female"], ["Female", "Male"])]
)
def test_only_the_new_rows_may_have_labels(tmp_path, trained, expected):
    target = write(tmp_path / "t.sav", [2, 1], SEX)
    assert list(read_as_trained(write(tmp_path / "s.csv", trained), target)) == expected


@pytest.mark.parametrize(
    ("labels", "target", "cause"),
    [
        (SEX, {1: "Frau", 2: "Mann"}, "'x' has the labels '1 = Frau'"),
        ({1: "0", 2: "1"}, None, "or their labels"),
    ],
)
def test_codes_that_cannot_be_matched_are_refused(tmp_path, labels, target, cause):
    new = write(tmp_path / ("t.sav" if target else "t.csv"), [1, 1], target)
    with pytest.raises(ValueError, match=cause):
        read_as_trained(write(tmp_path / "s.sav", [1, 2], labels), new)


@pytest.mark.parametrize(("source", "target"), [("s.sav", "t.csv"), ("s.csv", "t.sav")])
def test_a_saved_model_reads_codes_with_or_without_their_labels(tmp_path, rng, source, target):
    sex = np.tile([1, 2], 20)
    write(tmp_path / source, sex, SEX, y=(y := 10 * sex + rng.normal(size=40)))
    write(tmp_path / target, [2, 2, 1], SEX)
    options = "--outcome y --model least-squares --categorical x --by x --out fit"
    assert main(f"shift {source} {target} {options}".split()) == 0
    assert main(f"predict fit/model.ppl {target} --out new".split()) == 0
    men, women = y[::2].mean(), y[1::2].mean()
    for out in ("fit", "new"):
        np.testing.assert_allclose(pd.read_csv(f"{out}/predictions.csv")["prediction"], [women, women, men])
    np.testing.assert_allclose(pd.read_csv("fit/estimate.csv")["source mean"][1:], [men, women])


def test_codes_in_place_of_text_are_refused(tmp_path, rng, capsys):
    X = pd.DataFrame({"x": ["Male", "Female"] * 10})
    ppl.save(ppl.LeastSquaresRegressor().fit(X, rng.normal(size=20)), "model.ppl")
    assert main(["predict", "model.ppl", str(write(tmp_path / "t.csv", [1, 2]))]) == 1
    assert "column 'x' has the codes '1', '2', but training had the levels" in capsys.readouterr().err


def test_a_refusal_among_numbers_is_a_gap_in_every_file(tmp_path):
    source = write(tmp_path / "s.sav", [1, 8, 9], {8: "8 or more", 9: "Refused"})
    with pytest.warns(UserWarning, match="column 'x' has") as said:
        np.testing.assert_array_equal(read(source), [1, 8, np.nan])
    assert "'9 = Refused', read as missing" in str(said[0].message)
    assert "'8 = 8 or more', read as numbers" in str(said[1].message)
    target = write(tmp_path / "t.csv", ["9", "Refused", "8 or more", "2"])
    with pytest.warns(UserWarning, match="column 'x' has"):
        np.testing.assert_array_equal(read_as_trained(source, target), [np.nan, np.nan, 8, 2])
    assert list(read(source, "--as-given")) == [1, 8, 9]
    assert list(read_as_trained(source, source, "--as-given")) == [1, 8, 9]


@pytest.mark.parametrize("code", ["Verweigert", "x=verweigert", "9"])
def test_missing_names_a_label_or_its_code(tmp_path, code):
    source = write(tmp_path / "s.dta", [1, 2, 9], SEX | {9: "Verweigert"})
    assert list(read(source, "--missing", code).isna()) == [False, False, True]
    for values in ([9, 1], ["Verweigert", "Male"]):
        new = read_as_trained(source, write(tmp_path / "t.csv", values), "--missing", code)
        assert list(new.isna()) == [True, False]


def test_a_scale_labelled_with_its_own_numbers_is_a_number(tmp_path):
    labels = {k: str(k) for k in range(11)} | {0: "Lowest", 10: "Highest"}
    with pytest.warns(UserWarning, match="read as numbers"):
        assert list(read(write(tmp_path / "t.sav", [0, 4, 10], labels))) == [0, 4, 10]


@pytest.mark.parametrize("option", ["--model least-squares", "--family gaussian"])
def test_a_labelled_outcome_is_a_number_to_a_regression(tmp_path, rng, option):
    mood = rng.integers(1, 4, 40)
    write(tmp_path / "s.sav", mood, MOOD, y=rng.normal(size=40))
    assert main(f"shift s.sav s.sav --outcome x {option} --out out".split()) == 0
    assert pd.read_csv("out/estimate.csv")["source mean"].item() == pytest.approx(mood.mean())


def test_a_labelled_scale_keeps_the_order_of_its_codes(tmp_path, rng):
    write(tmp_path / "s.sav", np.tile([3, 1, 2], 20), MOOD, y=rng.normal(size=60), z=rng.integers(2, size=60))
    order = ["Low", "Middling", "High"]
    assert main(["shift", "s.sav", "s.sav", "--outcome", "y", "--model", "least-squares", "--by", "x"]) == 0
    assert list(pd.read_csv("ppl-models-shift/estimate.csv")["x"]) == ["(all)", *order]
    assert main(["shift", "s.sav", "s.sav", "--outcome", "x", "--by", "z"]) == 0
    assert list(pd.read_csv("ppl-models-shift/estimate.csv")["x"]) == order * 3


def test_a_saved_model_holds_no_labels_of_its_groups(tmp_path, rng):
    names = {k: f"Clinic {k}" for k in range(8)}
    write(tmp_path / "s.sav", np.arange(40) % 8, names, y=rng.normal(size=40), z=rng.normal(size=40))
    assert (
        main(["shift", "s.sav", "s.sav", "--outcome", "y", "--model", "least-squares", "--groups", "x"]) == 0
    )
    assert "Clinic" not in repr(ppl.load("ppl-models-shift/model.ppl").training_.columns)


def test_labels_that_are_numbers_are_not_taken_for_codes_beside_a_gap(tmp_path):
    source = write(tmp_path / "s.sav", [1, 2, 3], {1: "0", 2: "1", 3: "2 or more"})
    new = read_as_trained(source, write(tmp_path / "t.csv", ["0", "", "1"]))
    assert list(new.dropna()) == ["0", "1"]
