"""Whether what went wrong in a source's files fails the run.

Tasks record faults whatever the recipe allows, so a change of `allow` reads nothing again.
"""

from collections.abc import Iterable
from typing import get_args

import polars as pl

from curation_assets.engine.artifact import Check, Part, Stats
from curation_assets.io.records import BadReason, FaultKind
from curation_assets.resources.errors import CurateError
from curation_assets.resources.store import Store
from curation_assets.stages.read.settings import Allow

DEFAULT_BAD_SHARE = 0.01
DEFAULT_BAD_COUNT = 5
CRASHED = "extractor_crashed"
FAILED = "extractor_failed"
_BAD = (*get_args(BadReason), FAILED, CRASHED)
TIMED_OUT = "timed_out"
"""The stat that counts pages by the `page_timeout` that they outlasted."""
CHECKS = {
    "has_documents": "The files hold at least one document.",
    "inputs_whole": "Every file was read to its end, and at most 1% of the records, or one, were bad.",
    "extraction_finished": "No page crashed the extractor or timed out. Such a verdict may differ between machines.",
}


def judge_file(source: str, kind: FaultKind, message: str, allow: Allow) -> None:
    if getattr(allow, kind):
        return
    or_allow = f"or set sources.{source}.allow.{kind}: true"
    remedies = {
        "damaged_files": f"Mend it or fetch it again, {or_allow}",
        "missing_fields": f"Name the right field (or `format: text`), {or_allow}",
        # The message says how to convert the file. Letting it through would lose all its documents.
        "unknown_formats": f"If it holds no documents, narrow sources.{source}.path",
    }
    raise CurateError(f"{source}: {message}. {remedies[kind]}")


def judge_snapshot(source: str, snapshot: str, stats: Stats, parts: Iterable[Part], store: Store, allow: Allow) -> None:
    for kind in get_args(FaultKind):
        for message in stats.get(kind, ()):
            judge_file(source, kind, message, allow)
    bad, records = stats.get("bad_records", 0), stats.get("records", 0)
    if allow.bad_records is None:
        limit = min(records - 1, max(DEFAULT_BAD_COUNT, DEFAULT_BAD_SHARE * records))
    else:
        limit = allow.bad_records * records
    if bad and bad > limit:
        raise CurateError(
            f"{source}: {bad:,} of the {records:,} records in snapshot {snapshot} are bad ({bad / records:.1%}), "
            f"more than sources.{source}.allow.bad_records permits. For example {_example(parts, store)}"
        )


def checks(stats: Stats) -> dict[str, Check]:
    bad, files = stats.get("bad_records", 0), [file for kind in get_args(FaultKind) for file in stats.get(kind, ())]
    crashes = stats["dropped"].get("extract", {}).get(CRASHED, 0)
    summary = "; ".join([f"{bad:,} bad records, {len(files):,} faulty files", *files[:3]])
    return {
        "has_documents": Check(
            stats["records"] > 0, f"{stats['records']:,} records in {stats['sampled_files']:,} files"
        ),
        "inputs_whole": Check(not files and bad <= max(1, DEFAULT_BAD_SHARE * stats["records"]), summary),
        "extraction_finished": Check(not crashes, f"{crashes:,} pages crashed the extractor or timed out"),
    }


def _example(parts: Iterable[Part], store: Store) -> str:
    tables = (
        store.read(part.tables["rows"], ["file", "record", "read_error", "reason"])
        for part in parts
        if part.stats["dropped"]
    )
    faulty = (table.filter(pl.col("reason").is_in(_BAD), pl.col("read_error").is_not_null()) for table in tables)
    file, record, error, _ = next(table for table in faulty if table.height).row(0)
    return f"{file}, record {record}: {error}"
