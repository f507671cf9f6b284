"""All assets of one recipe."""

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from graphlib import CycleError, TopologicalSorter
from typing import Any

from curation_assets.engine.asset import Asset, Node
from curation_assets.engine.flow import Flow, Keys
from curation_assets.engine.stages import corpus_stages
from curation_assets.io.side_files import SideFile, side_files
from curation_assets.recipe.loading import RecipeFile
from curation_assets.recipe.plugins import activate
from curation_assets.resources.errors import RecipeError, nearest
from curation_assets.resources.files import Fingerprints, InputFile
from curation_assets.resources.models import locate_model
from curation_assets.resources.store import Store

Listing = Mapping[str, Sequence[Any]]


def matches(pattern: str, snapshot: str) -> bool:
    """`pattern` is a name, a wildcard or a range `FIRST..LAST`."""
    first, dots, last = pattern.partition("..")
    if dots and pattern != snapshot:
        return first <= snapshot and (not last or snapshot <= last)
    return pattern == snapshot or fnmatchcase(snapshot, pattern)


class Graph:
    """Building one lists and identifies the inputs, so it stays as it is when they change."""

    def __init__(
        self, recipe_file: RecipeFile, store: Store, listings: Mapping[str, Listing] = {}, focus: Sequence[str] = ()
    ) -> None:
        self.focus = tuple(focus)
        """The snapshots that a run is limited to, as `--snapshot` names them. See `in_focus`."""
        self.is_narrowed = False
        self.listings = dict(listings)
        """Each source's files by snapshot. A source that is given here is not listed again."""
        self.recipe_file, self.recipe, self.store = recipe_file, recipe_file.recipe, store
        activate(recipe_file.plugins)
        self.base = recipe_file.path.parent
        self.fingerprints = Fingerprints(store)
        self.assets: dict[str, Asset] = {}
        """Parents come before their children."""
        self.inputs: dict[str, str] = {}
        """The digest of each model and side file, by the recipe's name for it."""
        self.flows = {name: Flow(self, name, source) for name, source in self.recipe.sources.items()}
        with recipe_file.located():
            for flow in self.flows.values():
                flow.finish()
            for declare in corpus_stages():
                declare(self)
        self.fingerprints.save()
        self.assets = {key: self.assets[key] for key in self._ordered()}

    def _ordered(self) -> list[str]:
        try:
            return list(TopologicalSorter({key: asset.parents for key, asset in self.assets.items()}).static_order())
        except CycleError as error:
            raise RecipeError(f"these assets depend on each other: {' -> '.join(error.args[1])}") from None

    def settings(self, keys: type[Keys]) -> Keys:
        """The recipe, typed as a block of keys that a stage registered."""
        assert isinstance(self.recipe, keys)
        return self.recipe

    def add(self, asset: Asset) -> Asset:
        """Several sources may ask for the very same asset, such as a classifier, which is then added once."""
        known = self.assets.setdefault(asset.key, asset)
        if known is not asset and (known.identity, known.parents) != (asset.identity, asset.parents):
            raise RecipeError(f"two different assets are called '{asset.key}': rename a source, signal or model")
        return known

    def flow(self, name: str, key: str | None = None) -> Flow:
        if name not in self.flows:
            raise RecipeError(f"no source is called '{name}'; {nearest(name, self.flows)}", key)
        return self.flows[name]

    def in_focus(self, snapshots: Sequence[str]) -> list[str]:
        """Those that a run asks for. An asset of the whole corpus that every snapshot needs may read just these.

        A version is never recorded from such a narrowed graph, but from the whole one.
        """
        chosen = [name for name in snapshots if not self.focus or any(matches(each, name) for each in self.focus)]
        self.is_narrowed |= len(chosen) < len(snapshots)
        return chosen

    def nodes(self, key: str) -> list[Node]:
        source = self.assets[key].partitioned_by
        return [Node(key, snapshot) for snapshot in self.flows[source].snapshots] if source else [Node(key)]

    def side_files(self, path: str, key: str) -> list[SideFile]:
        """The files of a name, folder, glob or URL in the recipe. `key` is blamed if there are none."""
        found = side_files(path, self.base, self.fingerprints, [self.store.local_home, self.recipe_file.path])
        if not found:
            raise RecipeError(f"no file matches {path}", key)
        self.inputs |= {f"{key}: {file.name}": file.version for file in found}
        return found

    def model(self, reference: str, files: str | Sequence[str] = "model.bin", key: str | None = None) -> InputFile:
        """A model by path, hub name or URL: see `locate_model`."""
        try:
            found = self.fingerprints.identify(locate_model(reference, self.base, self.store, files))
        except RecipeError as error:
            raise RecipeError(str(error), key) from None
        self.inputs[reference] = found.digest
        return found
