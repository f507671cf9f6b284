"""Table cells whose value is an icon, such as a tick."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from turbohtml import Document

_ICON = "img[alt], [aria-label], [title], svg > title, .sr-only, .visually-hidden, .screen-reader-text"
_MAX_LABEL = 40


def label_icons(document: "Document") -> None:
    """A cell without text takes the label of its icon, in a row that has text. An icon to click is no value."""
    for table in document.select("table:not(:has(table))"):
        if len(table.select("tr")) < 2:
            continue
        for icon in table.select(_ICON):
            label = (icon.attr("alt") or icon.attr("aria-label") or icon.attr("title") or icon.text).strip()
            cell = icon.closest("td, th")
            if cell and cell.parent and 0 < len(label) <= _MAX_LABEL and cell.text.strip() in ("", label):
                if cell.parent.text.strip() and not icon.closest("a, button"):
                    cell.text = label
