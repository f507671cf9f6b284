"""Printing results, so that crawled text stays text: no escape sequence or markup in it takes effect."""

import re
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from curation_assets.engine.asset import Node
    from curation_assets.engine.job import Progress

_BARS = 4
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def echo(text: str = "", *, bold: bool = False) -> None:
    click.secho(printable(text), bold=bold or None)


def json_of(value: Any, *, indent: bool = False) -> bytes:
    import orjson

    options = orjson.OPT_INDENT_2 * indent | orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS
    data = orjson.dumps(value, default=str, option=options)
    if not sys.stdout.isatty():
        return data
    return _CONTROLS.sub(lambda match: f"\\u{ord(match[0]):04x}", data.decode()).encode()


def print_json(value: Any) -> None:
    click.echo(json_of(value, indent=True))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def cell(value: Any, width: int = 100) -> str:
    """One short line."""
    if value is None or isinstance(value, bool):
        return "" if value is None else str(value).lower()
    if isinstance(value, int | float):
        return f"{value:,}" if isinstance(value, int) else f"{value:,.0f}" if abs(value) >= 1e4 else f"{value:.4g}"
    text = printable(str(value)[: width + 1].replace("\n", "⏎").replace("\t", " "))
    return text if len(text) <= width else text[: width - 1] + "…"


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]], width: int = 100) -> None:
    """Columns of numbers are set to the right. Cells are cut to `width`."""
    from rich.cells import cell_len

    rows = list(rows)
    lines = [[cell(value, width) for value in row] for row in [header, *rows]]
    widths = [max(cell_len(line[n]) for line in lines) for n in range(len(header))]
    numeric = [
        all(re.fullmatch(r"([~≈+-]?\d[\d,.e+-]*%?)?", line[n]) for line in lines[1:]) for n in range(len(header))
    ]
    for number, line in enumerate(lines):
        gaps = (" " * (size - cell_len(text)) for text, size in zip(line, widths, strict=True))
        cells = (gap + text if right else text + gap for text, gap, right in zip(line, gaps, numeric, strict=True))
        click.secho("  ".join(cells).rstrip(), bold=not number or None)


@contextmanager
def progress_bars(*, lines: bool = True) -> Iterator["Progress"]:
    """On stderr. A terminal gets a bar for each of the latest nodes; with `lines`, a log gets a line for each asset."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    bars = Progress(*columns, console=console, disable=not console.is_terminal, redirect_stdout=False, transient=True)
    shown: dict[Node, TaskID] = {}
    started, guard = set[str](), threading.Lock()

    def report(node: "Node", done: int, total: int) -> None:
        with guard:
            if node.asset not in started and lines and not console.is_terminal:
                click.echo(f"building {printable(node.asset)}", err=True)
            started.add(node.asset)
            # The node that has been silent for longest makes room.
            shown[node] = shown.pop(node) if node in shown else bars.add_task(printable(str(node)), total=None)
            if len(shown) > _BARS:
                bars.remove_task(shown.pop(next(iter(shown))))
            bars.update(shown[node], completed=done, total=total or None)

    with bars:
        yield report
