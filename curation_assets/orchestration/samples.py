"""The few documents that a materialisation quotes, without their personal data."""

import textwrap

import polars as pl

from curation_assets.engine.artifact import Stats
from curation_assets.engine.asset import Node
from curation_assets.engine.layout import Layout
from curation_assets.engine.parts import STATS, Part
from curation_assets.engine.planner import Planner
from curation_assets.text.pii.spans import mask

_REASONS = 5
_ROWS = 6
_COLUMNS = 12
_EXCERPT = 160
_LINE = 40
# A call to `mask` costs as much as building a small asset, however short its texts, and assets quote the same ones.
_MASKED: dict[str, str] = {}


def sample_verdicts(planner: Planner, node: Node, layout: Layout) -> pl.DataFrame:
    """A kept document, and one for each of the reasons that drop the most. What is taken down is never shown."""
    artifact, documents = planner.built(*node), planner.built(layout.documents, node.snapshot)
    counts = _verdicts(artifact.stats)
    wanted = sorted(counts, key=lambda verdict: (verdict[0] is not None, -counts[verdict]))[: _REASONS + 1]
    missing, samples = set(wanted), []
    for name, row in artifact.parts.rows():
        if found := missing.intersection(_verdicts(row[STATS])):
            missing -= found
            rows = planner.store.read(Part.from_row(row).tables["rows"], ["key", "stage", "reason"])
            rows = rows.unique(["stage", "reason"], keep="first", maintain_order=True)
            rows = rows.filter(pl.Series([verdict in found for verdict in rows.select("stage", "reason").rows()]))
            texts = planner.store.read(documents.parts[name].tables["text"]).join(rows, "key")
            # Longer than an excerpt, so that personal data across its end is still recognised.
            samples.append(
                _named(planner, documents.parts[name], texts.with_columns(pl.col("text").str.head(4 * _EXCERPT)))
            )
        if not missing:
            break
    if not samples:
        return pl.DataFrame()
    sample = masked(pl.concat(samples))
    sample = sample.sort(pl.Series([wanted.index(verdict) for verdict in sample.select("stage", "reason").rows()]))
    texts = pl.Series("text", [_wrapped(text or "") for text in sample["text"]], pl.String)
    return sample.select(
        pl.concat_str("stage", "reason", separator=": ").fill_null("kept").alias("verdict"), texts, "document"
    )


def sample_signals(planner: Planner, node: Node, layout: Layout, name: str, rows: pl.DataFrame) -> pl.DataFrame:
    """The first of a measurer's `rows`, which are those of the part `name`."""
    sample = rows.select("key", *[column for column in rows.columns if column in layout.signals][:_COLUMNS]).head(_ROWS)
    read = (planner.built(layout.documents, each) for each in ([node.snapshot] if node.snapshot else layout.snapshots))
    part = next((documents.parts[name] for documents in read if name in documents.parts), None)
    return masked(_named(planner, part, sample) if part else sample)


def masked(rows: pl.DataFrame) -> pl.DataFrame:
    """Every text without personal data, and cut short."""
    columns = [name for name, dtype in rows.schema.items() if dtype == pl.String and name not in ("stage", "reason")]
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


def _named(planner: Planner, documents: Part, rows: pl.DataFrame) -> pl.DataFrame:
    names = planner.store.read(documents.tables["rows"], ["key", "id", "url"])
    return names.select("key", document=pl.coalesce("url", "id")).join(rows, "key", maintain_order="right").drop("key")


def _wrapped(text: str) -> str:
    """The UI breaks a cell at each ordinary space, so those are left only where a line should end."""
    return " ".join(line.replace(" ", "\xa0") for line in textwrap.wrap(text.replace("\xa0", " "), _LINE))
