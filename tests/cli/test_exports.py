"""What other programs leave in the tables that they export."""

import pandas as pd
import pytest

from .test_reading import CLEAN, assert_clean, open_table


@pytest.mark.parametrize("row", ["-,,,-", "---,---,---,---"])
def test_a_row_of_dashes_is_no_row(tmp_path, row):
    (path := tmp_path / "t.csv").write_text(CLEAN.replace("y\n", f"y\n{row}\n", 1), "utf-8")
    assert_clean(path)


def test_padding_with_nul_makes_no_new_level(tmp_path):
    (path := tmp_path / "t.csv").write_text("site,y\neast\0,1\neast,2\neast,3\nwest,4\n")
    assert list(open_table(path).columns(["site"])["site"]) == ["east"] * 3 + ["west"]


def test_a_file_that_is_no_sas_table_is_named(tmp_path):
    pd.DataFrame({"y": range(999)}).to_csv(path := tmp_path / "t.sas7bdat")
    with pytest.raises(ValueError, match=r"not a readable \.sas7bdat file"):
        open_table(path)
