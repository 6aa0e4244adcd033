"""Tables as people save them give the clean table, or a message that names the cause."""

import datetime

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

from ppl_models.cli import build_parser
from ppl_models.cli.cells import categories, parse
from ppl_models.cli.inputs import Input

CLEAN = "size,café,day,y\n1234.5,été,2024-01-13,1\n-0.25,b,2024-02-01,2\n3,b,2023-12-31,\n"
EXPECTED = pd.DataFrame(
    {
        "size": [1234.5, -0.25, 3],
        "café": pd.Categorical(["été", "b", "b"]),
        "day": pd.to_datetime(["2024-01-13", "2024-02-01", "2023-12-31"]),
        "y": [1, 2, np.nan],
    }
)


def open_table(path, *options):
    return Input(path, ["y"], build_parser().parse_args(["predict", "model", "table", *options]))


def assert_clean(path, *options):
    frame = open_table(path, *options).columns(list(EXPECTED)).reset_index(drop=True)
    pd.testing.assert_frame_equal(frame, EXPECTED, check_dtype=False, check_categorical=False)


def dated(*days):
    return CLEAN.replace("2024-01-13", days[0]).replace("2024-02-01", days[1]).replace("2023-12-31", days[2])


SAME = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
    "tabs": CLEAN.replace(",", "\t"),
    "byte order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "title": "Survey, by y and size\n\n" + CLEAN,
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n \n"),
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "padding and case": CLEAN.replace(",", " , ").replace("size", "SIZE").replace("3 , b", "3 , B "),
    "thousands and currency": CLEAN.replace("1234.5", '"$1,234.50"').replace("-0.25", "($0.25)"),
    "missing spelled out": CLEAN.replace("31,", "31,N/A"),
    "day first": dated("13.01.2024", "01.02.2024", "31.12.2023"),
    "month first": dated("1/13/2024", "2/1/2024", "12/31/2023"),
    "month names": dated("13 Jan 2024", '"February 1, 2024"', "31-Dec-2023"),
    "a header cell on two lines": CLEAN.replace("size", '"\nsize"'),
    "header repeated": CLEAN.replace("3,b", "size,café,day,y\n3,b"),
}
REFUSED = {
    "which is not a number": CLEAN.replace("-0.25", "small"),
    "'3 kg' in row 4": CLEAN.replace("3,b", "3 kg,b"),
    "--dates": dated("03/01/2024", "01/02/2024", "11/12/2023"),
    "not a date": dated("2024-13-01", "2024-02-01", "2023-12-31"),
    "--decimal": "size;café;day;y\n1.234;a;2024-01-01;1\n",
    "row 3 has 5 cells": CLEAN.replace("-0.25", "-0,25"),
    "is a summary": CLEAN + "Total,,,3\n",
    "no column 'y'": CLEAN.replace(",y", ",z"),
    "more than one column": CLEAN.replace("size", "day"),
    "empty": "",
    "'45,00' in row 14": "size,café,day,y\n" + '"73,676",a,2024-01-01,1\n' * 12 + '"45,00",a,2024-01-01,1',
    "row 2 opens a quotation": CLEAN.replace("13,1", '13,"1'),
    "another currency": CLEAN.replace("1234.5", "$5").replace("-0.25", "€7"),
    "century": dated("05-Mar-55", "01-Feb-24", "31-Dec-23"),
    "'0kg' in row 2": "size,café,day,y\n" + "".join(f"{size}kg,a,2024-01-01,1\n" for size in range(12)),
    "'#REF!' in row 2": CLEAN.replace("été", "#REF!"),
    "differ in having a time zone": dated("2024-01-13 10:00Z", "2024-02-01 10:00", "2023-12-31 10:00"),
}


@pytest.mark.parametrize("name", SAME)
def test_other_spellings_give_the_clean_table(name, tmp_path):
    (tmp_path / "t.csv").write_bytes(SAME[name].encode())
    assert_clean(tmp_path / "t.csv")


@pytest.mark.parametrize("message", REFUSED)
def test_unclear_files_are_refused(message, tmp_path):
    (tmp_path / "t.csv").write_bytes(REFUSED[message].encode())
    with pytest.raises(ValueError, match=message):
        assert_clean(tmp_path / "t.csv")


