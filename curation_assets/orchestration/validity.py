"""The check `is_valid`: the mistakes in a recipe, or in its inputs, that reading the recipe alone cannot find."""

from collections.abc import Mapping
from contextlib import suppress

from curation_assets.engine.artifact import Check
from curation_assets.engine.asset import Node
from curation_assets.engine.deciding import failures
from curation_assets.engine.planner import Planner
from curation_assets.orchestration.inputs import Stamps
from curation_assets.orchestration.outline import Outline
from curation_assets.resources.errors import CurateError, DamagedError, RecipeError
from curation_assets.resources.hashing import digest

VALID = Check(True, "The recipe is valid.")


def validity(planner: Planner, outline: Outline, stamps: Stamps) -> Check:
    try:
        with planner.graph.recipe_file.located():
            _try_conditions(planner)
    except RecipeError as error:
        return Check(False, str(error))
    refused = planner.store.local.record(_record(outline)) or {}
    missing = (node for node in planner.targets() if not planner.artifact(node)) if refused else ()
    messages = [refused[state] for node in missing if (state := _state(node, outline, stamps)) in refused]
    return Check(False, "\n".join(dict.fromkeys(messages))) if messages else VALID


def note_failures(planner: Planner, outline: Outline, stamps: Stamps, failed: Mapping[Node, Exception]) -> None:
    """Remember what a run found wrong with the recipe or the inputs, for as long as those stay as they are."""
    documents = {flow.layout.documents: flow.name for flow in planner.graph.flows.values()}
    before = planner.store.local.record(_record(outline)) or {}
    waiting = {_state(node, outline, stamps) for node in planner.targets() if before and not planner.artifact(node)}
    refused = {state: message for state, message in before.items() if state in waiting}
    for node, error in failed.items():
        if isinstance(error, RecipeError):
            refused[_state(node, outline, stamps)] = str(error)
        elif isinstance(error, CurateError) and node.asset in documents:
            try:
                with planner.graph.recipe_file.located():
                    raise RecipeError(f"{node} cannot be read: {error}", f"sources.{documents[node.asset]}.path")
            except RecipeError as located:
                refused[_state(node, outline, stamps)] = str(located)
    if refused != before:
        planner.store.local.put_record(_record(outline), refused)


def _try_conditions(planner: Planner) -> None:
    """Bind each `drop_if` that is out of date. Only a built snapshot tells which fields its documents have."""
    graph = planner.graph
    for flow in graph.flows.values():
        for key, rules in flow.layout.deciders.items():
            own = [rule for rule in rules if rule.setting.startswith("drop_if.")]
            ready = (node for node in graph.nodes(key) if not planner.artifact(node) and planner.address(node))
            if own and (node := next(ready, None)):
                with suppress(DamagedError):
                    for batch in graph.assets[key].arguments["documents"].batches(planner.built, node.snapshot)[:1]:
                        failures(batch.read(keys=[]), batch, own)


def _state(node: Node, outline: Outline, stamps: Stamps) -> str:
    asset = outline.assets[node.asset]
    files = stamps.get(asset.source or "", {}).get(node.snapshot or "")
    return digest(str(node), asset.code_version, files)


def _record(outline: Outline) -> str:
    return f"dagster/{outline.name('refused')}"
