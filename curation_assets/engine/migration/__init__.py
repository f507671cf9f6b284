"""Opening a store, and bringing one of an earlier format up to date.

Each module here has a function `migrate(store, recipe)`, which changes nothing if it has run before. The format is
raised last, so after a kill they simply all run again.
"""

import importlib
import logging
import pkgutil

from curation_assets.recipe.loading import RecipeFile
from curation_assets.resources.errors import CurateError
from curation_assets.resources.locations import write
from curation_assets.resources.records import encode, seal
from curation_assets.resources.store import Store

FORMAT = 2


def open_store(recipe_file: RecipeFile) -> Store:
    store = Store(recipe_file.store)
    found = store.record("format")
    if found is not None and found > FORMAT:
        raise CurateError(
            f"{store.root} has store format {found}, and this curate reads up to {FORMAT}: upgrade curate"
        )
    if found == FORMAT:
        return store
    # Format 1 knew no buckets. Without its record, a folder's format is told by what there is to migrate.
    if not store.is_remote and store.home.exists() and (found or not (store.home / "recipes").exists()):
        with store.locked():
            if found:
                logging.getLogger("curate").info("Bringing %s from store format %d to %d", store.root, found, FORMAT)
            for module in pkgutil.iter_modules(__path__):
                importlib.import_module(f"{__name__}.{module.name}").migrate(store, recipe_file.name)
    write(store.record_path("format"), seal(encode(FORMAT)), sync=True)
    return store
