"""One document's whole story."""

from difflib import get_close_matches
from itertools import pairwise
from typing import Any

import polars as pl
from pydantic_core import from_json

from curation_assets.engine.deciding import failures
from curation_assets.engine.expressions import evaluate
from curation_assets.engine.layout import Layout
from curation_assets.engine.rules import Rule
from curation_assets.engine.selection import Batch
from curation_assets.engine.versions import Version
from curation_assets.lineage.display import Displayed, DisplayedList, Rows
from curation_assets.lineage.lookup import Place, locate, locate_keys, verdicts
from curation_assets.lineage.viewer import Viewer
from curation_assets.resources.errors import CurateError, RecipeError
from curation_assets.stages.decontaminate.paraphrases import paraphrase_of
from curation_assets.stages.shards.positions import document_at, parse_place, positions_of
from curation_assets.takedowns.blanking import HARMLESS
from curation_assets.text.urls import normalise_urls

MAX_MATCHES = 20


class Story(Displayed, dict[str, Any]):
    """All that is known of one document."""

    extracted: str | None = None
    """The text before any edit."""

    def rows(self) -> Rows:
        yield from ((name, self[name]) for name in ("id", "url", "source", "snapshot"))
        yield "verdict", "kept" if self["kept"] else f"dropped by {self['stage']}: {self['reason']}"
        for rule in (rule for rule in self["rules"] if rule["failed"]):
            limit = f"{rule['signal']} {rule['value']} {rule['comparison']} {rule['limit']}"
            yield f"  {rule['setting']}", limit if rule["signal"] else rule["condition"]
        yield from (("edit", f"{e['text']}: {e['removed']!r} -> {e['replacement']!r}") for e in self["edits"][:10])
        yield from ((name, self[name]) for name in ("duplicate", "benchmark", "paraphrase", "text") if self[name])


def explain(viewer: Viewer, name: str) -> list[Story]:
    """The story of each document with this id or URL: ids repeat, and a page is crawled more than once."""
    version, bare = viewer.version, name.strip().removeprefix("<").removesuffix(">")
    ids = [name, bare, f"<{bare}>", f"<urn:uuid:{bare}>", f"urn:uuid:{bare}"]
    exact = pl.col("id").is_in(ids) | pl.col("url").is_in([name, bare])
    places = locate(version, exact, MAX_MATCHES)
    for condition in _loosely(bare), _by_path(bare):
        places = places or locate(version, condition, MAX_MATCHES)
    if not places:
        raise CurateError(f"no document of version {version.id} has the id, URL or file '{name}'{_near(viewer, bare)}")
    return DisplayedList(story(viewer, place) for place in places)


def _loosely(name: str) -> pl.Expr:
    """By key, or by a URL that differs in scheme, `www.` or the like."""
    if name.isdecimal():
        return pl.col("key") == (int(name) if len(name) < 20 and int(name) < 2**63 else -1)
    wanted: str | None = normalise_urls(pl.Series([name]))[0]
    if not wanted:
        return pl.lit(False)
    return pl.col("url").map_batches(normalise_urls, pl.String, is_elementwise=True) == wanted


def _by_path(name: str) -> pl.Expr:
    """A file's name starts below the fixed part of its source's path, so either may be the end of the other."""
    path, file = "/" + name.replace("\\", "/").removeprefix("./").lstrip("/"), "/" + pl.col("file")
    return pl.lit(path).str.ends_with(file) | file.str.ends_with(path)


def _near(viewer: Viewer, name: str) -> str:
    """The end of a message, with names like this one. Only those that share a piece with it are compared."""
    pieces = {name.lower()[first : first + 4] for first in range(min(max(len(name) - 3, 1), 200))}
    names, found = pl.concat_list("id", "url", "file").explode().drop_nulls().unique(), []
    for batch in viewer.catalogue.batches("id", "url", "file"):
        table = batch.read().select(name=names)
        shared = pl.col("name").str.to_lowercase().str.extract_many(list(pieces), overlapping=True).list.n_unique()
        found += table.top_k(20, by=[shared, -pl.col("name").str.len_bytes().cast(pl.Int64)])["name"].to_list()
    close = get_close_matches(name, set(found), 3, 0.6)
    return f"; did you mean {' or '.join(map(repr, close))}?" if close else ""


def explain_token(viewer: Viewer, position: str) -> list[Story]:
    """The story of the document that holds the token at SHARD:OFFSET."""
    version = viewer.version
    if (parsed := parse_place(position)) is None:
        raise RecipeError(f"--token takes SHARD:OFFSET, such as 3:1200 or shard-00003.bin:1200, not '{position}'")
    if not version.artifacts("shards"):
        raise CurateError(f"version {version.id} has no shards")
    found = document_at(version.artifact("shards").location, *parsed)
    (place,) = locate_keys(version, [found["key"]])
    number = parsed[1] - found["offset"] + found.get("start", 0)  # Packing may have cut a long document in pieces.
    return DisplayedList([Story(story(viewer, place), token_in_document=number)])


