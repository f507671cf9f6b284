"""All assets of one recipe."""

import glob
from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

from curation_assets.engine.asset import Asset, Node
from curation_assets.engine.flow import Flow, Keys
from curation_assets.engine.stages import CORPUS_STAGES
from curation_assets.recipe.loading import RecipeFile
from curation_assets.resources.errors import RecipeError, nearest
from curation_assets.resources.files import Fingerprints, InputFile, visible_files
from curation_assets.resources.models import locate_model
from curation_assets.resources.store import Store

Listing = Mapping[str, Sequence[Any]]


class Graph:
    """Building one lists and identifies the inputs, so it stays as it is when they change."""

    def __init__(self, recipe_file: RecipeFile, store: Store, listings: Mapping[str, Listing] = {}) -> None:
        self.listings = dict(listings)
        """Each source's files by snapshot. A source that is given here is not listed again."""
        self.recipe_file, self.recipe, self.store = recipe_file, recipe_file.recipe, store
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
            for declare in CORPUS_STAGES:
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
        """An asset that several sources ask for, such as a classifier, is added once."""
        return self.assets.setdefault(asset.key, asset)

    def flow(self, name: str, key: str | None = None) -> Flow:
        if name not in self.flows:
            raise RecipeError(f"no source is called '{name}'; {nearest(name, self.flows)}", key)
        return self.flows[name]

    def nodes(self, key: str) -> list[Node]:
        source = self.assets[key].partitioned_by
        return [Node(key, snapshot) for snapshot in self.flows[source].snapshots] if source else [Node(key)]

    def files(self, pattern: str, key: str | None = None) -> dict[str, InputFile]:
        """A file, folder or glob relative to the recipe, by name below it. `key` is blamed if nothing matches."""
        path = self.base / Path(pattern).expanduser()
        if path.is_file():
            root, names = path.parent, [path.name]
        elif path.is_dir():
            root, names = path, visible_files(path)
        else:
            fixed = (parent for parent in path.parents if parent == self.base or not glob.has_magic(str(parent)))
            root = next(fixed)
            names = visible_files(root, str(path.relative_to(root)))
        if not names:
            raise RecipeError(f"no file matches {path}", key)
        found = {name: self.fingerprints.identify(root / name) for name in names}
        self.inputs |= {pattern if path.is_file() else f"{pattern}: {name}": f.digest for name, f in found.items()}
        return found

    def model(self, reference: str, files: str | Sequence[str] = "model.bin", key: str | None = None) -> InputFile:
        """A model by path, hub name or URL: see `locate_model`."""
        try:
            found = self.fingerprints.identify(locate_model(reference, self.base, self.store, files))
        except RecipeError as error:
            raise RecipeError(str(error), key) from None
        self.inputs[reference] = found.digest
        return found
