"""A parsed page as blocks of text in a tree of elements: all that the model and the renderer see of it."""

import re
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from curation_assets.stages.extract.blocks.elements import Elements, Numbers, read_elements
from curation_assets.stages.extract.blocks.markup.rewriting import rewrite
from curation_assets.stages.extract.blocks.segments import END, segment
from curation_assets.stages.extract.blocks.wording import Wording, read_wording
from curation_assets.text.buffers import Bytes

if TYPE_CHECKING:
    from turbohtml import Document, Html

_GENRES = (
    re.compile("forum|thread|topic|discuss|question|communit|bbs|board|/t/|qapage"),
    re.compile("(?<!_)article|blog|news|/20"),
    re.compile("product|collection|categor|shop"),
)
_NUMBER = re.compile(r" *[-+]?[0-9]{1,9}")


class PageOutline(NamedTuple):
    text: Bytes
    blocks: Numbers
    tree: Numbers
    elements: Elements
    wording: Wording
    summary: Wording
    """The wording of the page's title and of its description."""
    genre: tuple[bool, ...]
    """Whether the address, and whether the metadata, suggest a discussion, an article and a shop."""
    xml: bytes

    def texts(self) -> list[str]:
        return [self.text[start:end].tobytes().decode() for start, end in self.blocks[: END + 1].T]

    def start_tag(self, element: int) -> bytes:
        """For the few attributes that matter only once an element is known to be content."""
        start = self.elements.start[element]
        return self.xml[start : self.xml.index(b">", start)]

    def attribute(self, element: int, name: str) -> str:
        return self.start_tag(element).partition(f' {name}="'.encode())[2].partition(b'"')[0].decode()

    def number(self, element: int, name: str) -> int | None:
        return int(found[0]) if (found := _NUMBER.match(self.attribute(element, name))) else None


def outline(document: "Document", url: str | None, page_types: Sequence[str] = ()) -> PageOutline:
    """This changes the document, which is of no use afterwards."""
    title = document.select_one("title")
    meta = document.select_one('meta:is([name="description" i], [property="og:description"])')
    description = (meta.attr("content") if meta else None) or ""
    summary = [(title.text if title else "").encode(), description.encode()]

    rewrite(document)
    root = document.root
    assert root, "the parser supplies any missing <html>"
    serialised = root.serialize(_as_xml()).encode()
    xml = np.frombuffer(serialised, np.uint8)
    elements = read_elements(xml)
    text, blocks, tree = segment(xml, elements)
    summary_text = np.frombuffer(bytearray().join(summary), np.uint8)
    return PageOutline(
        text,
        blocks,
        tree,
        elements,
        read_wording(text, blocks[END]),
        read_wording(summary_text, np.array([len(summary[0]), len(summary_text)])),
        tuple(
            bool(genre.search(clue))
            for clue in ((url or "").lower(), " ".join(page_types).lower())
            for genre in _GENRES
        ),
        serialised,
    )


@cache
def _as_xml() -> "Html":
    from turbohtml import Html

    return Html(xml=True)