def story(viewer: Viewer, place: Place, *, with_positions: bool = True) -> Story:
    """Its positions take a look into every shard."""
    version, layout = viewer.version, viewer.version.layouts[place.source]
    texts = [f"{name}_text" for name in layout.texts]
    edits = [f"{name}_edits" for name in layout.texts[1:]]
    needed = layout.columns_in(rule.when for rule in layout.rules)
    origin: list[str] = [
        name for name in ("id", "url", "file", "record", "captured", "read_error") if name in layout.columns
    ]
    needed += [name for name in ["page_types"] if name in layout.columns and name not in needed]
    batch = place.batch(version, *origin, "fields", *layout.signals, *needed, *texts, *edits)
    table = batch.read(keys=[place.key])
    row = table.with_columns(pl.col(pl.Float32).cast(pl.String).cast(pl.Float64)).row(0, named=True)
    _, stage, reason = verdicts(version, batch).row(by_predicate=pl.col("key") == place.key)
    rules = _rules(table.select("key", *dict.fromkeys(["fields", *needed])), batch, layout.rules, row)
    shards = version.artifacts("shards") if with_positions else []
    twin = row.get("duplicate_of") or row.get("semantic_duplicate_of")
    similarity = row.get("similarity" if row.get("duplicate_of") else "semantic_similarity")
    shown = stage != "takedown" and viewer.screen.hidden(batch, [place.key]).is_empty()
    if not shown:  # A signal may quote its document.
        row |= {name: None for name, value in row.items() if isinstance(value, str) and name not in HARMLESS}
    told = Story(
        {
            "source": place.source,
            "snapshot": place.snapshot,
            **{name: row[name] for name in origin},
            "key": place.key,
            "kept": stage is None,
            "taken_down": not shown,
            "stage": stage,
            "reason": reason,
            "failed": list(dict.fromkeys(rule["reason"] for rule in rules if rule["failed"])),
            "rules": rules,
            "signals": {
                name: row[name]
                for name in layout.signals
                if row[name] is not None and not name.endswith("duplicate_of")
            },
            "fields": from_json(row["fields"] or "{}") if shown else {},
            "edits": _edits(row, layout.texts) if shown else [],
            "duplicate": None if twin is None else _other(version, twin) | {"similarity": similarity},
            "resembles_held_out": _held_out_twin(version, place),
            "benchmark": _benchmark_item(version, row),
            "paraphrase": _paraphrase(version, row, row[texts[-1]]) if shown else None,
            "usefulness": _usefulness(row, layout) if shown else None,
            "positions": positions_of(shards[0].location, place.key) if shards and stage is None else None,
            "text": row[texts[-1]] if shown else None,
        }
    )
    told.extracted = row[texts[0]] if shown else None
    return told


def _rules(table: pl.DataFrame, batch: Batch, rules: list[Rule], row: dict[str, Any]) -> list[dict[str, Any]]:
    """Each rule that the document was measured for, with its signal beside its limit."""
    failed = failures(table, batch, rules).row(0) if rules else ()
    numbers = {f"limit {n}": f"({rule.limit or 'NULL'})::DOUBLE" for n, rule in enumerate(rules)}
    limits = evaluate(table, batch.field_types, numbers).row(0)[1:]
    return [
        {
            "stage": rule.stage,
            "reason": rule.reason,
            "setting": rule.setting,
            "condition": rule.when,
            "signal": rule.signal,
            "value": row.get(rule.signal or ""),
            "comparison": rule.comparison,
            "limit": int(limit) if limit is not None and limit.is_integer() else limit,
            "failed": fails,
        }
        for rule, fails, limit in zip(rules, failed, limits, strict=True)
        if fails or rule.signal is None or row.get(rule.signal) is not None
    ]


def _usefulness(row: dict[str, Any], layout: Layout) -> list[dict[str, Any]] | None:
    """What moved the page model's score, the strongest first."""
    if row.get("usefulness") is None or not layout.columns["usefulness"].endswith("/page_model"):
        return None
    from curation_assets.models.page_model.explanation import explain_usefulness

    stored = list(layout.columns)
    seen = [text for text in layout.texts if stored.index(f"{text}_hash") < stored.index("usefulness")]
    return list(explain_usefulness(row[f"{seen[-1]}_text"], row["url"], row.get("page_types")))


def _paraphrase(version: Version, row: dict[str, Any], text: str) -> dict[str, Any] | None:
    """The benchmark item that a passage rewords, with that passage."""
    if row.get("paraphrase_item") is None:
        return None
    return dict(paraphrase_of(row, text, version.artifact(f"benchmark_index/{row['paraphrase_benchmark']}")))


def _edits(row: dict[str, Any], versions: list[str]) -> list[dict[str, Any]]:
    found = []
    for before, version in pairwise(versions):
        text = (row[f"{before}_text"] or "").encode()
        for edit in row[f"{version}_edits"] or ():
            found.append({"text": version, **edit, "removed": text[edit["start"] : edit["end"]].decode()})
    return found


def _other(version: Version, key: int) -> dict[str, Any]:
    (place,) = locate_keys(version, [key])
    batch = place.batch(version, "id", "url")
    survivor = batch.read(keys=[place.key]).join(verdicts(version, batch), "key").row(0, named=True)
    return {"source": place.source, "snapshot": place.snapshot, **survivor}


def _held_out_twin(version: Version, place: Place) -> dict[str, Any] | None:
    """The validation document for whose sake this one is not trained on."""
    for validation in version.artifacts("validation"):
        if part := validation.parts.get(f"{place.source}/{place.snapshot}/{place.part}"):
            withheld = version.store.read(part.tables["rows"]).filter(key=place.key)
            for key in withheld["near_duplicate_of"].drop_nulls():
                return _other(version, key)
    return None


def _benchmark_item(version: Version, row: dict[str, Any]) -> dict[str, Any] | None:
    if row.get("benchmark_item") is None:
        return None
    items = version.artifact(f"benchmark_index/{row['benchmark']}").table("items")
    values = items.filter(label=row["benchmark_item"])["values"][0]
    return {"name": row["benchmark"], "item": row["benchmark_item"], "values": from_json(values)}
