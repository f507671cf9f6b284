"""Reading takedown lists as people save them: with comments, quotes, a header, or more columns than the one we need."""

import csv
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from curation_assets.io.blocklists import read_lines
from curation_assets.io.examples import read_texts
from curation_assets.io.files import SourceFile
from curation_assets.io.formats import format_of
from curation_assets.io.listing import list_files
from curation_assets.resources.errors import RecipeError
from curation_assets.takedowns.entries import Kind, Takedown, parse

_HEADINGS: dict[Kind, str] = {
    "url": r"(?:\w+[ _-])?(?:url|uri|link)s?|pages?|address(?:es)?",
    "domain": r"(?:domain|host|(?:web)?site)(?:[ _-]?name)?s?",
    "id": r"(?:doc(?:ument)?[ _-]?)?ids?",
    "text": r"(?:text|passage|quote|quotation|excerpt)s?",
}
_DELIMITERS = "\t;,|"
_TITLE_LINES = 10
"""So many lines may stand above a header."""
# A line that starts with a case number, #17, or with a spreadsheet's #N/A is no comment.
_COMMENT = r"\A\s*(?:#(?!\d|[A-Z/0]+[!?]|N/A)|//\s).*|\s+(?:#|//\s).*"
_ADDRESS = r"(?i)(?:[a-z][a-z0-9+.-]*://\S+|(?:\*?\.)?(?:[\w-]+\.)+[^\W\d_][\w-]+\.?(?::\d+)?(?:[/?]\S*)?|\.[a-z]{2,})"


class _Line(NamedTuple):
    place: str
    text: str


def read_list(kind: Kind, path: str, base: Path, key: str | None = None) -> list[Takedown]:
    """The entries of a file, folder, glob or URL. `key` is the recipe's key to blame."""
    files = [file for snapshot in list_files(path, base).values() for file in snapshot]
    if not files:
        raise RecipeError(f"no file matches {path[:200]} (to give entries directly, write a list)", key)
    is_one_file = len(files) == 1 and path.endswith(Path(files[0].name).name)
    try:
        found = [line for file in files for line in _values(kind, file, is_one_file)]
    except _AmbiguousError as error:
        raise RecipeError(str(error), key) from None
    return parse(kind, (line.text for line in found), key, [line.place for line in found])


class _AmbiguousError(Exception):
    def __init__(self, line: _Line, problem: str) -> None:
        super().__init__(f"{line.place}: '{line.text[:200]}' {problem}")


def _values(kind: Kind, file: SourceFile, is_one_file: bool) -> list[_Line]:
    form = format_of(file.name)
    is_table = form in ("csv", "tsv")
    if kind == "text" and not (is_table or (is_one_file and form in (None, "text"))):
        return [_Line(file.name, text) for text in read_texts(file.location)]
    numbered = enumerate((text for chunk in read_lines(file) for text in chunk), 1)
    lines = [_Line(f"{file.name}, line {number}", text.rstrip("\n")) for number, text in numbered]
    if header := _header(kind, lines):
        start, delimiter, headings = header
        column = next(place for place, heading in enumerate(headings) if _is_heading(kind, heading))
        if len(headings) > 1 or (is_table and (start == 0 or kind != "id")):
            return list(_column(kind, lines[start + 1 :], delimiter, column, len(headings)))
    lines = [line for line in lines if _has_content(line.text) and not _is_heading(kind, line.text)]
    return [_Line(line.place, _value(kind, line, is_table)) for line in lines]


def _has_content(line: str) -> bool:
    return bool(re.search(r"[^\W_]", re.sub(_COMMENT, "", line))) and not re.fullmatch(r"sep=.", line)


def _is_heading(kind: Kind, cell: str) -> bool:
    return bool(re.fullmatch(_HEADINGS[kind], cell.strip(" \"'#:"), re.IGNORECASE))


def _cells(line: str, delimiter: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]


def _header(kind: Kind, lines: Sequence[_Line]) -> tuple[int, str, list[str]] | None:
    """The number of the line that names the columns, their delimiter and their headings."""
    for number, line in enumerate(lines[:_TITLE_LINES]):
        if len(line.text) > 1000 or "://" in line.text:
            return None
        delimiter = max(_DELIMITERS[::-1], key=lambda each: (line.text.count(each), each == ","))
        headings = _cells(line.text, delimiter)
        named = [heading for heading in headings if _is_heading(kind, heading)]
        # Beside a domain, an id with digits or a sentence, the word is no heading.
        is_data = re.search(r"\w\.\w|[.!?]\Z|(?:\w+ ){5}", line.text) or (number and re.search(r"\d", line.text))
        if named and not is_data:
            if len(named) > 1:
                raise _AmbiguousError(line, f"has several columns that may hold the {kind}: keep or name only one")
            return number, delimiter, headings
    return None


