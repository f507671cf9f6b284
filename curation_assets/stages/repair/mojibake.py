"""Edits that undo mojibake. ftfy is slow, so it sees only the few lines that a fast screen suspects."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

import polars as pl

from curation_assets.text.edits import collect_edits, edits_of

# The other repairs, each with a pattern for the texts that may need it and the names of ftfy's functions.
EXTRAS = {
    "entities": (r"&#?[0-9A-Za-z]{1,24};", ["unescape_html"]),
    "control_characters": (
        r"[\x00-\x08\x0b\x0e-\x1f\x7f\u206a-\u206f\ufeff\ufff9-\ufffc]",
        ["remove_terminal_escapes", "remove_control_chars"],
    ),
    "ligatures": (r"[\u0132\u0133\u0149\u01c4-\u01cc\u01f1-\u01f3\ufb00-\ufb06]", ["fix_latin_ligatures"]),
}


def repairs(documents: pl.DataFrame, extras: Sequence[str] = ()) -> pl.DataFrame:
    """The edits that repair each document's mojibake, and their number."""
    texts = documents["text"].fill_null("")
    suspects = texts.set(~_suspects(texts, extras), None)
    garbled = suspects.str.split("\n").list.eval(pl.element().str.contains(_mojibake())).to_list()
    column = collect_edits(
        edits_of(text, _repaired(text, its, extras)) if text else ()
        for text, its in zip(suspects, garbled, strict=True)
    )
    return pl.DataFrame([column, column.list.len().alias("repaired_lines")])


def _repaired(text: str, garbled: Sequence[bool], extras: Sequence[str]) -> str:
    import ftfy.fixes

    lines = _decoded_again(text.split("\n"), garbled)
    for name in (name for extra in extras for name in EXTRAS[extra][1]):
        lines = list(map(getattr(ftfy.fixes, name), lines))
    return "\n".join(lines)


def _suspects(texts: pl.Series, extras: Sequence[str] = ()) -> pl.Series:
    return texts.str.contains("|".join([_mojibake(), *(EXTRAS[extra][0] for extra in extras)]))


def _mojibake() -> str:
    """ftfy's own test for a line, for Polars' much faster regular expressions. It matches all that ftfy's does."""
    from ftfy.badness import BADNESS_RE

    # Spaces within brackets count in Python's verbose patterns, and not in Rust's. Python's classes are wider too.
    pattern = re.sub(r"\[[^]\n]*]", lambda members: members[0].replace(" ", r"\x20"), BADNESS_RE.pattern)
    pattern = pattern.replace("\xa0", r"\xa0").replace(r"\s", r"[\s\x1c-\x1f]").replace(r"\w", r"[\w\pN]")
    return f"(?xm:{pattern}\n)"


def _decoded_again(lines: list[str], garbled: Sequence[bool]) -> list[str]:
    """Line by line, since a page often has good text around a garbled quotation."""
    import ftfy

    fixes = [
        ftfy.fix_encoding_and_explain(line) if bad else (line, None) for line, bad in zip(lines, garbled, strict=True)
    ]
    fixed = [text for text, _ in fixes]
    plans = Counter(tuple(plan) for _, plan in fixes if plan and plan[-1] == ("decode", "utf-8"))
    # A short line such as `siÄ™` proves nothing by itself, but it was garbled in the same way as the others.
    for plan, _ in plans.most_common(1):
        for number, line in enumerate(lines):
            if fixed[number] == line and not line.isascii():
                with suppress(UnicodeError):
                    fixed[number] = ftfy.apply_plan(line, list(plan))
    return fixed
