"""What a template shows. A dump holds its call and not its output, so the common ones are written out here."""

import re
from collections.abc import Callable
from functools import lru_cache

from curation_assets.io.wikitext import quantities
from curation_assets.io.wikitext.quantities import Arguments, Named

Template = Callable[[Arguments, Named], str]

INFOBOX = "\x03"
"""This mark stands on both sides of an infobox's facts."""

_NAMED = re.compile(r"\s*+([^=<>\n]{1,60})=(.*)", re.DOTALL)
_INFOBOX_NAME = re.compile(r"info ?box|ficha de|taxobox|speciesbox|automatic taxobox|chembox|drugbox|geobox")
_LAYOUT_KEY = re.compile(
    r"image|img|logo|caption|alt\b|size|width|height px|map|style|colou?r|signature|flag|symbol|coat|pushpin|embed"
    r"|module|footnote|\bref|link|url|website|upright|align|class|display|^(lat|long?)[dmsnew ]{0,3}$|^name$"
)
_FILE_NAME = re.compile(r"\.(?:jpe?g|png|svg|gif|ogg|tiff?)\b", re.IGNORECASE)


def _each(*places: int, between: str = "") -> Template:
    return lambda arguments, named: between.join(arguments[p] for p in places if -len(arguments) <= p < len(arguments))


def _around(before: str, after: str = "") -> Template:
    return lambda arguments, named: before + "".join(arguments[:1]) + after


def _joined(between: str) -> Template:
    return lambda arguments, named: between.join(filter(None, arguments))


def _fixed(text: str) -> Template:
    return lambda arguments, named: text


def _quotation(arguments: Arguments, named: Named) -> str:
    text = named.get("text") or named.get("quote") or "".join(arguments[:1])
    author = named.get("author") or named.get("sign") or named.get("source") or "".join(arguments[1:2])
    return f"<blockquote>{text}{f'<p>— {author}' if author else ''}</blockquote>"


def _japanese(arguments: Arguments, named: Named) -> str:
    first, *others = [each for each in arguments if each] or [""]
    return f"{first} ({', '.join(others)})" if others else first


def _chemical(arguments: Arguments, named: Named) -> str:
    tags = ("sub" if each.isdecimal() else "sup" if re.fullmatch(r"\d*[+−-]", each) else "span" for each in arguments)
    return "".join(f"<{tag}>{each}</{tag}>" for tag, each in zip(tags, arguments, strict=True))


def _authors_and_year(arguments: Arguments, named: Named) -> str:
    return f"{' & '.join(arguments[:-1])} ({arguments[-1]})" if arguments else ""


def _as_of(arguments: Arguments, named: Named) -> str:
    return named.get("alt") or f"{'as' if named.get('lc') else 'As'} of {quantities.date(arguments, named)}"


def _list(arguments: Arguments, named: Named) -> str:
    items = (item.strip("*# ") for argument in arguments for item in argument.split("\n"))
    return ", ".join(filter(None, items))


_SYMBOLS = {"!": "|", "pipe": "|", "=": "&#61;", "'": "&#39;", "'s": "&#39;s", "·": " · ", "dot": " · ", "•": " • "}
_SYMBOLS |= {"ndash": "–", "mdash": "—", "mdashb": "—", "snd": " – ", "spnd": " – ", "spaced ndash": " – ", "pi": "π"}
_SYMBOLS |= {"nbsp": " ", "spaces": " ", "thinsp": " ", "break": "<br>", "br": "<br>", "eqm": "⇌", "times": "×"}

