"""The lines of a text that count against it under a rule, to show beside the rule's verdict.

They illustrate. The signal is measured by the stage, whose words and marks are defined more exactly.
"""

import re
from collections import Counter
from collections.abc import Callable

MAX_LINES = 4
_WIDTH = 160

_PATTERNS = {
    "hash_ratio": "#",
    "ellipsis_ratio": r"\.\.\.|…",
    "symbol_ratio": r"#|\.\.\.|…",
    "bullet_lines": r"^\s*[-•*●]",
    "ellipsis_lines": r"(\.\.\.|…)\s*$",
    "lorem_ipsum": "(?i)lorem ipsum",
    "curly_brackets": r"\{",
    "punctuated_lines": r"""[^.!?"'”。！？\s]\s*$""",
    "short_lines": r"^.{1,30}$",
    "newline_ratio": r"^\s*\S+(\s+\S+)?\s*$",
    "generated_notices": r"(?i)auto-?generated|generated (by|code|file)|do not edit",
    "encoded_chars": r"[A-Za-z0-9+/=]{64}",
}
_WORST: dict[str, Callable[[str], float]] = {
    "alphabetic_words": lambda line: sum(not any(map(str.isalpha, word)) for word in re.findall(r"\w+|\S", line)),
    "alphanumeric_chars": lambda line: sum(not character.isalnum() for character in line),
    "uppercase_words": lambda line: sum(map(str.isupper, line.split())),
    "line_length": len,
    "mean_line_length": len,
}


def offending_lines(signal: str | None, text: str) -> list[str]:
    """None for a signal that no line is to blame for, such as the number of words."""
    lines, signal = [line for line in text.splitlines() if line.strip()], signal or ""
    found: list[str] = []
    if signal in _PATTERNS:
        found = [line for line in lines if re.search(_PATTERNS[signal], line)]
    elif signal in _WORST:
        found = sorted(filter(_WORST[signal], lines), key=_WORST[signal], reverse=True)
    elif size := re.fullmatch(r"(?:top|duplicate)_(\d+)grams?", signal):
        words, n = text.split(), int(size[1])
        found = _repeated([" ".join(words[first : first + n]) for first in range(len(words) - n + 1)])[:2]
    elif re.match("(duplicate|repeated)_(line|paragraph)", signal):
        found = _repeated(lines)
    return [line if len(line) <= _WIDTH else line[:_WIDTH] + "…" for line in dict.fromkeys(found)][:MAX_LINES]


def _repeated(pieces: list[str]) -> list[str]:
    counts = sorted(Counter(pieces).items(), key=lambda pair: -pair[1] * len(pair[0]))
    return [f"{count}× {piece}" for piece, count in counts if count > 1]