def _column(kind: Kind, lines: Sequence[_Line], delimiter: str, column: int, width: int) -> Iterator[_Line]:
    rows = csv.reader((f"{line.text}\n" for line in lines), delimiter=delimiter, skipinitialspace=True, strict=True)
    first = 0
    try:
        for cells in rows:
            line, first = lines[first], rows.line_num
            is_header_again = all(_is_heading(kind, cell) for cell in cells[column : column + 1] or [""])
            if is_header_again or not _has_content(line.text):
                continue
            if any(cell.strip() for cell in cells[width:]):
                raise _AmbiguousError(
                    line, f"has more cells than the header: put quotes around any with a '{delimiter}'"
                )
            if not (value := "".join(cells[column:][:1]).strip()):
                raise _AmbiguousError(line, f"has no {kind}")
            yield _Line(line.place, value if kind == "text" else re.sub(_COMMENT, "", value))
    except csv.Error:
        raise _AmbiguousError(lines[first], "has a quote that is not closed where its cell ends") from None


def _value(kind: Kind, line: _Line, is_table: bool) -> str:
    """The entry on a line of a file that has no header."""
    if kind == "text":
        return line.text
    text = re.sub(_COMMENT, "", line.text).strip()
    if kind == "id":
        return _id(line, text, is_table)
    addresses = _addresses(line, text, is_table)
    with_scheme = [address for address in addresses if "://" in address]
    if len(chosen := with_scheme or addresses) > 1:
        raise _AmbiguousError(line, f"has several {kind}s: give one a line, or name the columns in a header")
    return chosen[0] if chosen else text


def _id(line: _Line, text: str, is_table: bool) -> str:
    if quoted := re.fullmatch(r"""(?:"([^"]+)"|'([^']+)')[\s,;]*""", text):
        return quoted[1] or quoted[2]
    if re.search(r"[\t;,]" if not is_table else r"[\t;,].*\w", text):
        raise _AmbiguousError(line, "may be several columns: add a header that calls one `id`, or put quotes around it")
    return text.rstrip("\t;,")


def _unwrapped(cell: str) -> str:
    """Without the quotes and brackets around it. A URL may end in an apostrophe, or in a bracket that it opens."""
    is_quoted = cell.lstrip("<[(").startswith("'")
    cell = cell.lstrip("'<[(“”").rstrip("<>“”")
    for opening, closing in "[]", "()":
        unopened = max(cell.count(closing) - cell.count(opening), 0)
        cell = cell[: max(len(cell.rstrip(closing)), len(cell) - unopened)]
    return cell.rstrip("'") if is_quoted else cell


def _addresses(line: _Line, text: str, is_table: bool) -> list[str]:
    """The pieces of a line that look like a URL or domain."""
    if re.fullmatch(r"\w+://\S+(?: [^\s/.]+)* [^\s/.]+\.\w{2,4}", text):  # A file's name with spaces in it.
        return [text]
    found = []
    for quoted, bare in re.findall(r'"([^"]*)"|([^\s"]+)', text):
        # Outside quotes, a comma or semicolon ends a table's cell, and stands before another URL.
        cells = [quoted] if quoted else re.split(r"[,;|]" if is_table else r"[,;|](?=\w+://|\Z)|\]\(", bare)
        for cell in cells:
            cell = _unwrapped(cell)
            host_and_more = None if quoted else re.match(r"(?:\w+://)?[^/,;]*[,;]", cell)
            for piece in re.split("[,;]", cell) if host_and_more else [cell]:
                if not quoted and re.search(r"/.*[,;](?:[A-Za-z][\w-]*|\d{4}-\d\d-\d\d)\Z", piece):
                    fix = "put quotes around the URL, or save the file as .csv"
                    raise _AmbiguousError(line, f"may be a URL with a comma in it, or two columns: {fix}")
                found += [piece] if re.fullmatch(_ADDRESS, piece.replace(" ", "+") if "://" in piece else piece) else []
    return found
