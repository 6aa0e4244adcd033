"""The records of format 3 as those of format 4."""

from ..records import Record
from ..registry import LINES
from . import stacked


def upgrade(old: Record) -> Record:
    if old.tag in ("part", "law"):
        from . import personalized

        return (personalized.upgrade_part if old.tag == "part" else personalized.upgrade_law)(old.fields)
    old = stacked.upgrade(old)
    if old.tag == "coded design":
        return Record("format 3 coded design", old.fields)
    if old.tag in LINES and getattr(old.fields.get("design_"), "tag", None) == "format 3 coded design":
        return Record(f"format 3 coded {old.tag}", old.fields)
    if rows := old.fields.get("left_out_"):
        seen, rest = "Some outcomes are far from all others", ", and are modelled apart."
        advice = "They count in the mean and move no slope. If they are errors or codes, correct them."
        reading = {"name": "gross_outcomes", "count": len(rows), "adopted": True}
        said = Record("reading", reading | {"seen": seen, "consequence": rest, "advice": advice})
        return Record(old.tag, old.fields | {"readings_": (said,)})
    return old
