"""The markup that MediaWiki reads at the starts of lines, as HTML: headings, lists, tables and paragraphs."""

import re
from collections.abc import Iterator

# These sections list sources and links. In further languages they mostly hold templates alone, and go for being empty.
_APPENDIX = re.compile(
    r"(see also|references|external links?|further reading|notes|footnotes|citations|sources|works cited"
    r"|notes and references|references and notes|weblinks|einzelnachweise|siehe auch|liens externes|voir aussi"
    r"|notes et références|enlaces externos|véase también|referencias|collegamenti esterni|voci correlate"
    r"|ligações externas|ссылки|примечания|см\. также|外部リンク|脚注|関連項目|外部链接|参见)",
    re.IGNORECASE,
)
_LIST_TAGS = {"*": "ul", "#": "ol"}
_MAX_LIST_DEPTH = 8
_SPAN = re.compile(r"(?:row|col)span\s*=\s*[\"']?[0-9]+", re.IGNORECASE)
_ATTRIBUTES = re.compile(r"""\s*+(?>(?:[a-z-]++\s*+=\s*+(?:"[^"]*+"|'[^']*+'|\S++)\s*+)+)""", re.IGNORECASE)


def as_html(text: str) -> str:
    return "".join(_blocks(_body_lines(text)))


def _heading(line: str) -> tuple[int, str]:
    """The level, or 0 for any other line, and the title."""
    level = min(len(line) - len(line.lstrip("=")), len(line) - len(line.rstrip("=")), 6) if line[:1] == "=" else 0
    return level, line.strip("= ") if level else ""


def _body_lines(text: str) -> Iterator[str]:
    skipped_level = 0
    for line in text.split("\n"):
        level, title = _heading(line := line.rstrip())
        if level and (not skipped_level or level <= skipped_level):
            skipped_level = level if _APPENDIX.fullmatch(title) else 0
        if not skipped_level:
            yield line


def _blocks(lines: Iterator[str]) -> Iterator[str]:
    lists, tables, in_row = "", 0, False
    for line in lines:
        bare = line.lstrip(" \t:")
        marks = "" if bare.startswith("{|") else line[: len(line) - len(line.lstrip("*#:;"))]
        bullets = marks.replace(":", "").replace(";", "")[:_MAX_LIST_DEPTH]
        if bullets != lists:
            shared = max(size for size in range(len(lists) + 1) if bullets.startswith(lists[:size]))
            yield from (f"</{_LIST_TAGS[mark]}>" for mark in reversed(lists[shared:]))
            yield from (f"<{_LIST_TAGS[mark]}>" for mark in bullets[shared:])
            lists = bullets
        if bare.startswith("{|"):
            tables, in_row = tables + 1, False
            yield "<table>"
        elif bare.startswith("|}"):
            yield "</table>" if tables else ""
            tables, in_row = max(0, tables - 1), True
        elif bare.startswith(("|", "!")):
            if not tables:  # A template opened this table.
                tables, in_row = 1, False
                yield "<table>"
            if bare.startswith("|-"):
                in_row = False
            elif bare.startswith("|+"):
                yield f"<caption>{bare[2:].rpartition('|')[2]}</caption>"
            else:
                yield ("" if in_row else "<tr>") + _cells(bare)
                in_row = True
        elif marks:
            item = line[len(marks) :].strip()
            yield "" if not item.strip(".,; ") else f"<li>{item}" if marks[-1] in _LIST_TAGS else f"<p>{item}</p>"
        elif (heading := _heading(line))[0]:
            # Where a template should have closed a table, the next heading does.
            yield "</table>" * tables + f"<h{heading[0]}>{heading[1]}</h{heading[0]}>"
            tables = 0
        else:
            yield f" {line} " if line and not line.startswith("----") else "<p>"


def _cells(line: str) -> str:
    cells = []
    for cell in (line[1:].replace("!!", "||") if line[0] == "!" else line[1:]).split("||"):
        attributes, bar, content = cell.partition("|")
        if not bar:
            # A template such as {{yes}} supplies the bar itself.
            styled = (
                _ATTRIBUTES.match(cell) if re.match(r"\s*(?:style|\w+span|v?align|class|bgcolor)\s*=", cell) else None
            )
            attributes, content = (styled[0], cell[styled.end() :]) if styled else ("", cell)
        spans = " ".join(re.sub("[\"' ]", "", span) for span in _SPAN.findall(attributes))
        cells.append(f"<td {spans}>{content}")
    return "".join(cells)
