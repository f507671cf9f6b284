"""MediaWiki's markup as Markdown.

The steps are: set verbatim elements aside, expand templates and links from the inside out, turn lists, headings and
tables into HTML, and render that. Each takes linear time, whatever is left unclosed.
"""

import html
import re
from collections.abc import Mapping

from curation_assets.io.markup import fenced, markdown_of
from curation_assets.io.wikitext.blocks import as_html
from curation_assets.io.wikitext.templates import INFOBOX, expand_template

MAX_DEPTH = 40
"""MediaWiki has long had the same limit on templates inside templates."""

_MEDIA_AND_CATEGORIES = ("6", "14")
_LEFT_OUT = """ref references gallery imagemap timeline score graph mapframe maplink templatestyles templatedata
includeonly inputbox categorytree indicator hiero section"""
_VERBATIM = "nowiki math chem ce pre source syntaxhighlight"
_ELEMENT = re.compile(rf"<!--|<({'|'.join(f'{_LEFT_OUT} {_VERBATIM}'.split())})(\s[^<>]*|/)?>", re.IGNORECASE)
# Control characters, which XML cannot hold, stand in for what is set aside.
_ASIDE = re.compile("\x01([0-9]{1,9})\x02|[\x01-\x03]")
_PLAIN_LINK = re.compile(r"\[\[(?:[^\[\]{}|:\n]*\|)?([^\[\]{}|:=\n]+)\]\]")
_BRACKET = re.compile(r"(\{\{|\}\}|\[\[|\]\](?!\](?!\])))")
_OPENER = {"}}": "{{", "]]": "[["}
_MEDIA_FILE = re.compile(r":[^|]*\.(?:jpe?g|png|svg|gif|tiff?|webp|og[gav]|webm)\s*(?:\||$)", re.IGNORECASE)
_LANGUAGE = re.compile(r"[a-z]{2,3}(?:-[a-z-]+)?|simple")
_EXTERNAL_LINK = re.compile(r"\[(?:https?:|ftp:|mailto:|(?=//))[^\s\[\]]*+ *+([^\[\]\n]*+)\]")
_MARKS = re.compile(r"'{5}|'''(?!')|(?<!')''(?!')|__[A-Z_]{3,30}__")
_TAGS = """a abbr b bdi big blockquote br caption center cite code data dd del dfn div dl dt em font h[1-6] hr i ins kbd
li mark noinclude ol onlyinclude p poem q rb rp rt ruby s samp small span strike strong sub sup table td th time tr tt
u ul var"""
_NOT_A_TAG = re.compile(rf"<(?!/?(?:{'|'.join(_TAGS.split())})(?:\s[^<>\n]*+)?/?>)", re.IGNORECASE)
# An unknown template is guessed to show its argument, unless it stands on a line of its own, as boxes and banners do.
_GUESS_ALONE = re.compile(r"^[*: ]*+(?>(?:<data>[^<\n]*+</data> *+)+)$", re.MULTILINE)
# What is left of a bracket once the pronunciation in it is gone.
_REMAINS = re.compile(
    r" \((?>(?: ?[;,])*) ?(?:years? ago)?\)|(?<=\()(?>(?: ?[;,])*) |(?<=[\w)]) (?=[,.](?: [^.]|\n)|\))|,(?=,)"
)
_OTHER_BULLET = re.compile(r"^( *)\* ", re.MULTILINE)
_INFOBOX = re.compile(f"{INFOBOX}([^{INFOBOX}]*){INFOBOX}")
_EMPTY_SECTION = re.compile(r"^(#+) .*\n*+(?=\Z|(?!\1#)#+ )", re.MULTILINE)


class TooComplex(Exception):
    """A page is past a limit."""


