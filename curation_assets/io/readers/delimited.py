"""CSV and TSV, as programs and spreadsheets save them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice

from curation_assets.io.fields import documents
from curation_assets.io.readers.quoting import opens_quote, shows_quoting
from curation_assets.io.readers.reader import READERS, Input, Reader
from curation_assets.io.records import MAX_RECORD_BYTES, BadRecord, DamagedFile, Row, not_utf8

_DELIMITERS = ",;\t|"
_SAMPLE_LINES = 200
_UNDECODED = re.compile("[\udc80-\udcff]")
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,14})(\.[0-9]+(?:[eE][+-]?[0-9]{1,2})?|[eE]-[0-9]{1,2})?")
_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2}\.[0-9]{3}")

Cells = Iterator[tuple[int, list[str] | None]]
"""Each row that is not blank, with the line on which it starts. None stands for a line with stray quotes."""


def read_delimited(
    stream: io.BufferedReader,
    usual: str,
    wanted: str | None = None,
    verbatim: Collection[str] | None = None,
    quoted: bool | None = None,
) -> Iterator[Row | BadRecord]:
    """`usual` is the delimiter that the file's name suggests, and `wanted` a column that the header should name.

    With `verbatim`, the cells of all other columns become numbers where they are plainly that, and null where empty.
    """
    delimiter, rows = _table(stream, usual, wanted, quoted)
    header, columns = None, []
    for number, cells in rows:
        if cells is None:
            yield BadRecord(number, "malformed", "its quotes do not pair up")
        elif header is None:
            header, columns = cells, _names(cells.copy(), [wanted, *(verbatim or ())])
        elif len(cells) > 1 and [cells[0].removeprefix("\ufeff"), *cells[1:]] == header:
            continue  # Files that were joined end to end.
        elif len(cells) < len(columns) or any(cells[len(columns) :]):
            yield BadRecord(number, "malformed", f"it has {len(cells)} cells, and the table {len(columns)} columns")
        elif any(not cell.isascii() and _UNDECODED.search(cell) for cell in cells):
            yield not_utf8(number)
        else:
            values = {
                name: cell if verbatim is None or name in verbatim else _typed(cell, delimiter)
                for name, cell in zip(columns, cells, strict=False)
            }
            yield Row(number, values)


def _typed(cell: str, delimiter: str) -> str | float | None:
    # Spreadsheets use semicolons where the decimal mark is a comma, and there 1.200 may be 1200.
    if (number := _NUMBER.fullmatch(cell)) and not (delimiter == ";" and _THOUSANDS.fullmatch(cell)):
        return float(cell) if number[1] else int(cell)
    return cell or None


def delimited_cells(stream: io.BufferedReader, usual: str, wanted: str | None = None) -> Cells:
    """The rows below any titles, the header among them."""
    return _table(stream, usual, wanted)[1]


def _table(stream: io.BufferedReader, usual: str, wanted: str | None, quoted: bool | None = None) -> tuple[str, Cells]:
    csv.field_size_limit(MAX_RECORD_BYTES)
    lines = _lines(stream)
    sample = list(islice(lines, _SAMPLE_LINES))
    if sample and "\0" in sample[0]:
        raise DamagedFile("it is not UTF-8 text")
    delimiter, titles = _layout(sample, usual, wanted)
    header = sample[titles] if sample else ""
    spaced = 0 < header.count(f"{delimiter} ") == header.count(delimiter)
    if quoted is None and delimiter == "\t":
        width = header.count("\t") + 1
        shown = header.startswith('"') or shows_quoting(sample[titles:], width)
        return delimiter, _rows_in_doubt(chain(sample[titles:], lines), width, spaced, titles, shown)
    split = _unquoted_rows if quoted is False else _rows
    return delimiter, split(chain(sample[titles:], lines), delimiter, spaced, titles)


def _lines(stream: io.BufferedReader) -> Iterator[str]:
    text = io.TextIOWrapper(stream, "utf-8-sig", "surrogateescape")
    while line := text.readline(MAX_RECORD_BYTES + 1):
        if len(line) > MAX_RECORD_BYTES:
            raise DamagedFile(f"it has a line longer than the limit of {MAX_RECORD_BYTES >> 20} MiB")
        yield line


def _rows(lines: Iterable[str], delimiter: str, spaced: bool = True, above: int = 0) -> Cells:
    """`above` is the number of lines in the file before these."""
    latest: str | None = None

    def watched() -> Iterator[str]:
        nonlocal latest
        for latest in lines:  # noqa: UP028
            yield latest
        latest = None

    reader = csv.reader(watched(), delimiter=delimiter, skipinitialspace=spaced, strict=True)
    while True:
        number = above + reader.line_num + 1
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            if latest is None or above + reader.line_num > number:
                cause = f"the quote that opens on line {number} is a stray one (see the source's key `quoted`)"
                raise DamagedFile(f"it is truncated, or {cause}") from None
            yield number, latest.rstrip("\n").split("\t") if delimiter == "\t" else None
        else:
            if any(cell.strip() for cell in cells):
                yield number, cells


def _unquoted_rows(lines: Iterable[str], delimiter: str, spaced: bool, above: int) -> Cells:
    for number, line in enumerate(lines, above + 1):
        cells = line.rstrip("\n").split(delimiter)
        if any(cell.strip() for cell in cells):
            yield number, [cell.lstrip(" ") for cell in cells] if spaced else cells


def _rows_in_doubt(lines: Iterator[str], width: int, spaced: bool, above: int, quoted: bool | None) -> Cells:
    """The rows of a TSV file, in which the first telling quote shows whether cells are quoted."""
    while quoted is None and (line := next(lines, "")):
        record = [line, *islice(lines, _SAMPLE_LINES)] if opens_quote(line) else [line]
        quoted = shows_quoting(record, width)
        if quoted is not None:
            lines = chain(record, lines)
        elif opens_quote(line):
            raise DamagedFile(
                f"the quote on line {above + 1} may open a cell of several lines, or be part of the text: "
                "set the source's key `quoted` to true or false"
            )
        else:
            yield from (_rows if '"' in line else _unquoted_rows)(record, "\t", spaced, above)
            above += 1
    yield from (_rows if quoted else _unquoted_rows)(lines, "\t", spaced, above)


def _layout(sample: list[str], usual: str, wanted: str | None) -> tuple[str, int]:
    """The delimiter, and how many lines of titles stand above the table."""
    tables: dict[str, list[tuple[int, list[str]]]] = {delimiter: [] for delimiter in usual + _DELIMITERS}
    for delimiter, rows in tables.items():
        with suppress(DamagedFile):  # The sample may end inside a cell.
            rows.extend((number, cells) for number, cells in _rows(sample, delimiter) if cells)
    headers = [
        (number, rank, delimiter)
        for rank, (delimiter, rows) in enumerate(tables.items())
        for place, (number, cells) in enumerate(rows[:10])
        if wanted and any(cell.strip().lower() == wanted.lower() for cell in cells)
        # Below a row that is as full, the name is a value, as in a column of types.
        if len(cells) == 1 or all(_filled(above) < _filled(cells) for _, above in rows[:place])
    ]
    if headers:
        number, _, delimiter = min(headers)
        return delimiter, number - 1

    def commonest_width(delimiter: str) -> tuple[int, int]:
        widths = Counter(len(cells) for _, cells in tables[delimiter] if len(cells) > 1)
        return max(((rows, width) for width, rows in widths.items()), default=(0, 1))

    delimiter = max(tables, key=lambda delimiter: commonest_width(delimiter)[0])
    if 2 * commonest_width(delimiter)[0] < len(tables[delimiter]):
        return usual, 0
    # A title fills one cell, and so does the `sep=;` line that spreadsheets understand.
    filled = (number for number, cells in tables[delimiter] if _filled(cells) > 1)
    return delimiter, next(filled, 1) - 1


def _filled(cells: list[str]) -> int:
    return sum(map(bool, cells))


def _names(header: list[str], wanted: list[str | None]) -> list[str]:
    while not header[-1].strip():
        header.pop()
    if _UNDECODED.search("".join(header)):
        raise DamagedFile("its header is not UTF-8 text")
    names = [cell.strip() or f"column_{position}" for position, cell in enumerate(header, 1)]
    # A spreadsheet's `Text` and `URL` are the `text` and `url` that were asked for.
    spellings = {name.lower(): name for name in ("id", "url", *wanted) if name and name not in names}
    names = [spellings.get(name.lower(), name) for name in names]
    name, uses = Counter(names).most_common(1)[0]
    if uses > 1:
        raise DamagedFile(f"its header names the column {name[:60]!r} more than once")
    return names


def _reader(usual: str, *extensions: str) -> Reader:
    def rows(file: Input, verbatim: Collection[str] | None = None) -> Iterator[Row | BadRecord]:
        return read_delimited(file.stream, usual, file.options.names.first_text, verbatim, file.options.quoted)

    return Reader.of_table(
        rows, *extensions, read=lambda file: documents(rows(file, file.options.names.taken), file.options.names)
    )


READERS.add("csv", _reader(",", "csv"))
READERS.add("tsv", _reader("\t", "tsv", "tab"))
