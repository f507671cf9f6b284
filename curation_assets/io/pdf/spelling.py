"""What typesetting did to words: hyphens at the ends of lines, ligatures, and accents that are drawn apart."""

import re
import unicodedata

from curation_assets.io.pdf.lines import SOFT_HYPHEN

_BEFORE = re.compile(r"[^\W\d_]*\Z")
_AFTER = re.compile(r"[^\W\d_]*")
_ACCENTS = {"´": "\u0301", "¨": "\u0308", "ˆ": "\u0302", "˜": "\u0303", "ˇ": "\u030c", "˘": "\u0306", "¸": "\u0327"}
_LOOSE_ACCENT = re.compile(f"([{''.join(_ACCENTS)}])([aeiouyıAEIOUcnrzCNSZ])")
_SHAPES = re.compile("[\ufb00-\ufb06\ufb50-\ufdff\ufe70-\ufefc\u2f00-\u2fd5]+")
_NOT_TEXT = re.compile("\xad ?|[\x00-\x08\x0b-\x1f\x7f-\x9f\ue000-\uf8ff\uffff]")


def mended(text: str) -> str:
    text = text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    text = _SHAPES.sub(lambda shapes: unicodedata.normalize("NFKC", shapes[0]), text)
    text = _LOOSE_ACCENT.sub(lambda pair: pair[2].replace("ı", "i") + _ACCENTS[pair[1]], text)
    text = _NOT_TEXT.sub("", text.replace("\uf0b7", "•").replace("\uf0a7", "•"))
    return _unhyphenated(unicodedata.normalize("NFC", text)).strip()


def _unhyphenated(text: str) -> str:
    """A hyphen stays if the word has it of its own, which the rest of the document often shows."""
    if SOFT_HYPHEN not in text:
        return text
    words = set(re.findall(rf"[\w{SOFT_HYPHEN}-]+", text.lower()))
    prefixes = {word.partition("-")[0] for word in words if "-" in word}

    def hyphen(mark: re.Match[str]) -> str:
        before = _BEFORE.search(text, max(0, mark.start() - 40), mark.start())
        after = _AFTER.match(text, mark.end())
        assert before and after
        left, right = before[0].lower(), after[0].lower()
        if not left or not right or (after[0][0].isupper() and not before[0].isupper()):
            return "-"
        if left + right in words:
            return ""
        is_compound = f"{left}-{right}" in words or (before[0].isupper() and after[0].islower() and len(left) > 1)
        are_words = len(left) > 3 and len(right) > 3 and (left in words or left in prefixes) and right in words
        return "-" if is_compound or are_words else ""

    return re.sub(SOFT_HYPHEN, hyphen, text)
