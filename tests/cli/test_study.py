"""The role that each column gets, before anything is fitted."""

import numpy as np
import pandas as pd
import pytest

from ppl_models.cli import build_parser
from ppl_models.cli.inputs import Input
from ppl_models.cli.study import Study

PAIRS = np.arange(60) // 2


def study(tmp_path, options="", **columns):
    path = tmp_path / "t.csv"
    pd.DataFrame(columns).assign(
        **{name: lambda t: t.index / 7 for name in "xy" if name not in columns}
    ).to_csv(path, index=False)
    args = build_parser().parse_args(["shift", str(path), str(path), "--outcome", "y", *options.split()])
    return Study.read(Input(path, ["y"], args), args)


@pytest.mark.parametrize(
    ("name", "values", "options", "is_group"),
    [
        ("patient_id", PAIRS, "", True),
        ("patient_id", PAIRS, "--predictors x", True),
        ("mrn", [f"P{k:03}" for k in PAIRS], "", True),
        ("mrn", [f"P{k:03}" for k in PAIRS], "--predictors x", False),
        ("job", [f"job number {k}" for k in PAIRS], "", False),
        ("spouse_id", np.where(PAIRS < 10, PAIRS, np.nan), "", False),
    ],
)
def test_only_a_plain_identifier_is_the_group_unasked(tmp_path, name, values, options, is_group):
    assert study(tmp_path, options, **{name: values}, y=np.sin(PAIRS)).group == (name if is_group else None)


@pytest.mark.statistical
@pytest.mark.parametrize("rows", [300, 3000])
@pytest.mark.parametrize("has_classes", [False, True], ids=["numbers", "classes"])
@pytest.mark.parametrize("effect", [0, 1.5])
def test_an_identifier_is_the_group_unasked_only_if_the_outcomes_favour_it(
    tmp_path, rng, capsys, rows, has_classes, effect
):
    patient, x = np.arange(rows) // 6, rng.normal(size=rows)
    y = x + effect * rng.normal(size=rows)[patient] + rng.normal(size=rows)
    columns = {"patient_id": patient, "x": x, "y": np.where(y > 0, "well", "ill") if has_classes else y}
    unasked = study(tmp_path, **columns)
    assert (unasked.group, unasked.predictors) == ("patient_id" if effect else None, ["x"])
    assert ("--groups none" if effect else "--groups patient_id") in "".join(capsys.readouterr())
    assert study(tmp_path, "--groups patient_id", **columns).group == "patient_id"


@pytest.mark.parametrize(
    ("other", "options", "levels", "notice"),
    [
        ("", "", ["EU", "NA"], "blanks too, so its 'NA' is a level"),
        ("", "--missing region=NA", ["EU"], None),
        ("AS", "", ["AS", "EU"], "has 'NA', read as missing"),
        ("AS", "--categorical region", ["AS", "EU", "NA"], None),
    ],
)
def test_na_is_a_level_where_gaps_are_blank(tmp_path, recwarn, other, options, levels, notice):
    frame = study(tmp_path, options, region=["EU", "NA", other] * 3).frame
    assert list(frame["region"].cat.categories) == levels
    assert [notice in str(each.message) for each in recwarn] == ([True] if notice else [])
