"""Adding, lifting and listing takedowns, as `Project` offers them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from curation_assets.engine.pipeline import Names, Pipeline
from curation_assets.engine.pipeline import listed as as_list
from curation_assets.resources.errors import RecipeError, nearest
from curation_assets.resources.workers import Workers
from curation_assets.takedowns.entries import KINDS, Takedown, parse
from curation_assets.takedowns.holdings import Holdings
from curation_assets.takedowns.list_files import read_list
from curation_assets.takedowns.lookup import all_read, look_up_in_store
from curation_assets.takedowns.matching import Matcher
from curation_assets.takedowns.settings import in_recipe
from curation_assets.takedowns.takedown_list import TakedownList


@dataclass(frozen=True)
class TakedownReport:
    takedowns: list[dict[str, Any]] = field(default_factory=list)
    """Each entry, with the number of stored documents that fall under it."""
    documents: list[dict[str, Any]] = field(default_factory=list)
    versions: list[dict[str, Any]] = field(default_factory=list)
    """The versions whose corpus holds some of the documents."""
    unmatched: list[str] = field(default_factory=list)
    """The entries under which no document has ever been found."""
    damaged_versions: list[str] = field(default_factory=list)
    """These could be searched only in part."""


def requested(given: Mapping[str, Names], files: bool) -> list[Takedown]:
    """From `urls`, `domains`, `ids` and `texts`, which with `files` are the paths of lists."""
    kinds = {f"{kind}s": kind for kind in KINDS}
    entries = []
    for name, values in given.items():
        if name not in kinds:
            raise RecipeError(f"no kind of takedown is called '{name}'; {nearest(name, kinds)}")
        if files:
            entries += [entry for path in as_list(values) for entry in read_list(kinds[name], path, Path())]
        else:
            entries += parse(kinds[name], as_list(values))
    if files and not entries:
        raise RecipeError("the files hold no entries")
    return entries


def _ids_and_urls(documents: Iterable[str]) -> list[Takedown]:
    return [parse("url" if name.lower().startswith(("http://", "https://")) else "id", [name])[0] for name in documents]


def take_down(project: Pipeline, documents: Sequence[str], entries: Sequence[Takedown], note: str) -> TakedownReport:
    """`documents` are ids or URLs. With nothing to add, report on the whole list."""
    store, entries = project.store, [*_ids_and_urls(documents), *entries]
    with project.workers() as workers:
        if not entries:
            return _report(project, workers, None)
        with store.locked():
            listed = TakedownList.load(store)
            new = look_up_in_store(store, workers, Matcher(listed.pending(entries)), project.versions.current())
            for name in documents:
                if f"id {name.strip()}" in new.unmatched:
                    advice = "say what it is with --url, --domain, --id or --text"
                    raise RecipeError(f"no document has the id '{name}'; {advice}")
            listed.add(entries, new.sketches, note)
        return _report(project, workers, entries)


def lift(project: Pipeline, documents: Sequence[str], entries: Sequence[Takedown]) -> TakedownReport:
    """An entry may also be given by the name under which it is listed, which is all that is left of a text."""
    with project.store.locked():
        listed = TakedownList.load(project.store)
        by_name = {str(entry): entry for entry in listed.entries}
        asked = {by_name[name] for name in documents if name in by_name}
        asked.update(_ids_and_urls(name for name in documents if name not in by_name), entries)
        if not asked:
            raise RecipeError("name the entries to lift")
        spellings = (Takedown(kind, value) for kind, value, _ in Matcher(listed.entries).respelt.iter_rows())
        alike = {entry: today for entry, today in zip(listed.entries, spellings, strict=True) if today in asked}
        asked = asked.difference(alike.values()).union(alike)
        for refused, cause in (
            (asked.intersection(in_recipe(project.recipe_file)), "is in the recipe: remove it there first"),
            (asked.difference(listed.entries), "is not on the list"),
            (asked & {entry for entry in listed.entries if entry.erased}, "was erased, which cannot be undone"),
        ):
            if refused:
                raise RecipeError(f"{min(refused)} {cause}")
        listed.lift(asked)
    with project.workers() as workers:
        return _report(project, workers, None)


def _report(project: Pipeline, workers: Workers, only: Sequence[Takedown] | None) -> TakedownReport:
    store, listed = project.store, TakedownList.load(project.store)
    if only is None:
        entries = [*listed.entries, *listed.pending(in_recipe(project.recipe_file))]
    else:
        entries = list(filter(set(only).__contains__, listed.entries))
    if not entries:
        return TakedownReport()
    matcher = look_up_in_store(store, workers, Matcher(entries, [listed.sketches()]), project.versions.current())
    holdings = Holdings(workers, matcher, all_read(store), lenient=True)
    documents = holdings.documents().select("source", "id", "url", "takedown", "match").unique(maintain_order=True)
    counts, tags, versions = Counter(documents["takedown"]), project.versions.tags(), project.versions.all()
    return TakedownReport(
        takedowns=[
            {"takedown": str(entry), "documents": counts[str(entry)]}
            | {"added": entry.added, "erased": entry.erased, "note": entry.note}
            for entry in entries
        ],
        documents=documents.to_dicts(),
        versions=[
            {"version": version.id, "tags": [tag for tag in tags if tags[tag] == version.id], "documents": len(held)}
            for version in versions
            if len(held := holdings.in_corpus(version))
        ],
        unmatched=matcher.unmatched.to_list(),
        damaged_versions=[version.id for version in versions if not holdings.searched_all_of(version)],
    )
