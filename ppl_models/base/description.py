"""A fitted model in words and equations, for a methods section."""

from collections.abc import Mapping, Sequence
from html import escape

Sections = Mapping[str, Sequence[str]]  # lines by heading


class Description(str):
    """Plain text, which a terminal and a notebook show as it is laid out."""

    @classmethod
    def of(cls, title: str, sections: Sections) -> Description:
        blocks = ["\n  ".join([heading, *lines]) for heading, lines in sections.items() if lines]
        return cls("\n\n".join([title, *blocks]))

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return f'<pre style="white-space: pre-wrap">{escape(self)}</pre>'
