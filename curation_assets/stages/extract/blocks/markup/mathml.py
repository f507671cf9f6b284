"""LaTeX for formulas that come without their source: MathML, and what MathJax 3 drew from it."""

import unicodedata
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from turbohtml import Element

_TOKENS = ("mi", "mn", "mo", "mtext", "ms")
_DRAWN = {*_TOKENS, "math", "mrow", "mstyle", "texatom", "mfrac", "msqrt", "mroot", "mtable", "mtr", "mtd", "mphantom"}
_DRAWN |= {"msub", "msup", "msubsup", "munder", "mover", "munderover"}
# Where MathJax draws an element's children in another order than MathML's, by whether it draws them as SVG.
_DRAWING_ORDER = {
    (True, "msubsup"): (0, 2, 1),
    (True, "msqrt"): (0,),
    (True, "mroot"): (0, 1),
    (False, "msubsup"): (0, 2, 1),
    (False, "munderover"): (1, 2, 0),
    (False, "mover"): (1, 0),
    (False, "msqrt"): (1,),
    (False, "mroot"): (2, 0),
}
_LAYOUTS = {
    "mfrac": r"\frac{{{0}}}{{{1}}}",
    "mroot": r"\sqrt[{1}]{{{0}}}",
    "msup": "{0}^{{{1}}}",
    "msub": "{0}_{{{1}}}",
    "msubsup": "{0}_{{{1}}}^{{{2}}}",
    "munder": r"\underset{{{1}}}{{{0}}}",
    "mover": r"\overset{{{1}}}{{{0}}}",
    "munderover": "{0}_{{{1}}}^{{{2}}}",
    "semantics": "{0}",
    "mphantom": "",
}
_ACCENTS = {"^": "hat", "ˆ": "hat", "~": "tilde", "˜": "tilde", "¯": "bar", "‾": "bar", "→": "vec", "˙": "dot"}
_ACCENTS |= {"¨": "ddot", "―": "overline", "⏞": "overbrace", "\u20d7": "vec"}
_UNDER_ACCENTS = {"⏟": "underbrace", "_": "underline", "―": "underline"}
_ENCLOSURES = {"top": "overline", "bottom": "underline", "radical": "sqrt", "updiagonalstrike": "cancel"}
_FONTS = {"bold": "mathbf", "double-struck": "mathbb", "script": "mathcal", "fraktur": "mathfrak"}
_FUNCTIONS = {"sin", "cos", "tan", "log", "ln", "exp", "lim", "min", "max", "det", "sup", "inf"}
_COMMANDS = (
    "αalpha βbeta γgamma δdelta εvarepsilon ϵepsilon ζzeta ηeta θtheta ιiota κkappa λlambda μmu νnu ξxi πpi ρrho "
    "σsigma τtau υupsilon φvarphi ϕphi χchi ψpsi ωomega ΓGamma ΔDelta ΘTheta ΛLambda ΞXi ΠPi ΣSigma ΦPhi ΨPsi ΩOmega "
    "∑sum ∏prod ∫int ∮oint ∞infty ∂partial ∇nabla ±pm ×times ÷div ⋅cdot ·cdot ≤le ≥ge ≠ne ≈approx ≡equiv ∼sim ∝propto "
    "∈in ∉notin ⊂subset ⊆subseteq ∪cup ∩cap ∅emptyset ∀forall ∃exists →to ⇒Rightarrow ⇔Leftrightarrow …ldots ⋯cdots"
)
_MAX_NESTING = 60


@cache
def _symbols() -> dict[int, str]:
    return {
        **{ord(command[0]): f"\\{command[1:]} " for command in _COMMANDS.split()},
        **{ord(special): f"\\{special}" for special in "{}%#&$_"},
        **dict.fromkeys(range(0x2061, 0x2065), ""),  # Invisible operators.
        ord("−"): "-",
    }


