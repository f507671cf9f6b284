"""The few documents that a materialisation quotes, without their personal data."""

import textwrap

import polars as pl

from curation_assets.engine.artifact import Stats
from curation_assets.engine.asset import Node
from curation_assets.engine.layout import Layout
from curation_assets.engine.parts import STATS, Part
from curation_assets.engine.planner import Planner
from curation_assets.resources.store import Store
from curation_assets.takedowns.lookup import as_read
from curation_assets.takedowns.screen import Screen
from curation_assets.text.pii.spans import mask

_VERDICT = ["stage", "reason"]
_REASONS = 5
_ROWS = 6
_COLUMNS = 12
_EXCERPT = 160
_LINE = 40
# A call to `mask` costs as much as building a small asset, however short its texts, and assets quote the same ones.
_MASKED: dict[str, str] = {}


def sample_verdicts(planner: Planner, node: Node, layout: Layout, screen: Screen) -> pl.DataFrame:
    """A kept document, and one for each of the reasons that drop the most."""
    store, artifact, documents = planner.store, planner.built(*node), planner.built(layout.documents, node.snapshot)
    counts = _verdicts(artifact.stats)
    wanted = sorted(counts, key=lambda verdict: (verdict[0] is not None, -counts[verdict]))[: _REASONS + 1]
    missing, samples = set(wanted), []
    for name, row in artifact.parts.rows():
        if found := missing.intersection(_verdicts(row[STATS])):
            missing -= found
            rows = store.read(Part.from_row(row).tables["rows"], ["key", *_VERDICT])
            rows = rows.filter(pl.int_range(pl.len()).over(_VERDICT) < _ROWS)  # Some may have been taken down.
            rows = rows.filter(pl.Series([verdict in found for verdict in rows.select(_VERDICT).rows()]))
            rows = _named(store, documents.parts[name], rows, screen).unique(_VERDICT, keep="first")
            # Longer than an excerpt, so that personal data across its end is still recognised.
            texts = store.read(documents.parts[name].tables["text"]).join(rows, "key")
            samples.append(texts.with_columns(pl.col("text").str.head(4 * _EXCERPT)))
        if not missing:
            break
    if not samples:
        return pl.DataFrame()
    sample = masked(pl.concat(samples))
    sample = sample.sort(
        pl.Series([wanted.index(verdict) for verdict in sample.select(_VERDICT).rows()], dtype=pl.Int64)
    )
    verdicts = pl.concat_str(_VERDICT, separator=": ").fill_null("kept").alias("verdict")
    return sample.select(
        verdicts, pl.Series("text", [_wrapped(text or "") for text in sample["text"]], pl.String), "document"
    )


def sample_signals(planner: Planner, node: Node, layout: Layout, screen: Screen) -> pl.DataFrame:
    """A measurer's first rows."""
    store, snapshots = planner.store, [node.snapshot] if node.snapshot else layout.snapshots
    for name, part in planner.built(*node).parts.items():
        if "rows" in part.tables and part.tables["rows"].rows:
            rows = store.read(part.tables["rows"]).head(_ROWS)
            sample = rows.select("key", *[column for column in rows.columns if column in layout.signals][:_COLUMNS])
            for documents in (planner.built(layout.documents, snapshot) for snapshot in snapshots):
                if name in documents.parts:
                    return masked(_named(store, documents.parts[name], sample, screen).drop("key"))
    return pl.DataFrame()


def masked(rows: pl.DataFrame) -> pl.DataFrame:
    """Every text without personal data, and cut short."""
    columns = [name for name, dtype in rows.schema.items() if dtype == pl.String and name not in _VERDICT]
    texts = {text for name in columns for text in rows[name].drop_nulls()}
    if len(_MASKED) > 10_000:
        _MASKED.clear()
    if new := sorted(texts - _MASKED.keys()):
        # No-break spaces, or the UI would wrap a cell at every word.
        excerpts = mask(pl.Series(new)).str.head(_EXCERPT).str.replace_all(r"\s+", "\xa0")
        _MASKED.update(zip(new, excerpts, strict=True))
    return rows.with_columns(pl.Series(name, [_MASKED.get(text) for text in rows[name]], pl.String) for name in columns)


def _verdicts(stats: Stats) -> dict[tuple[str | None, str | None], int]:
    """The documents by stage and reason. Those that are kept have neither."""
    dropped = {(stage, reason): count for stage, its in stats["dropped"].items() for reason, count in its.items()}
    counts = {(None, None): stats["kept"], **dropped}
    return {verdict: count for verdict, count in counts.items() if count and verdict[0] != "takedown"}


def _named(store: Store, documents: Part, rows: pl.DataFrame, screen: Screen) -> pl.DataFrame:
    """With each document's URL or id, and without those that are taken down or copy one that is."""
    if screen:
        rows = rows.filter(~pl.col("key").is_in(screen.hidden(as_read(store, documents), rows["key"]).implode()))
    names = store.read(documents.tables["rows"], ["key", "id", "url"])
    return names.select("key", document=pl.coalesce("url", "id")).join(rows, "key", maintain_order="right")


def _wrapped(text: str) -> str:
    """The UI breaks a cell at each ordinary space, so those are left only where a line should end."""
    return " ".join(line.replace(" ", "\xa0") for line in textwrap.wrap(text.replace("\xa0", " "), _LINE))
