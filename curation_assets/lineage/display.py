"""How results print: as aligned text in a terminal, and as tables in a notebook."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import Any, Generic, TypeVar

T = TypeVar("T")

Rows = Iterable[Sequence[Any]]

_WIDEST = 400


class Displayed:
    """A result that describes itself as labelled rows."""

    def rows(self) -> Rows:
        raise NotImplementedError

    def __repr__(self) -> str:
        cells = _cells(self.rows())
        widths = [max(len(row[n]) for row in cells if n < len(row) - 1) for n in range(max(map(len, cells)) - 1)]
        lines = (
            [*(cell.ljust(width) for cell, width in zip(row[:-1], widths, strict=False)), row[-1]] for row in cells
        )
        return "\n".join("  ".join(line).rstrip() for line in lines)

    def _repr_html_(self) -> str:
        # Notebooks typeset what lies between dollar signs, unless a class tells them not to.
        cell = '<td class="tex2jax_ignore mathjax_ignore" style="text-align: left">{}</td>'
        rows = ("".join(cell.format(escape(text)) for text in row) for row in _cells(self.rows()))
        return "<table>" + "".join(f"<tr>{row}</tr>" for row in rows) + "</table>"


class DisplayedList(list[T], Generic[T]):
    """A list of results, each of which prints itself."""

    def __repr__(self) -> str:
        return "\n\n".join(map(repr, self)) or "[]"

    def _repr_html_(self) -> str:
        return "".join(each._repr_html_() for each in self if isinstance(each, Displayed))


def _cells(rows: Rows) -> list[list[str]]:
    return [[_text(value) for value in row] for row in rows]


def _text(value: Any) -> str:
    match value:
        case None:
            return ""
        case bool():
            return "yes" if value else "no"
        case int():
            return f"{value:,}"
        case float():
            return f"{value:.4g}"
        case dict():
            return ", ".join(f"{name} {_text(item)}" for name, item in value.items())
        case list() | tuple():
            return ", ".join(map(_text, value))
    text = "".join(c if c.isprintable() else " " for c in str(value)[: _WIDEST + 1])
    return text if len(text) <= _WIDEST else text[:_WIDEST] + "…"
