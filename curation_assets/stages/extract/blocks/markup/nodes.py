"""Small steps through the parsed page. Each looks only a short way, so that a page's cost stays linear in its size."""

from collections.abc import Iterable
from itertools import islice
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from turbohtml import Element, Node

BLOCKS = "p, div, li, td, th, h1, h2, h3, h4, h5, h6, pre, dd, dt, blockquote, body"
_REACH = 4
_CONTEXT = 16


def parent_of(node: "Node") -> "Element | None":
    from turbohtml import Element

    return parent if isinstance(parent := node.parent, Element) else None


def neighbours(node: "Node") -> list["Node"]:
    """The nearest sibling with text on each side."""
    sides = node.previous_siblings, node.next_siblings
    return [other for side in sides for other in islice(with_text(islice(side, _REACH)), 1)]


def with_text(nodes: Iterable["Node"]) -> Iterable["Node"]:
    from turbohtml import Text

    return (node for node in nodes if (node.data.strip() if isinstance(node, Text) else any(node.stripped_strings)))


def text_beside(node: "Node", after: bool) -> str:
    """The few characters that stand right before or after a node, on its line."""
    from turbohtml import Comment, Element

    for _ in range(_REACH):
        for sibling in islice(node.next_siblings if after else node.previous_siblings, _REACH):
            if isinstance(sibling, Element) and sibling.matches(f"{BLOCKS}, br"):
                return ""
            if not isinstance(sibling, Comment) and (text := sibling.text):
                return text[:_CONTEXT] if after else text[-_CONTEXT:]
        if not (parent := parent_of(node)) or parent.matches(BLOCKS):
            break
        node = parent
    return ""


def has_newlines(element: "Element") -> bool:
    return "\n" in element.text.strip()
