"""What a diagnosis is made of."""

import textwrap
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any, Literal

import pandas as pd

from ...data.tables import Table
from ..overlap import Overlap

Level = Literal["ok", "note", "problem"]


@dataclass(frozen=True)
class Finding:
    """One check: its figure, what that means and, unless all is well, what to do about it."""

    name: str
    level: Level
    value: float
    message: str
    advice: str = ""

    @classmethod
    def check(cls, name: str, failed: bool, value: float, message: str, advice: str) -> Finding:
        return cls(name, "problem" if failed else "ok", float(value), message, advice if failed else "")

    def __str__(self) -> str:
        return textwrap.fill(f"{self.level:<8}{self.message} {self.advice}", 100, subsequent_indent=" " * 8)


def worst_first(findings: list[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: ("problem", "note", "ok").index(finding.level))


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis:
    """Findings, problems first. `diagnosis["r_hat"]` is one by name; `overlap.balance` has each column."""

    model: Any
    findings: list[Finding]
    target: Table | None
    overlap: Overlap | None

    @property
    def problems(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.level == "problem"]

    @property
    def ok(self) -> bool:
        return not self.problems

    @property
    def table(self) -> pd.DataFrame:
        return pd.DataFrame([asdict(finding) for finding in self.findings]).set_index("name")

    @property
    def conclusion(self) -> str:
        count = len(self.problems)
        found = f"{count} problem{'s' * (count > 1)}" if count else "no problem"
        return f"{type(self.model).__name__}: {found} found."

    def __iter__(self) -> Iterator[Finding]:
        return iter(self.findings)

    def __getitem__(self, name: str) -> Finding:
        return {finding.name: finding for finding in self.findings}[name]

    def __repr__(self) -> str:
        return "\n".join([self.conclusion, *map(str, self.findings)])
