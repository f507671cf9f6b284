"""Leave out what a reader cannot see."""

import re
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

from curation_assets.stages.extract.blocks.markup.nodes import parent_of
from curation_assets.stages.extract.blocks.markup.styles import Effect, Styled

if TYPE_CHECKING:
    from turbohtml import Document, Element

_WITHOUT_TEXT = ":not(:has(p, h1, article, main, table))"
_NEVER_TEXT = (
    *(
        "head",
        "title:not(svg *)",
        "style",
        "template",
        "canvas",
        "iframe",
        "noframes",
        "noembed",
        "source",
        "select",
        "datalist",
    ),
    *("rt", "rp", 'script:not([type^="math/tex"])'),
    # Older highlighters take their code from a text area.
    'textarea:not([name="code"][class])',
    # Some drawings are formulas, or icons whose label is a cell's value.
    "svg:not(:is(td, th, mjx-container) *, [data-latex], [data-formula], "
    ':has(> [data-latex], > g > [data-mml-node], > title[id^="MathJax"]))',
    # A plain menu or a site's footer is never content, and only adds work.
    f"nav{_WITHOUT_TEXT}",
    f'ul:is([class*="menu"], [class*="nav"], :is(nav, footer) *):has(> li > a){_WITHOUT_TEXT}',
    "footer:has(ul, nav, form):not(:is(article, main, blockquote, section) *, :has(h1, article, main, ol))",
)
# Links to a heading from the heading itself.
_PERMALINKS = "a:is(.headerlink, .hash-link, .header-anchor, .copiable-anchor)"
_FOR_SCREEN_READERS = ".sr-only, .screen-reader-text, .visually-hidden, .visuallyhidden"
_UNSEEN = (
    f'span[class]:is({_FOR_SCREEN_READERS}, [class="hidden"], [class="d-none"], .mw-editsection, .sortkey, '
    '.tooltiptext, .tooltip-content, [role="tooltip"], [class^="material-"][class*="icons"], [class*="l-symbols"])',
    f"p[class]:is({_FOR_SCREEN_READERS})",
    # An icon font draws the word `star` as a star.
    'i[class*="material-"]',
)
_ANCHOR_SIGNS = "#¶§🔗\uf0c1\u200b \n"
# The names of what a click or a scroll brings into view.
_PANEL = re.compile(
    r"(?<![a-z])(?:tab(?!le)|pane|step|page\W?\d)|accord|collaps|faq|answer|solution|spoiler|toggle|expand|more|full"
    r"|slide|transcript|footnote|abstract|descri|region|until-found|paywall|defer|animat|fade|\bwow\b|\bs:\d"
)
_PANELS = re.compile(r"accord|collaps|faq|spoiler|toggle|tabs")
_SENTENCE, _ARTICLE = 80, 1000


def remove_furniture(document: "Document") -> None:
    """This comes first, since it leaves every later search a third less to go through."""
    for element in [element for selector in _NEVER_TEXT for element in document.select(selector)]:
        element.extract()


def remove_hidden(document: "Document", styled: Styled) -> None:
    unwanted = document.select("svg") + document.select("script")
    unwanted += [link for link in document.select(_PERMALINKS) if not link.text.strip(_ANCHOR_SIGNS)]
    unseen = [
        *(element for selector in _UNSEEN for element in document.select(selector)),
        *styled[Effect.OUT_OF_SIGHT],
        # Containers use a size of zero to close gaps, and their children set it again.
        *(element for element in styled[Effect.TINY] if not element.select_one("[class], [style], li, td, div")),
    ]
    # A transparent container is nearly always waiting to fade in.
    transparent = [element for element in styled[Effect.TRANSPARENT] if len(element.attrs) == 1]
    undisplayed = styled[Effect.UNDISPLAYED]
    invisible = styled[Effect.INVISIBLE] + styled[Effect.COLLAPSED] + transparent

    for element in unwanted:
        element.extract()
    for element in unseen:
        if element.tag not in ("html", "body"):
            element.clear()
    page_size = cache(lambda: len(document.text))
    for element in invisible:
        if not _can_be_revealed(element, page_size):
            element.clear()
    for element in undisplayed:
        if not _can_be_revealed(element, page_size):
            element.extract()


def _can_be_revealed(element: "Element", page_size: Callable[[], int]) -> bool:
    """Whether it is a closed tab or answer, or the page itself until its scripts have run. The model judges those."""
    if element.tag in ("html", "body"):
        return True
    if not (size := len(element.text)):
        return False
    if _PANEL.search(_names(element)):
        return element.tag not in ("span", "a") or size > _SENTENCE
    if element.tag in ("span", "a", "p"):
        return False
    if size > _SENTENCE and (
        size > page_size() / (4 if size > _ARTICLE else 2) or element.find(["h1", "main", "article"])
    ):
        return True
    around = parent_of(element)
    return element.attr("aria-labelledby") is not None or bool(around and _PANELS.search(_names(around)))


def _names(element: "Element") -> str:
    return " ".join([(element.attr(name) or "")[:200] for name in element.attrs if name != "style"]).lower()
