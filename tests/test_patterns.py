import re
from pathlib import Path

import curation_assets

POSSESSIVE_GROUP = re.compile(r"(?<!\\)\)(?:[*+?]|\{[\d,]+\})\+")


def test_no_pattern_repeats_a_group_possessively():
    """Python before 3.11.5, which Debian 12 ships, matches those wrongly. An atomic group does the same work."""
    sources = list(Path(curation_assets.__file__).parent.rglob("*.py"))
    lines = [line for path in sources for line in path.read_text().splitlines()]
    assert len(sources) > 100
    assert [line for line in lines if POSSESSIVE_GROUP.search(re.sub(r"\[(?:\\.|[^\]\\])*\]", "x", line))] == []
