"""The report's questions about one source, asked of the views."""

from typing import TYPE_CHECKING, Any

import polars as pl

from curation_assets.engine.versions import Version
from curation_assets.lineage.views import SourceViews
from curation_assets.resources.catalog import identifier
from curation_assets.text.pii.spans import mask

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

Rows = list[dict[str, Any]]


class Survey:
    """Queries name the source's documents `surveyed`: each verdict with its scores, language, domain and length."""

    PLOTTED = 500_000

    def __init__(self, version: Version, connection: "DuckDBPyConnection", source: str) -> None:
        self.version, self.connection, self.source, self.layout = version, connection, source, version.layouts[source]
        self.sampled: list[int] = []
        """The keys of the documents that answers so far would like shown."""
        wanted = ["extracted_bytes", "language", "cluster_size", *self.scores("quality"), *self.scores("toxicity")]
        signals = ", ".join(f"s.{identifier(name)}" for name in wanted if name in self.layout.signals)
        views = SourceViews(connection, version, source)
        self._table = identifier(f"surveyed {len(connection.execute('SHOW TABLES').fetchall())}")
        language = "" if "language" in self.layout.signals else ", NULL::VARCHAR AS language"
        connection.execute(
            f"""
            CREATE TABLE {self._table} AS
            SELECT d.key, d.kept, d.stage, d.reason, d.duplicate_key, {signals},
                   d.domain{language}
            FROM ({views.decisions({})}) d JOIN ({views.signals({}, wanted)}) s USING (key)
            """
        )

    def scores(self, stage: str) -> list[str]:
        asset = f"{self.source}/{stage}_scores"
        return [name for name in self.layout.signals if self.layout.columns[name].startswith(asset)]

    def table(self, query: str) -> pl.DataFrame:
        return pl.DataFrame(self.connection.sql(f"WITH surveyed AS (FROM {self._table}) {query}").pl())

    def rows(self, query: str) -> Rows:
        """A column `keys` asks for samples. A column `name` may hold crawled text, and is masked."""
        table = self.table(query)
        if "keys" in table:
            self.sampled += table["keys"].explode().drop_nulls().to_list()
        if "name" in table:
            table = table.with_columns(mask(table["name"]))
        return table.to_dicts()

    def reasons(self) -> Rows:
        return self.rows(
            """
            SELECT stage, reason, count(*) AS documents, count(*) / sum(count(*)) OVER () AS share,
                   min_by(key, hash(key), 3) AS keys
            FROM surveyed GROUP BY stage, reason ORDER BY stage IS NOT NULL, documents DESC, reason
            """
        )

    def signals(self) -> pl.DataFrame:
        """Of about `PLOTTED` documents at most, drawn evenly from all parts."""
        names = [name for name in self.layout.signals if name not in ("duplicate_of", "similarity")]
        batches = self.version.batches(self.layout.select(*names, dropped=True))
        share = self.PLOTTED / max(self.PLOTTED, sum(batch.rows for batch in batches))
        drawn = pl.col("key").hash() / 2**64 <= share
        return pl.concat(batch.read().filter(drawn).drop("key") for batch in batches)

    def clusters(self) -> Rows:
        if "cluster_size" not in self.layout.signals:
            return []
        return self.rows(
            """
            SELECT cluster_size AS size, [key] AS keys FROM surveyed WHERE cluster_size > 1 AND duplicate_key IS NULL
            ORDER BY size DESC, key LIMIT 10
            """
        )

    def coverage(self, column: str) -> Rows:
        """The most frequent values before and after, so that what filtering promotes shows too."""
        return self.rows(
            f"""
            SELECT name, before, after, before / sum(before) OVER () AS share_before,
                   after / nullif(sum(after) OVER (), 0) AS share_after
            FROM (SELECT {column} AS name, count(*) AS before, count(*) FILTER (kept) AS after FROM surveyed GROUP BY 1)
            QUALIFY name IS NOT NULL AND least(
                row_number() OVER (ORDER BY before DESC, name),
                row_number() OVER (ORDER BY after DESC, before DESC, name)
            ) <= 10
            ORDER BY before DESC, name
            """
        )
