"""The asset that holds the takedowns in force, for the stages that must obey them."""

import logging
from collections.abc import Sequence
from functools import lru_cache

from curation_assets.engine.artifact import Artifact, Check, Output
from curation_assets.engine.asset import Asset, Unhashed, plain
from curation_assets.engine.flow import Flow
from curation_assets.engine.graph import Graph
from curation_assets.engine.job import Job
from curation_assets.engine.selection import Batch
from curation_assets.engine.stages import DEDUPLICATED
from curation_assets.engine.versions import Versions
from curation_assets.resources.hashing import digest
from curation_assets.takedowns.entries import Takedown
from curation_assets.takedowns.lookup import every_document, look_up, look_up_in_store
from curation_assets.takedowns.matching import Matcher
from curation_assets.takedowns.settings import in_recipe
from curation_assets.takedowns.sketches import new_sketches
from curation_assets.takedowns.takedown_list import ADDED, ASSET, TakedownList

_NAMED_IN_CHECK = 50
_CHECKS = {"entries_match": "Each takedown has matched a document."}


def takedowns(
    job: Job,
    entries: Sequence[Takedown],
    documents: list[list[Batch]],
    inputs: str,
    remembered: Sequence[str],
    history: Sequence[str],
    lasting: bool,
    recipe: str,
) -> Output:
    """The takedowns in force, and sketches of the texts that they name, by which copies are recognised."""
    store, listed = job.store, TakedownList.load(job.store)
    if lasting and (pending := listed.pending(entries)):
        new = look_up_in_store(store, job.workers, Matcher(pending), Versions(store, recipe).current())
        listed = listed.add(pending, new.sketches, "from the recipe")
        message = "Takedowns added to the store: %d. `curate takedown` tells which versions hold them."
        logging.getLogger("curate").info(message, len(pending))
    added = [name for name, origin in listed.tables.items() if origin == ADDED]
    known = Matcher(entries, [listed.sketches([*added, *remembered])])
    matcher = look_up(job.workers, known, [batch for source in documents for batch in source])
    if lasting:
        listed.remember(inputs, new_sketches(matcher.sketches, known.sketches))
    tables = {"listed": matcher.entries.select(kind="match", value="value"), "sketches": matcher.sketches}
    return Output(
        tables={name: store.put(table) for name, table in tables.items()},
        stats={"takedowns": len(entries), "texts": int((matcher.sketches["shingles"] > 0).sum())},
        checks={"entries_match": _check(matcher.unmatched.to_list())},
    )


def _check(unmatched: list[str]) -> Check:
    if not unmatched:
        return Check(True, "every takedown has matched a document")
    rest = len(unmatched) - _NAMED_IN_CHECK
    more = f", and {rest:,} more that `curate takedown --json` lists" if rest > 0 else ""
    return Check(False, f"no document matches these takedowns: {', '.join(unmatched[:_NAMED_IN_CHECK])}{more}")


@lru_cache(maxsize=1)
def matcher_of(takedowns: Artifact) -> Matcher:
    return Matcher([Takedown(*row) for row in takedowns.table("listed").iter_rows()], [takedowns.table("sketches")])


def declare_takedowns(graph: Graph) -> Asset | None:
    """None if nothing is taken down. Whatever lets text out of the store, into a corpus or a model, depends on it."""
    if ASSET in graph.assets:
        return graph.assets[ASSET]
    listed = TakedownList.load(graph.store)
    if not (entries := sorted({*listed.entries, *in_recipe(graph.recipe_file)})):
        return None
    if listed.is_purging:
        logging.getLogger("curate").warning("The last purge is not complete: `curate gc --purge` finishes it.")
    selections, read = [], []
    for flow in graph.flows.values():
        # A rewritten source starts from another's final corpus, and so follows that one's takedowns.
        if _rewrites(flow):
            continue
        layout = flow.after(DEDUPLICATED)
        if snapshots := graph.in_focus(layout.snapshots):
            selections.append(every_document(layout, snapshots))
            asset = graph.assets[layout.documents]
            read += [(asset.identity, snapshot, plain(asset.arguments, snapshot)) for snapshot in snapshots]
    # What a run learnt from these very inputs is found again, so remembering it leaves the address as it is.
    inputs = digest(read)
    arguments = {
        "entries": entries,
        "documents": selections,
        "inputs": inputs,
        "remembered": sorted(name for name, origin in listed.tables.items() if origin not in (inputs, ADDED)),
        "history": [listed.epoch, listed.erasure],
        "lasting": not any(override.lstrip().startswith("takedown") for override in graph.recipe_file.overrides),
        "recipe": Unhashed(graph.recipe_file.name),
    }
    shown = {"takedowns": list(map(str, entries))}
    return graph.add(Asset(ASSET, takedowns, arguments, 2, checks=_CHECKS, shown=shown))


def _rewrites(flow: Flow) -> bool:
    """This goes by the recipe, because such a source cannot be declared until its parent's takedowns are."""
    parent = flow.graph.flows.get(getattr(flow.source, "from_source", None) or "")
    return _rewrites(parent) if parent else getattr(flow.source, "rephrase", None) is not None
