"""A setting that moves no address would change the recipe, and leave the corpus as it was."""

from importlib.util import find_spec

import pytest

from curation_assets import CurateError, Project
from curation_assets.engine.asset import plain
from curation_assets.engine.selection import Selection
from curation_assets.resources.hashing import digest
from tests.conftest import Bench
from tests.prose import prose
from tests.schema import CONTEXTS, KINDS, edited, settings, write_side_files

CHANGE_NO_OUTPUT = {
    "store": "where it is kept",
    "workers": "who computes it",
    "automation": "when it is computed",
    "checks": "warnings, which are worked out from the stats",
    "experiments": "assets of `curate ablate` alone",
    "storage_options": "how a server is reached",
    "connections": "how fast it is asked",
    "endpoint": "where a model is served; `model` names it",
    "batch": "a document's result may not depend on its batch",
}
NEEDS_A_BUILT_CORPUS = ("sources.web.dedup.against.0.",)
BASE = {
    "sources": {
        "web": {"path": "web/{snapshot}/*.jsonl", "preset": "none"},
        "notes": {"path": "notes.jsonl", "preset": "none"},
    },
    "tokenizer": {"name": "bytes"},
}


@pytest.fixture(scope="module")
def addresses(tmp_path_factory):
    bench = Bench(tmp_path_factory.mktemp("addresses"))
    write_side_files(bench)
    for name in ("web/one/a", "web/one/b", "web/two/a", "notes"):
        bench.write(f"{name}.jsonl", [prose(name)])

    def of(recipe):
        graph = Project(recipe, folder=bench.path).planner().graph
        return digest(
            [
                (plain(asset.arguments, node.snapshot), asset.identity, node.snapshot, repr(asset.parents))
                for key, asset in graph.assets.items()
                for node in graph.nodes(key)
            ],
            [
                repr(reference) if isinstance(reference, Selection) else None
                for asset in graph.assets.values()
                for reference in asset.references
            ],
        )

    return of


def is_exempt(setting):
    return not CHANGE_NO_OUTPUT.keys().isdisjoint(setting.key.split(".")) or setting.key.startswith(
        NEEDS_A_BUILT_CORPUS
    )


def complaint(setting, addresses):
    """None if some value of the setting moves an address."""
    errors = []
    for context in setting.contexts:
        seen = set()
        for changes in [{}, *({setting.key: value} for value in setting.values)]:
            try:
                seen.add(addresses(edited(edited(BASE, context), changes)))
            except CurateError as error:
                errors.append(str(error))
            if len(seen) > 1:
                return None
    return f"{setting}: {len(setting.values)} values moved nothing; {errors[:2]}"


def test_every_setting_moves_some_address(addresses):
    tried = [each for each in settings() if not is_exempt(each)]
    if not find_spec("transformers"):
        tried = [each for each in tried if each.kind != "transformer" and each.key != "embeddings.device"]
    assert len(tried) > 300
    complaints = list(filter(None, (complaint(setting, addresses) for setting in tried)))
    assert not complaints, "\n".join(complaints)


@pytest.mark.parametrize("changes", [{"workers": 3}, {"checks.min_keep_rate": 0}, {"sources.web.connections": 3}])
def test_what_changes_no_output_moves_none(addresses, changes):
    assert addresses(edited(BASE, changes)) == addresses(BASE)


def test_duckdb_and_the_unicode_tables_are_in_the_addresses_that_they_can_change(bench):
    assets = bench.source(["a"], rules=True, drop_if={"x": "text LIKE 'b%'"}).project().planner().graph.assets
    assert [key for key, asset in assets.items() if "duckdb" in asset.library_versions] == ["web/filtered"]
    assert all({"unicode", "kernels"} <= asset.library_versions.keys() for asset in assets.values())


@pytest.mark.parametrize("name", CONTEXTS)
def test_a_recipe_with_every_default_spelt_out_is_the_same_recipe(addresses, name):
    """That is how a version's manifest gives it."""
    classifiers = [{"classifiers.x": {"kind": kind, **keys}} for kind in ("fasttext", "llm") for keys in KINDS[kind]]
    multilingual = {
        "sources.notes.language.keep": ["en", "de"],
        "sources.notes.quality": {"signal": "language_score", "keep_top": 0.5},
    }
    for context in [*CONTEXTS[name], *([*classifiers, multilingual] if name == "sources.web.quality" else [])]:
        recipe = edited(BASE, context)
        assert addresses(Project(recipe).recipe_file.recipe.model_dump(mode="json", by_alias=True)) == addresses(recipe)