def from_mathml(element: "Element", nesting: int = 0) -> str:
    from turbohtml import Element

    tag, children = element.tag, [child for child in element if isinstance(child, Element)]
    if not children or nesting > _MAX_NESTING:
        text = element.text.strip()
        if tag == "mtext" and text:
            return rf"\text{{{element.text}}}"
        latex = f"\\{text} " if text in _FUNCTIONS else text.translate(_symbols())
        font = _FONTS.get(element.attr("mathvariant") or "")
        return rf"\{font}{{{latex.strip()}}}" if font else latex
    parts = [from_mathml(child, nesting + 1) for child in children]
    if tag == "mover" and (accent := _ACCENTS.get(children[-1].text.strip())):
        return rf"\{accent}{{{parts[0].strip()}}}"
    if tag == "munder" and (accent := _UNDER_ACCENTS.get(children[-1].text.strip())):
        return rf"\{accent}{{{parts[0].strip()}}}"
    if tag == "menclose":
        return rf"\{_ENCLOSURES.get(element.attr('notation') or '', 'boxed')}{{{''.join(parts)}}}"
    if tag == "mfrac" and (element.attr("linethickness") or "").rstrip("pxtem") in ("0", "0.0"):
        return "{" + r" \atop ".join(parts) + "}"  # A binomial coefficient, which is no quotient.
    if tag in _LAYOUTS:
        if tag.startswith("msu") and children[0].tag not in _TOKENS and len(children[0]) > 1:
            parts[0] = f"{{{parts[0].strip()}}}"
        return _LAYOUTS[tag].format(*(part.strip() for part in parts), "", "")
    if tag == "msqrt":
        return rf"\sqrt{{{''.join(parts)}}}"
    if tag == "mmultiscripts":
        return _multiscripts([child.tag for child in children], parts)
    if tag == "mfenced":
        opening, closing = element.attr("open", "(") or "", element.attr("close", ")") or ""
        return opening.translate(_symbols()) + ",".join(parts) + closing.translate(_symbols())
    if tag == "mtable":
        return r"\begin{matrix}" + r" \\ ".join(parts) + r"\end{matrix}"
    return (" & " if tag == "mtr" else "").join(parts)


def _multiscripts(tags: list[str], parts: list[str]) -> str:
    """Indices come in pairs, lower then upper. Those after <mprescripts> stand before the base."""
    split = tags.index("mprescripts") if "mprescripts" in tags else len(tags)
    after, before = (
        "".join(f"{'_^'[place % 2]}{{{part}}}" for place, part in enumerate(side) if part)
        for side in (parts[1:split], parts[split + 1 :])
    )
    return (before and "{}" + before) + parts[0] + after


def as_mathml(drawing: "Element", nesting: int = 0) -> list["Element"]:
    """The MathML that MathJax drew an element from. It names what it draws after that, and adds boxes of its own."""
    from turbohtml import Element, Text

    is_svg = drawing.tag == "g"
    tag = (drawing.attr("data-mml-node") or "").lower() if is_svg else drawing.tag.removeprefix("mjx-")
    if tag in _TOKENS or nesting > _MAX_NESTING:
        return [Element(tag if tag in _TOKENS else "mi", None, [Text(_glyphs(drawing))])]
    children = [part for child in drawing if isinstance(child, Element) for part in as_mathml(child, nesting + 1)]
    # A box of the same name as its parent, or as its parent's first half, holds no element of its own.
    if tag not in _DRAWN or drawing.matches("mjx-munderover > mjx-box > *"):
        if drawing.matches("mjx-sqrt > mjx-box"):
            return [Element("mrow", None, children)]
        return children
    order = _DRAWING_ORDER.get((is_svg, tag), ())
    if order and max(order) < len(children):
        children = [children[place] for place in order]
    return [Element(tag, None, children)]


def _glyphs(token: "Element") -> str:
    """Plain letters are drawn from the italic mathematical alphabet."""
    glyphs = token.select('[data-c], mjx-c[class*="mjx-c"]')
    codes = [
        glyph.attr("data-c") or (glyph.attr("class") or "").partition("mjx-c")[2].split(" ")[0] for glyph in glyphs
    ]
    try:
        text = token.text.strip() or "".join(chr(int(code, 16)) for code in codes)
        text.encode()
    except (ValueError, OverflowError):
        return ""
    return "".join(
        unicodedata.normalize("NFKC", letter) if "ITALIC" in unicodedata.name(letter, "") else letter for letter in text
    )
