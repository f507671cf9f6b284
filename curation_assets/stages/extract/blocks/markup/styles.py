"""What an element's `style` or `hidden` attribute does to its text. Style sheets are not read."""

import re
from collections import defaultdict
from enum import IntEnum, auto
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from turbohtml import Document, Element


class Effect(IntEnum):
    UNDISPLAYED = auto()
    INVISIBLE = auto()
    """It keeps its place, as a table's cell must."""
    COLLAPSED = auto()
    OUT_OF_SIGHT = auto()
    """Off the screen, clipped to nothing or coloured like its background, and so never meant to be shown."""
    TRANSPARENT = auto()
    TINY = auto()
    STRUCK = auto()
    RAISED = auto()
    LOWERED = auto()
    MONOSPACED = auto()
    PREFORMATTED = auto()
    LINE_BREAKS = auto()
    """Line breaks show, and long lines wrap."""


Styled = dict[Effect, list["Element"]]

_NOTHING = r"(?:0*\.?0+[a-z%]*|(?:0?\.\d+|1)p[xt])"
_FAR = r"-(?:\d{4,}|[5-9]\d\d|\d{3}(?=r?em|vw|vh))[a-z%]*"
_CLIPPED = r"(?=.*;overflow(?:-[xy])?:(?:hidden|clip);)"
# Each is matched against declarations without spaces, in lower case, and with a semicolon on both sides.
_PATTERNS = {
    Effect.UNDISPLAYED: r".*;display:none;(?!(?:.*;)?display:)",
    Effect.INVISIBLE: r"(?!.*animation).*;(?:content-)?visibility:(?:hidden|collapse);",
    Effect.COLLAPSED: rf"{_CLIPPED}(?!.*;padding-(?:top|bottom):[\d.]+%).*;(?:max-)?(?:height|width):{_NOTHING};",
    Effect.OUT_OF_SIGHT: (
        rf".*;(?:(?:margin(?:-left|-top)?|text-indent):{_FAR}|clip:rect\((?:[01](?:px)?,?)+\)|clip-path:inset\((?:50|100)%\));"
        rf"|(?=.*;position:(?:absolute|fixed|relative);).*;(?:left|top|right):{_FAR};"
        r"|(?!.*background).*;color:transparent;|.*;transform:scale\(0\);"
        r"|(?=.*?;color:(#\w+|white|black|rgb\([\d,]+\));).*;background(?:-color)?:\1;"
    ),
    Effect.TRANSPARENT: r"(?!.*(?:transform|transition|animation)).*;opacity:0(?:\.0+)?;",
    Effect.TINY: rf".*;font(?:-size)?:{_NOTHING}[;/]",
    Effect.STRUCK: r".*;text-decoration(?:-line)?:[^;]*line-through",
    Effect.RAISED: r".*;vertical-align:super;",
    Effect.LOWERED: r".*;vertical-align:sub;",
    Effect.MONOSPACED: r".*;font(?:-family)?:[^;]*(?:monospace|courier|consolas|menlo|monaco)",
    Effect.PREFORMATTED: r".*;white-space:pre;",
    Effect.LINE_BREAKS: r".*;white-space:(?:pre-wrap|pre-line|break-spaces);",
}
_MATCHERS = [(effect, re.compile(pattern).match) for effect, pattern in _PATTERNS.items()]
# Nearly all styles have no effect, and are spared the patterns above by this one.
_HINT = re.compile(
    rf";(?:display:n|[\w-]*visibility:[hc]|overflow[^;]*:[hc]|[\w-]+:{_FAR}|clip|opacity:0|font(?:-size)?:{_NOTHING}[;/]"
    r"|vertical-align:su|white-space:[pb]|transform:scale|color:|font[^;]*(?:mon|courier|consolas|menlo)|[^;]*line-thr)"
)
_MAX_STYLE = 2000


def styled_elements(document: "Document") -> Styled:
    """The elements that have each effect, in document order."""
    styled: Styled = defaultdict(list)
    for element in document.select("[style], [hidden]"):
        style = "display:none" if "hidden" in element.attrs else element.attr("style") or ""
        for effect in _effects(style[:_MAX_STYLE]):
            styled[effect].append(element)
    return styled


@lru_cache(maxsize=4096)
def _effects(style: str) -> tuple[Effect, ...]:
    declarations = ";" + "".join(style.lower().split()).replace("!important", "") + ";"
    return tuple(effect for effect, match in _MATCHERS if match(declarations)) if _HINT.search(declarations) else ()