def test_options_settle_encodings_and_dates(tmp_path):
    (tmp_path / "t.csv").write_bytes(dated("13/01/24", "01/02/24", "31/12/23").encode("cp1252"))
    with pytest.raises(ValueError, match="--encoding"):
        assert_clean(tmp_path / "t.csv")
    assert_clean(tmp_path / "t.csv", "--encoding", "cp1252", "--dates", "dmy")


def test_workbooks_and_parquet(tmp_path):
    EXPECTED.set_index("day").to_parquet(tmp_path / "t.parquet")
    assert_clean(tmp_path / "t.parquet")
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"notes": ["read me"]}).to_excel(book, sheet_name="cover")
        EXPECTED.to_excel(book, sheet_name="data", startrow=3, startcol=1, index=False)
    assert_clean(tmp_path / "t.xlsx")
    with pd.ExcelWriter(tmp_path / "t.xlsx", mode="a") as book:
        EXPECTED[:1].to_excel(book, sheet_name="older")
    with pytest.raises(ValueError, match="--sheet"):
        assert_clean(tmp_path / "t.xlsx")
    assert_clean(tmp_path / "t.xlsx", "--sheet", "data")


@given(st.lists(st.integers(-(10**11), 10**11), min_size=1), st.sampled_from([",.", ".,", " ,", "'."]))
def test_grouped_numbers_round_trip(cents, marks):
    cells = pd.Series([f"{each / 100:,.2f}".translate(str.maketrans(",.", marks)) for each in cents])
    np.testing.assert_array_equal(parse(cells), np.array(cents) / 100)


def test_codes_are_categories_and_match_however_they_are_written():
    assert list(parse(pd.Series(["02134", "10001"]), "point")) == ["02134", "10001"]
    assert list(categories(pd.Series(["1", "2.0", "3"]), ["01", "02"])) == ["01", "02", "3"]


def test_a_workbook_may_have_gaps_and_text_in_its_first_column(tmp_path):
    pd.DataFrame({"y": [1.5, None, "NA", "2.5"], "x": [1, 2, 3, "a"]}).to_excel(
        tmp_path / "t.xlsx", index=False
    )
    np.testing.assert_array_equal(
        open_table(tmp_path / "t.xlsx").columns(["y"])["y"], [1.5, np.nan, np.nan, 2.5]
    )


def test_a_workbooks_own_numbers_ignore_the_decimal_option(tmp_path):
    pd.DataFrame({"y": [1.125, 2.375]}).to_excel(tmp_path / "t.xlsx")
    assert list(open_table(tmp_path / "t.xlsx", "--decimal", "comma").columns(["y"])["y"]) == [1.125, 2.375]


def test_identifiers_are_told_from_measurements(tmp_path, rng):
    identifiers = {
        "PatientID": rng.integers(0, 9, 50),
        "account_number": rng.integers(0, 10**7, 50),
        "ticket": rng.permutation(50),
        "who": rng.bytes(100).hex(" ", 2).split(),
    }
    others = {
        "y": rng.normal(size=50),
        "income": rng.integers(0, 10**6, 50),
        "acid": rng.choice(["a", "b"], 50),
    }
    pd.DataFrame(identifiers | others).to_csv(tmp_path / "t.csv")
    assert open_table(tmp_path / "t.csv").identifiers([]) == ["unnamed 1", *identifiers]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("population", 50_000 + np.arange(40) ** 2),
        ("year", 1980 + np.arange(40)),
        ("x", np.arange(40)),
        ("key_rate", np.arange(40) / 8),
        ("key", np.arange(40) % 12),
        ("cell_number", 1000 + 97 * np.arange(40)),
        ("lipid", 120 + np.arange(40)),
        ("pipe_id", np.arange(40) / 8),
        ("household", [1, 2] * 15 + list(range(3, 13))),
    ],
)
def test_a_measurement_is_no_identifier(tmp_path, name, values):
    pd.DataFrame({name: values, "y": 0.5}).to_csv(tmp_path / "t.csv", index=False)
    assert open_table(tmp_path / "t.csv").identifiers([]) == []


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["18.00.00", "07.30.00"], [18, 7.5]),
        (["18:00", "7:30:36"], [18, 7.51]),
        ([datetime.time(18), datetime.time(7, 30), ""], [18, 7.5, np.nan]),
        ([1.125, "2,5", "n/a", 0.1 + 0.2], [1.125, 2.5, np.nan, 0.1 + 0.2]),
        ([True, "", False], [1, np.nan, 0]),
    ],
)
def test_times_of_day_are_hours_and_typed_cells_are_not_parsed(cells, expected):
    np.testing.assert_array_equal(parse(pd.Series(cells, dtype=object), "comma"), expected)