# Patterns for whole names in lower case. The first that matches counts.
_TEMPLATES: tuple[tuple[str, Template], ...] = (
    (r"convert|cvt|bbl to t", quantities.convert),
    (r"val", quantities.value),
    (r"s?frac|fraction", quantities.fraction),
    (r"(birth|death|start|end|film|release)[ -](date|year)( and age)?|dob|bda|dts|date table sorting", quantities.date),
    (r"as of", _as_of),
    (r"coord", quantities.coordinates),
    (r"e|x10\^", _around("×10<sup>", "</sup>")),
    (r"10\^", _around("10<sup>", "</sup>")),
    (r"sup|smallsup", _around("<sup>", "</sup>")),
    (r"sub", _around("<sub>", "</sub>")),
    (r"su", lambda arguments, named: f"<sub>{named.get('b', '')}</sub><sup>{named.get('p', '')}</sup>"),
    (r"sqrt|radic(al)?", lambda arguments, named: f"<sup>{''.join(arguments[1:2])}</sup>√({''.join(arguments[:1])})"),
    (r"abs", _around("|", "|")),
    (r"tmath", _around("$", "$")),
    (r"chem", _chemical),
    (r"co2", _fixed("CO<sub>2</sub>")),
    (r"(simple)?nuclide2?", _each(0, 1, between="-")),
    (r"angbr|angle bracket", _around("⟨", "⟩")),
    (r"circa|c\.", _around("c. ")),
    (r"us\$|usd", _around("US$")),
    (r"gbp|eur|inr|jpy|cny", _each(0)),
    (r"isbn", _around("ISBN ")),
    (r"yes|no|n/a|partial", _each(0)),
    (r"(b|block|c|r|pull )?quot(e|ation)( box)?|poem quote", _quotation),
    (r"nihongo\d?", _japanese),
    (r"zh|chinese", lambda arguments, named: next(filter(None, [*map(named.get, "cstp"), *arguments]), "")),
    (r"harvtxt|harvnb|harvard citation (text|no brackets)", _authors_and_year),
    (r"(u|ub|unbulleted |bulleted |ordered |h|plain ?|flat ?|vunb|collapsible )list|ubl", _list),
    (r"(rtl-)?lang|native name|transl(iteration)?|script|resize|color|font ?color|sort|longitem|wikt-lang", _each(-1)),
    (r"sortname", _each(0, 1, between=" ")),
    (r"uss|hms|ss|rms|mv", _each(0)),
    (r"gaps|linktext", _joined("")),
    (r"sigfig|round|rnd", _each(0)),
    (r"oldstyledate|bible(ref|verse)2?", _each(0, 1, between=" ")),
    (r"music", lambda arguments, named: {"flat": "♭", "sharp": "♯", "natural": "♮"}.get("".join(arguments), "")),
    (r"ill|interlanguage link", lambda arguments, named: next((each for each in arguments if len(each) > 3), "")),
    (r"key ?press", _joined("+")),
    (
        r"columns-list|div col|cols",
        lambda arguments, named: f"\n{arguments[-1]}\n" if "*" in "".join(arguments) else "",
    ),
    (
        r"lang-.*|math|mvar|nowrap|nobr|small(er|caps)?|big|large|center|flag(country|u)?|formatnum|nts|code|mono"
        r"|em|ipa",
        _each(0),
    ),
    (
        r"#.*|v?cit(e|ation).*|sfn.*|harv.*|efn.*|ref.*|notes?\b.*|rp?|main.*|see .*|further.*|details|about|for"
        r"|hatnote|redirect.*|other .*|distinguish|anchor|flag ?(icon|deco).*|ipac?-.*|respell|audio.*"
        r"|listen|pronunciation.*"
        r"|legend.*|wayback|webarchive|in lang|link language|.* icon|inflation.*|portal.*|wik.*|commons.*|ntsh|hs"
        r"|defaultsort|displaytitle|short description|.*(image|chart|map|needed|stub|sidebar|navbox).*|clade.*|bar .*"
        r"|col-?.*|s-.*|clarify|when|who|which|by whom|fact|cn|dubious"
        r"|.* inline|update.*|data .*|dead link|toc.*|use .*|pp-.*|clear|-",
        _fixed(""),
    ),
)
_KEEP_NAME = re.compile(r"gbp|eur|inr|jpy|cny|uss|hms|ss|rms|mv")
"""These show their own name in capitals before the argument, as in "HMS Victory"."""


def expand_template(call: str, title: str) -> str:
    """`call` is what stands between the braces, with the templates and links inside it expanded already."""
    head, *parts = call.split("|")
    name, colon, first = " ".join(head.replace("_", " ").split()).partition(":")
    name = name.lower()
    if name in _SYMBOLS or name == "pagename":
        return _SYMBOLS.get(name, title)
    template = _template(name)
    arguments, named = [first] if colon else [], {}
    for part in parts:
        if not (pair := _NAMED.fullmatch(part)):
            arguments.append(part.strip())
        elif (key := pair[1].strip()) in ("1", "2", "3"):
            arguments.append(pair[2].strip())
        else:
            named[key] = pair[2].strip()
    if name in ("yes", "no", "n/a", "partial") and not arguments:
        return name.capitalize()
    shown = template(arguments, named)
    return f"{name.upper()} {shown}" if _KEEP_NAME.fullmatch(name) else shown


@lru_cache(10_000)
def _template(name: str) -> Template:
    if _INFOBOX_NAME.match(name):
        return _infobox
    return next((template for pattern, template in _TEMPLATES if re.fullmatch(pattern, name)), _unknown)


def _unknown(arguments: Arguments, named: Named) -> str:
    """Most templates that show something in a sentence show their first argument, or a number and its unit."""
    first = "".join(arguments[:1])
    if "\n" in first or _FILE_NAME.search(first) or len(arguments) > 4 or re.fullmatch(r"\d+(px|em)", first):
        return ""
    second = "".join(arguments[1:2])
    if first[:1].isdecimal() and second[:1].isdecimal():  # It computes something from them, such as an age.
        return ""
    unit = f" {second}" if first[:1].isdecimal() and 0 < len(second) <= 10 else ""
    return f"<data>{first}{unit}</data>" if first else ""


def _infobox(arguments: Arguments, named: Named) -> str:
    """A line for each fact, under the name that the template gives it."""
    lines = []
    for key, content in named.items():
        label = " ".join(key.replace("_", " ").split())
        fact = _list([re.sub(r"(?i)<br\b[^<>]*>", "\n", content)], {})
        if fact and not (
            _LAYOUT_KEY.search(label.lower()) or _FILE_NAME.search(fact) or "{&#124;" in fact or "{|" in fact
        ):
            lines.append(f"{label[:1].upper()}{label[1:]}: {fact}")
    return f"{INFOBOX}<p>{'<br>'.join(lines).replace(INFOBOX, '')}</p>{INFOBOX}" if lines else ""
