"""Tables as people save them give the clean table, or a message that names the cause."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ppl_models.cli import build_parser
from ppl_models.cli.cells import Spelling, categories, parse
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
    "'0:30' in row 2": "size,café,day,y\n" + "".join(f"{hour}:30,a,2024-01-01,1\n" for hour in range(12)),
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
    np.testing.assert_array_equal(parse(cells, Spelling(None, None)), np.array(cents) / 100)


def test_codes_are_categories_and_match_however_they_are_written():
    assert list(parse(pd.Series(["02134", "10001"]), Spelling("point", None))) == ["02134", "10001"]
    assert list(categories(pd.Series(["1", "2.0", "3"]), ["01", "02"])) == ["01", "02", "3"]


def test_a_workbooks_own_numbers_ignore_the_decimal_option(tmp_path):
    pd.DataFrame({"y": [1.125, 2.375]}).to_excel(tmp_path / "t.xlsx")
    assert list(open_table(tmp_path / "t.xlsx", "--decimal", "comma").columns(["y"])["y"]) == [1.125, 2.375]


def test_identifiers_are_told_from_measurements(tmp_path):
    rng = np.random.default_rng(0)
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
