"""Formulas, however a page typesets them, as LaTeX between dollar signs."""

import re
from typing import TYPE_CHECKING
from urllib.parse import unquote, unquote_plus

from curation_assets.stages.extract.blocks.markup.mathml import as_mathml, from_mathml

if TYPE_CHECKING:
    from turbohtml import Document, Element

_RENDERED_BY_MATHJAX_2 = (
    ".MathJax_Preview, .MathJax, .MathJax_Display, .MathJax_SVG, .MathJax_SVG_Display, .MathJax_CHTML, .MJXc-display"
)
# What holds a formula's source together with its rendering, in KaTeX, MathJax and MediaWiki.
_WRAPPER = ".katex, mjx-container, .mwe-math-element, span:is(.MathJax, .MathJax_SVG, .MathJax_CHTML)"
_DISPLAYED = (
    '.katex-display, .katex-display *, [display="block"], [display="true"], [display="true"] *, [type*="display"], '
    'div.math, div.math > img, div.math > p > img, .math.display, div[data-math], [data-formula-type^="block"], '
    '.formulaDsp, [class*="image-display"], .ql-img-displayed-equation, :has(> .katex-display)'
)
_SOURCES = (
    "data-latex",
    "data-formula",
    "data-tex",
    "data-math",
    "data-equation-content",
    "data-equation",
    "data-expr",
)
_WITH_SOURCE = ", ".join(f"[{name}]" for name in _SOURCES)
_DRAWING = "svg, img, math, mjx-container, mjx-math, .katex"
_PICTURE = (
    r'img:is([class*="tex"], [class*="math"], [class*="formula"], [class*="equation"], [alt^="$"], [alt*="\\"], '
    '[src*="tex"], [src*="math"], [src*="codecogs"], [src*="cht=tx"], [src*="formula="])'
)
_SURELY_A_FORMULA = (
    '.latex, .tex, .math, .equation, .math *, [class*="mwe-math"], .formulaInl, .formulaDsp, [class*="ql-img"], '
    r'[alt^="$"][alt$="$"]:not([alt="$"]), [alt*="\\"][alt*="{"]:not([alt*=":\\"]), '
    r'[class*="equation"][alt*="\\"], [alt^="\\"]:not([alt^="\\\\"], [alt$=".jpg"], [alt$=".png"])'
)
_AS_PARAMETER = re.compile(r"[?&](?:latex|tex|math|formula)=([^&]+)|[?&]cht=tx&(?:.*&)?chl=([^&]+)|chl=([^&]+).*cht=tx")
_AS_QUERY = re.compile(
    r"(?://latex\.[^?]*|\.latex|tex\.cgi|/(?:mime|math)tex)\?(.+)|//(?:latex|tex|math)\.[^/]+/(?:svg|png)/(.+)"
)
_PICTURE_OPTIONS = re.compile(r"^(?:\s*\\(?:inline|dpi\{\d+\}|bg[_{]\w+\}?|fn_\w+|(?i:large|huge|small|tiny)\b))+")
_RAW = "span:is(.math, .arithmatex, .math-tex)", "div:is(.math, .arithmatex)"
_DELIMITED = re.compile(r"\$\$?(.*?)\$?\$|\\[(\[](.*)\\[)\]]|\{\\(?:display|text)style (.*)\}", re.DOTALL)
_COMMENT = re.compile(r"(?<!\\)%[^\n]*\n")


def write_maths_as_latex(document: "Document") -> None:
    from turbohtml import Text

    if scripts := document.select('script[type^="math/tex"]'):
        document.remove(f":is({_RENDERED_BY_MATHJAX_2}):not(mjx-container)")
    raw = [holder for selector in _RAW for holder in document.select(selector)]
    formulas = [*scripts, *document.select(_WITH_SOURCE), *document.select("math"), *document.select(_PICTURE)]
    formulas += [picture for holder in raw for picture in holder.select("img")]
    # A formula that is there in several forms is taken out of the page at the first, which is the most exact.
    for formula in formulas + document.select("mjx-container") + document.select('svg:has(> title[id^="MathJax"])'):
        if formula.closest("body") and (source := _source(formula).strip()):
            (formula.closest(_WRAPPER) or formula).replace_with(Text(_written(source, formula)))
    # These wait for a script to draw them.
    for holder in raw:
        for node in holder:
            if isinstance(node, Text) and node.data.lstrip().startswith(("\\(", "\\[", "\\begin")):
                node.data = node.data.replace(source := node.data.strip(), _written(source, holder))


def _written(source: str, formula: "Element") -> str:
    dollars = "$$" if source.startswith(("\\[", "$$")) or formula.matches(_DISPLAYED) else "$"
    if delimited := _DELIMITED.fullmatch(source):
        source = delimited[delimited.lastindex or 0]
    # The formula ends up on one line, where a comment would swallow the rest.
    latex = " ".join(_COMMENT.sub("\n", source).split())
    return latex and f"{dollars}{latex}{dollars}"


def _source(formula: "Element") -> str:
    if source := _in_attribute(formula):
        return source
    if formula.tag == "math":
        annotation = formula.select_one('annotation[encoding*="tex" i]:not([encoding^="text" i])')
        return annotation.text if annotation else formula.attr("alttext") or from_mathml(formula)
    if formula.tag == "img":
        alt = formula.attr("alt") or "" if formula.matches(_SURELY_A_FORMULA) else ""
        return _in_address(formula.attr("src") or "") or alt
    if formula.tag == "mjx-container":
        return "".join(map(from_mathml, as_mathml(formula.select_one("mjx-math, svg") or formula)))
    return formula.text if formula.tag in ("script", "svg") else ""


def _in_attribute(formula: "Element") -> str:
    """Some pages say in such an attribute only how the formula is set, and calculators keep their sums there."""
    source = next(filter(None, map(formula.attr, _SOURCES)), "")
    if source in ("", "inline", "display", "block", "true", "false") or formula.select_one("p, input, li"):
        return ""
    # An empty holder had its drawing removed, or waits for one.
    is_drawn = (
        formula.closest(_DRAWING)
        or formula.select_one(_DRAWING)
        or (formula.tag in ("span", "div", "section") and not formula.text.strip())
    )
    is_latex = "\\" in source or formula.matches('[class*="math" i], [class*="tex"]:not([class*="text"])')
    return source if is_drawn or is_latex else ""


def _in_address(address: str) -> str:
    """Services that draw formulas take the LaTeX as a parameter, as the whole query or as the path."""
    if found := _AS_PARAMETER.search(address):
        source = unquote_plus(found[found.lastindex or 0])
    elif found := _AS_QUERY.search(address):
        source = unquote(found[found.lastindex or 0]).replace("&space;", " ").replace("&plus;", "+")
    else:
        return ""
    return _PICTURE_OPTIONS.sub("", source)
