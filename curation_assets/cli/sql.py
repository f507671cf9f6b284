"""`curate sql`"""

import sys
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import click

from curation_assets.cli.options import json_option, version_option, with_project
from curation_assets.cli.output import json_of, print_json, print_table, printable
from curation_assets.resources.errors import RecipeError

if TYPE_CHECKING:
    import polars as pl
    from duckdb import DuckDBPyRelation

    from curation_assets.project import Project

TABLE_ROWS = 200


@click.command("sql")
@click.argument("query")
@click.option("--format", "style", type=click.Choice(["table", "csv", "json"]), default="table", show_default=True)
@click.option("--out", type=Path, metavar="FILE.parquet", help="Write the whole result as Parquet.")
@version_option
@json_option
@with_project
def command(project: "Project", query: str, style: str, out: Path | None, version: str, as_json: bool) -> None:
    """Query the views documents, signals, decisions and corpus with DuckDB."""
    from curation_assets.lineage.views import answering

    if not query.strip():
        raise click.UsageError('give a query, such as "SELECT count(*) FROM corpus"')
    if out and out.suffix.lower() != ".parquet":
        raise RecipeError(f"--out writes Parquet, so name a .parquet file, not {out}; or redirect --format csv")
    with answering(project.viewer(version), query) as result:
        if out:
            out.parent.mkdir(parents=True, exist_ok=True)
            result.write_parquet(str(out), compression="zstd", use_tmp_file=True)
        elif as_json:
            print_json({"columns": _names(result), "rows": [r for t in _tables(result) for r in t.to_dicts()]})
        else:
            {"table": _print_table, "csv": _print_csv, "json": _print_json}[style](result)


def _names(result: "DuckDBPyRelation") -> list[str]:
    """Distinct, as in DuckDB's own exports: a join may give two columns called `id`."""
    named = result.query("result", "FROM result")
    assert named is not None
    return named.columns


def _tables(result: "DuckDBPyRelation", flat: bool = False) -> Iterator["pl.DataFrame"]:
    """In pieces, with DuckDB's decimals (which is what it sums integers to) as plain numbers."""
    import polars as pl

    as_text = ("INTERVAL", "BLOB", *["STRUCT", "MAP", "]"] * flat)
    columns = (
        f"#{n}{'::VARCHAR' * any(name in str(kind) for name in as_text)} AS c{n}"
        for n, kind in enumerate(result.types, 1)
    )
    names = _names(result)
    for batch in result.select(", ".join(columns)).to_arrow_reader(10_000):
        table = pl.DataFrame(batch)
        decimals = {name: dtype for name, dtype in table.schema.items() if isinstance(dtype, pl.Decimal)}
        table = table.with_columns(
            *(pl.col(name).cast(pl.Float64 if dtype.scale else pl.Int128) for name, dtype in decimals.items()),
            pl.col(pl.Float32).cast(pl.String).cast(pl.Float64),
        )
        yield table.rename(dict(zip(table.columns, names, strict=True)))


def _print_table(result: "DuckDBPyRelation") -> None:
    """Numbers and ids stay as they are, to be copied into the next command."""
    rows = [row for table in _tables(result.limit(TABLE_ROWS + 1)) for row in table.rows()]
    exact = ([str(value) if type(value) in (int, float) else value for value in row] for row in rows[:TABLE_ROWS])
    print_table(result.columns, exact, width=max(80, 240 // len(result.columns)))
    if len(rows) > TABLE_ROWS:
        click.echo(f"Only the first {TABLE_ROWS} rows are shown: --format or --out gives all.", err=True)


def _print_json(result: "DuckDBPyRelation") -> None:
    rows = (row for table in _tables(result) for row in table.iter_rows(named=True))
    sys.stdout.buffer.write(b"[")
    for number, row in enumerate(rows):
        sys.stdout.buffer.write(b",\n" * bool(number) + json_of(row))
    sys.stdout.buffer.write(b"]\n")


def _print_csv(result: "DuckDBPyRelation") -> None:
    import polars as pl

    for table in chain([pl.DataFrame([result.columns], orient="row")], _tables(result, flat=True)):
        # A spreadsheet would run a cell that starts like a formula.
        safe = table.with_columns(pl.col(pl.String).str.replace(r"^[=+\-@\t\r]", "'$0"))
        text = safe.write_csv(include_header=False)
        click.echo(printable(text) if sys.stdout.isatty() else text.encode(), nl=False)
