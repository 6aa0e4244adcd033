"""What a model infers about how a study was run, or suspects, and the argument that settles it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from ...core.notices import listed


@dataclass(frozen=True)
class Reading:
    """An `adopted` reading changes the fit. It is saved with the model, so it names no row."""

    name: Literal["codes", "copies", "subjects", "bounds", "gross_outcomes"]
    count: int  # of the rows that it concerns
    adopted: bool
    seen: str
    consequence: str  # the rest of the sentence that `seen` begins
    advice: str

    @property
    def message(self) -> str:
        return self.seen + self.consequence

    def __str__(self) -> str:
        return f"{self.message} {self.advice}"


class ReadingWarning(UserWarning):
    def __init__(self, reading: Reading, rows: Sequence[object] = ()) -> None:
        super().__init__(reading, rows)
        self.reading, self.rows = reading, rows

    def __str__(self) -> str:
        reading, where = self.reading, f" in rows {listed(self.rows)}" if len(self.rows) else ""
        return f"{reading.seen}{where}{reading.consequence} {reading.advice}"


def of_codes(codes: Mapping[str, Sequence[float]], count: int, adopted: bool) -> Reading:
    """One reading for all columns, since a questionnaire's share their codes."""
    (name, values), *others = codes.items()
    shown = ", ".join(f"{value:g}" for value in values)
    seen, rest = (
        f"Column {name!r} has {shown}",
        ", far from its other values, which looks like a code for missing.",
    )
    rest += f" The same holds for {listed(other for other, _ in others)}." if others else ""
    if not adopted:
        return Reading("codes", count, False, seen, rest, "If it is one, recode or drop those rows.")
    advice = f"Pass missing={{{name!r}: [{shown}]}} to declare codes, or missing={{}} for none."
    return Reading("codes", count, True, seen, f"{rest} It is read as a missing value.", advice)


def of_copies(count: int, adopted: bool) -> Reading:
    seen = f"{count:,} rows look like copies of others"
    if adopted:
        advice = "If all rows are independent, pass groups=[]."
        return Reading("copies", count, True, seen, ", and count as no new evidence.", advice)
    advice = (
        "If they are, the intervals are too narrow: drop them, or name their groups=. If not, pass groups=[]."
    )
    return Reading("copies", count, False, seen, ".", advice)


def of_subjects(columns: Sequence[str], count: int, adopted: bool) -> Reading:
    seen = f"Rows that agree in {listed(columns)} look like one subject's"
    rest = ", and are fitted as a group." if adopted else ", which would make the intervals too narrow."
    advice = "Name the column of subjects with groups=, or pass groups=[] if all rows are independent."
    return Reading("subjects", count, adopted, seen, rest, advice)


def of_bounds(outcome: str, low: float | None, high: float | None, count: int) -> Reading:
    ends = [f"{side} {end:g}" for side, end in [("below", low), ("above", high)] if end is not None]
    pair = ", ".join("None" if end is None else f"{end:g}" for end in (low, high))
    seen = f"The outcome {outcome!r} is taken never to lie {' or '.join(ends)}"
    advice = f"Pass bounds=({pair}) to declare that, or bounds=(None, None) if it can."
    return Reading("bounds", count, True, seen, ".", advice)


def of_far_outcomes(outcome: str, values: Sequence[float], adopted: bool) -> Reading:
    seen, rest = f"The outcome {outcome!r} is far from all others", f", with {listed(sorted(set(values)))}."
    advice = "If the value is a code for missing, drop those rows."
    if adopted:
        rest += " Those rows get a part of their own, which counts in the mean and moves no slope."
        advice += " To fit them with the rest, pass missing={}."
    return Reading("gross_outcomes", len(values), adopted, seen, rest, advice)
