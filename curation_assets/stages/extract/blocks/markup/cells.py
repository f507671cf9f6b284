"""Table cells whose value is an icon, such as a tick."""

from functools import cache
from typing import TYPE_CHECKING

from curation_assets.stages.extract.blocks.markup.nodes import parent_of

if TYPE_CHECKING:
    from turbohtml import Document, Element

# An icon to click is no value.
_ICON = ":is(img[alt], [aria-label], [title], svg > title, .sr-only, .visually-hidden):not(a, a *, button, button *)"
_MAX_LABEL = 40


def label_icons(document: "Document") -> None:
    """A cell without text takes the label of its icon, in a row that has text."""
    if not (tables := document.select("table:has(tr + tr, thead):not(:has(table))")):
        return
    has_text = cache(lambda element: any(element.stripped_strings))
    labels: dict[Element, str] = {}
    for icon in (icon for table in tables for icon in table.select(_ICON)):
        label = (icon.attr("alt") or icon.attr("aria-label") or icon.attr("title") or icon.text).strip()
        if (cell := icon.closest("td, th")) and 0 < len(label) <= _MAX_LABEL and has_text(parent_of(cell)):
            is_empty = not has_text(cell) or (
                icon.text.strip() == label and len(cell) < 8 and cell.text.strip() == label
            )
            if is_empty:
                labels.setdefault(cell, label)
    for cell, label in labels.items():
        cell.text = label
