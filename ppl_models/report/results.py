"""`compare` and `diagnose` as users call them, with results that display and write themselves.

The report is imported on use, because Matplotlib takes longer to load than most comparisons take.
"""

import functools
import os
from collections.abc import Callable
from typing import Any

from ..evaluation.checks import diagnosis, findings
from ..evaluation.comparison import ranking
from .page import Section, render, score_section, write_page

PathLike = str | os.PathLike[str] | None


class Comparison(ranking.Comparison):
    __doc__ = ranking.Comparison.__doc__

    def to_html(self, path: PathLike = None, *, title: str | None = None) -> str | None:
        """Write one self-contained page, or return it if there is no path."""
        from .sections import comparison_report

        report = comparison_report(self)
        # A reader who stops at the conclusion must still learn of faults in the data or the best model.
        urgent = [each for section in report.sections if section.urgent for each in section.findings]
        cautions = [*self.cautions, *(each.message for each in urgent if each.level == "problem")]
        return write_page(
            render(
                [*report.sentences, self.conclusion],
                cautions,
                report.sections,
                title or f"Predicting {self.sample.y.name}",
            ),
            path,
        )

    def _repr_html_(self) -> str:
        return render([self.conclusion], self.cautions, [score_section(self)])


class Diagnosis(findings.Diagnosis):
    __doc__ = findings.Diagnosis.__doc__

    def to_html(self, path: PathLike = None, *, title: str | None = None) -> str | None:
        """Write one self-contained page, or return it if there is no path."""
        from .sections import diagnosis_report

        report, cautions = diagnosis_report(self), [each.message for each in self.problems]
        return write_page(
            render(
                [*report.sentences, self.conclusion],
                cautions,
                report.sections,
                title or f"A model of {self.model.outcome_name_}",
            ),
            path,
        )

    def _repr_html_(self) -> str:
        return render([self.conclusion], [], [Section("Findings", findings=self.findings)])


def _returning[**Arguments, Result](
    result: type[Result], function: Callable[Arguments, Any]
) -> Callable[Arguments, Result]:
    @functools.wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        return result(**vars(function(*args, **kwargs)))

    return call


compare = _returning(Comparison, ranking.compare)
diagnose = _returning(Diagnosis, diagnosis.diagnose)
