"""One flat table of a version's documents, without their text, on this machine's disk.

The report, `search` and `browse` ask many small questions. The views would join a dozen assets for each of them.
"""

import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import polars as pl

from curation_assets.engine.deciding import failures
from curation_assets.engine.maintenance import SEARCH
from curation_assets.engine.selection import DOMAIN, Batch
from curation_assets.engine.versions import Version
from curation_assets.lineage.funnel import funnel
from curation_assets.lineage.lookup import Place, verdicts
from curation_assets.resources.catalog import connect, parquet_files
from curation_assets.resources.hashing import digest

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

T = TypeVar("T")

_FORMAT = 2
_USUAL_TOKENS_A_BYTE = 0.23
_ROWS_A_GROUP = 100_000


class Catalogue:
    """Besides names, verdicts and signals, it has these columns, whose names no signal can have.

    `_row` counts the documents, and `_part` is an index into `parts`. `_failed` is the number of rules that a document
    fails, of those that it was measured for. `_text` is the hash of its final text if it is kept, and otherwise of the
    extracted one, which `_extracted` always is. `_tokens` is estimated from the size where it was not tokenised.
    """

    def __init__(self, version: Version) -> None:
        self.version = version
        self.root = version.store.local_home / SEARCH
        # A purge rewrites a version's documents and leaves its id.
        read = (artifact for layout in version.layouts.values() for artifact in version.artifacts(layout.documents))
        self.documents = digest(_FORMAT, [artifact.manifest.parts for artifact in read])[:12]
        self.folder = self.root / f"{version.id}-{self.documents}"
        if not self.folder.exists() and any(self.root.glob(f"{version.id}-*")):
            shutil.rmtree(self.root)

    @cached_property
    def parts(self) -> list[tuple[str, str, str]]:
        """Each one's source, snapshot and name."""
        return [
            (source, snapshot, name)
            for source, layout in self.version.layouts.items()
            for snapshot in layout.snapshots
            for name in self.version.artifact(layout.documents, snapshot).parts
        ]

    def place(self, part: int, key: int) -> Place:
        return Place(*self.parts[part], key)

    @cached_property
    def files(self) -> list[Path]:
        """One for each source. They are written on first use."""
        files = [self.folder / f"source-{number}.parquet" for number in range(len(self.version.layouts))]
        first_part = first_row = 0
        for file, (source, layout) in zip(files, self.version.layouts.items(), strict=True):
            if not file.exists():
                with self.writing(file) as temporary:
                    self._write(temporary, source, first_part, first_row)
            documents = self.version.artifacts(layout.documents)
            if file is not files[-1]:
                first_part += sum(len(artifact.parts) for artifact in documents)
                first_row += sum(artifact.stats["in"] for artifact in documents)
        return files

    def scan(self, *columns: str) -> pl.LazyFrame:
        return pl.concat(pl.scan_parquet(f, glob=False, hive_partitioning=False).select(columns) for f in self.files)

    def connect(self) -> "DuckDBPyConnection":
        """With the view `catalogue`, and `source_N` for each source alone."""
        connection = connect(self.version.store.local_home / "scratch" / self.folder.name)
        connection.execute("SET parquet_metadata_cache = true")
        for number, file in enumerate(self.files):
            parquet_files(connection, [file]).to_view(f"source_{number}")
        sources = " UNION ALL BY NAME ".join(f"FROM source_{number}" for number in range(len(self.files)))
        return connection.execute(f"CREATE VIEW catalogue AS {sources}")

    def view_of(self, source: str) -> str:
        return f"source_{list(self.version.layouts).index(source)}"

    def batches(self, *columns: str) -> list[Batch]:
        """Of every document, in the order of `parts`."""
        layouts = self.version.layouts.values()
        return [batch for layout in layouts for batch in self.version.batches(layout.select(*columns, dropped=True))]

    @contextmanager
    def writing(self, path: Path) -> Iterator[Path]:
        """A temporary file that becomes `path` once it is whole."""
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            yield Path(folder, path.name)
            Path(folder, path.name).replace(path)

    def _write(self, path: Path, source: str, first_part: int, first_row: int) -> None:
        import pyarrow.parquet as pq

        layout, end = self.version.layouts[source], funnel(self.version, source)[-1]
        rate = end.tokens / end.bytes if end.tokens else _USUAL_TOKENS_A_BYTE
        own_sql = [rule.when for rule in layout.rules if rule.setting.startswith("drop_if.")]
        needed = layout.columns_in(rule.when for rule in layout.rules)
        shown = list(dict.fromkeys(["id", "url", DOMAIN, *layout.signals]))
        columns = [*shown, *needed, "extracted_hash", "text_hash", "text_bytes"]
        batches = self.version.batches(layout.select(*columns, sql=own_sql, dropped=True))

        def rows_of(numbered: tuple[int, Batch]) -> pl.DataFrame:
            number, batch = numbered
            table = batch.read()
            tested = table.select("key", *dict.fromkeys([*needed, *["fields"] * bool(own_sql)]))
            failed = failures(tested, batch, layout.rules).sum_horizontal() if layout.rules else 0
            estimate = (pl.col("text_bytes").fill_null(0) * rate).round()
            return table.hstack(verdicts(self.version, batch).drop("key")).select(
                "key",
                "stage",
                "reason",
                *shown,
                *(name for name in needed if table.schema[name] == pl.Struct),  # Limits that vary by language.
                source=pl.lit(source),
                snapshot=pl.lit(batch.snapshot),
                _part=pl.lit(number, pl.Int32),
                _failed=pl.lit(failed).cast(pl.Int16),
                _text=pl.when(pl.col("stage").is_null()).then("text_hash").otherwise("extracted_hash"),
                _extracted="extracted_hash",
                _tokens=(pl.coalesce("tokens", estimate) if "tokens" in shown else estimate).cast(pl.Int64),
            )

        writer: Any = None
        held: list[pl.DataFrame] = []
        for number, rows in enumerate(in_threads(rows_of, enumerate(batches, first_part)), 1):
            held.append(rows.with_columns(_row=pl.int_range(first_row, first_row + len(rows))))
            first_row += len(rows)
            if number == len(batches) or sum(map(len, held)) >= _ROWS_A_GROUP:
                table, held = pl.concat(held).to_arrow(compat_level=pl.CompatLevel.oldest()), []
                writer = writer or pq.ParquetWriter(path, table.schema, compression="lz4")
                writer.write_table(table)
        writer.close()


def in_threads(function: Callable[[Any], T], tasks: Iterable[Any]) -> Iterator[T]:
    """The results in order, with only a few in memory at a time."""
    rest = iter(tasks)
    with ThreadPoolExecutor(4) as threads:
        while some := list(islice(rest, 8)):
            yield from threads.map(function, some)