@pytest.mark.parametrize(
    "zone", [" GMT+0200", " UTC+2", "+02:00", " GMT+0200 (Central European Summer Time)"]
)
def test_zones_east_of_greenwich_are_ahead(zone):
    assert parse(pd.Series([f"13 Jun 2024 10:00{zone}"]))[0] == pd.Timestamp("2024-06-13 08:00Z")


def test_a_space_may_precede_a_quotation(tmp_path):
    (tmp_path / "t.csv").write_text('y, "kind"\n1, "a, b"\n2, "c"\n')
    assert list(open_table(tmp_path / "t.csv").columns(["kind"])["kind"]) == ["a, b", "c"]


def test_parquet_keeps_long_identifiers_beside_a_null(tmp_path):
    parquet.write_table(pa.table({"id": [2**60 + 1, None], "y": [1.0, 2]}), tmp_path / "t.parquet")
    assert open_table(tmp_path / "t.parquet").cells["id"][1] == 2**60 + 1


def test_a_workbook_is_read_as_it_is_shown(tmp_path):
    book = openpyxl.Workbook()
    for sheet in (book.active, book.create_sheet("older")):
        for row in [("postal", "share", "ratio", "y"), (2134, 0.12, 1, 1), (10001, 0.5, "#DIV/0!", 2)]:
            sheet.append(row)
        sheet["A2"].number_format, sheet["B2"].number_format = "00000", "0%"
    book["older"].sheet_state = "hidden"
    book.save(tmp_path / "t.xlsx")
    table = open_table(tmp_path / "t.xlsx")
    frame = table.columns(["postal", "share"])
    assert frame.to_dict("list") == {"postal": ["02134", "10001"], "share": [0.12, 0.5]}
    assert [column.percent for column in table.table(frame).columns] == [False, True]
    with pytest.raises(ValueError, match="'ratio' has '#DIV/0!' in row 3"):
        table.columns(["ratio"])


@pytest.mark.parametrize(("suffix", "writer"), [("dta", "dta"), ("sav", "sav"), ("xpt", "xport")])
def test_stata_spss_and_sas_files(tmp_path, suffix, writer):
    path, frame = tmp_path / f"t.{suffix}", EXPECTED.rename(columns={"café": "kind"})
    getattr(pyreadstat, f"write_{writer}")(frame.astype({"kind": str}), path)
    read = open_table(path).columns(list(frame)).reset_index(drop=True)
    pd.testing.assert_frame_equal(read, frame, check_dtype=False, check_categorical=False)
    path.write_bytes(b"\xff" * 999)
    with pytest.raises(ValueError, match=f"not a readable .{suffix} file"):
        open_table(path)


def test_labelled_codes_are_levels_unless_the_labels_mark_only_a_few_values(tmp_path):
    labels = {"sex": {2: "woman", 1: "man", 9: "refused"}, "age": {99: "refused"}}
    frame = pd.DataFrame({"sex": [1, 2, 9], "age": [30, 99, 9], "y": 0.5})
    pyreadstat.write_sav(frame, tmp_path / "t.sav", variable_value_labels=labels)
    table = open_table(tmp_path / "t.sav", "--missing", "sex=9", "--missing", "99")
    read = table.columns(["sex", "age"])
    assert list(read["sex"].dropna()) == ["man", "woman"]
    np.testing.assert_array_equal(read["age"], [30, np.nan, 9])
    pd.testing.assert_frame_equal(table.columns(table.table(read).columns).astype(str), read.astype(str))


@pytest.mark.parametrize(
    ("code", "cells"),
    [("-200", ["-200", "-200,0", "-200.00"]), ("-99.9", ["-99,9", "-99.90"]), ("refused", ["Refused"])],
)
def test_a_missing_code_matches_in_any_spelling(tmp_path, code, cells):
    (tmp_path / "t.csv").write_text("x;y\n2,5;1\n" + "".join(f"{cell};1\n" for cell in cells))
    values = open_table(tmp_path / "t.csv", "--missing", code).columns(["x"])["x"]
    np.testing.assert_array_equal(values, [2.5] + [np.nan] * len(cells))


def test_a_final_period_makes_no_new_level_unless_the_model_knows_both():
    cells = pd.Series(["south", "South.", "south"])
    assert list(categories(cells)) == ["south"] * 3
    assert list(categories(cells, ["south", "South."])) == list(cells)