class Wiki:
    def __init__(self, namespaces: Mapping[str, str]) -> None:
        """`namespaces` are the wiki's own names for them, by their numbers."""
        self._namespaces = {name.lower() for name in namespaces.values() if name}
        local = (namespaces.get(number, "file").lower() for number in _MEDIA_AND_CATEGORIES)
        self._unshown = {"file", "image", "category", *local}

    def is_article(self, title: str, namespace: str | None) -> bool:
        """Dumps from before 2012 give no namespace but in the title."""
        prefix, colon, _ = title.partition(":")
        return namespace == "0" if namespace else not (colon and prefix.lower() in self._namespaces)

    def markdown(self, source: str, title: str = "") -> str:
        aside: dict[str, str] = {}
        text = self._expand(_PLAIN_LINK.sub(r"\1", _set_aside(source, aside)), title)
        text = _GUESS_ALONE.sub("", _infoboxes_below_lead(text))
        text = _NOT_A_TAG.sub("&lt;", _MARKS.sub("", _EXTERNAL_LINK.sub(r"\1", text)))
        text = _OTHER_BULLET.sub(r"\1- ", _REMAINS.sub("", markdown_of(as_html(text)) + "\n"))
        for _ in range(3):  # A section may hold nothing but empty ones.
            text = _EMPTY_SECTION.sub("", text)
        return _ASIDE.sub(lambda mark: aside.get(mark[1], ""), text).strip()

    def _expand(self, text: str, title: str) -> str:
        """A bracket that is never closed, or never opened, is left out."""
        brackets: list[str] = []
        contents: list[list[str]] = [[]]
        for place, piece in enumerate(_BRACKET.split(text)):
            if place % 2 == 0:
                contents[-1].append(piece)
            elif piece not in _OPENER:
                brackets.append(piece)
                contents.append([])
                if len(brackets) > MAX_DEPTH:
                    raise TooComplex(f"its templates and links are nested deeper than the limit of {MAX_DEPTH}")
            elif _OPENER[piece] in brackets:
                inner = "".join(contents.pop())
                while brackets.pop() != _OPENER[piece]:
                    inner = "".join(contents.pop()) + inner
                made = expand_template(inner, title) if piece == "}}" else self._link_text(inner)
                contents[-1].append(made.replace("|", "&#124;"))
        return "".join(piece for content in contents for piece in content)

    def _link_text(self, link: str) -> str:
        target, bar, label = link.partition("|")
        prefix, colon, _ = target.partition(":")
        is_translation = not bar and _LANGUAGE.fullmatch(prefix)
        if colon and prefix and (prefix.strip().lower() in self._unshown or is_translation or _MEDIA_FILE.search(link)):
            return ""
        return (label or target.lstrip(":")).replace("=", "&#61;")


def _infoboxes_below_lead(text: str) -> str:
    """So that an article begins with its prose, as it does for a reader."""
    lead, mark, sections = text.partition("\n==")
    pieces = _INFOBOX.split(lead)
    return ("".join(pieces[::2]) + "\n" + "".join(pieces[1::2]) + mark + sections).replace(INFOBOX, "")


def _set_aside(source: str, aside: dict[str, str]) -> str:
    """The source without comments, footnotes and pictures, and with marks in place of formulas and code."""
    pieces, position = [], 0
    unclosed: set[str] = set()
    while opening := _ELEMENT.search(source, position):
        pieces.append(source[position : opening.start()])
        tag, attributes, position = (opening[1] or "").lower(), opening[2] or "", opening.end()
        if attributes.endswith("/") or tag in unclosed:
            continue
        closing = re.compile(rf"</{tag}\s*>" if tag else r"-->|\Z", re.IGNORECASE).search(source, position)
        if not closing:
            unclosed.add(tag)
            continue
        if tag in _VERBATIM.split():
            shown = _verbatim(tag, attributes, source[position : closing.start()])
            mark = f"\x01{len(aside)}\x02"
            pieces.append(f"<p>{mark}</p>" if shown.startswith("```") else mark)
            aside[str(len(aside))] = shown
        position = closing.end()
    return "".join(pieces) + source[position:]


def _verbatim(tag: str, attributes: str, content: str) -> str:
    if tag == "nowiki":
        return html.unescape(content)
    if tag in ("math", "chem", "ce"):
        formula = " ".join(content.split())
        formula = formula if tag == "math" else f"\\ce{{{formula}}}"
        return f"$${formula}$$" if "block" in attributes else f"${formula}$"
    if "inline" in attributes:
        return f"`{content}`"
    language = re.search(r"lang\s*=\s*[\"']?([\w+#-]+)", attributes)
    return fenced((html.unescape(content) if tag == "pre" else content).strip("\n"), language[1] if language else "")
