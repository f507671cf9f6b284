"""The recipe's key `takedown`."""

from typing import Annotated, Any

from pydantic import BeforeValidator, PlainSerializer

from curation_assets.io.side_files import SidePath
from curation_assets.recipe.loading import RecipeFile
from curation_assets.recipe.settings import Settings, recipe_keys
from curation_assets.takedowns.entries import KINDS, Takedown, parse
from curation_assets.takedowns.list_files import read_list

_Listed = (
    tuple[Annotated[str, BeforeValidator(lambda value: str(value) if type(value) is int else value)], ...] | SidePath
)


def _digests(texts: tuple[str, ...] | str) -> Any:
    """A version stores its recipe, which must not quote what was taken down."""
    return texts if isinstance(texts, str) else [str(takedown) for takedown in parse("text", texts)]


class Takedowns(Settings):
    """Documents to remove, with their duplicates, from every later version. Once a run has seen an entry the store
    keeps it, whatever the recipe. Each key is a list, or the path of a file with one entry a line or of a table."""

    urls: _Listed = ()
    """Pages, in any spelling of their URL."""

    domains: _Listed = ()
    """Domains with their subdomains, or `host/path` with all that lies below it."""

    ids: _Listed = ()
    """Ids in any source, or in one as `SOURCE:ID`."""

    texts: Annotated[_Listed, PlainSerializer(_digests)] = ()
    """Passages: any document that contains most of one is removed. In a folder or glob, each file is one text."""


@recipe_keys
class TakedownKey(Settings):
    takedown: Takedowns = Takedowns()
    """Requests for removal."""


def in_recipe(recipe_file: RecipeFile) -> list[Takedown]:
    """The entries that a recipe lists now. Its files are read each time, since they may change at any moment."""
    if "takedown" not in recipe_file.written:  # Readers are spared loading every stage to validate the recipe.
        return []
    assert isinstance(recipe_file.recipe, TakedownKey)
    found = []
    with recipe_file.located():
        for kind in KINDS:
            given, key = getattr(recipe_file.recipe.takedown, f"{kind}s"), f"takedown.{kind}s"
            is_path = isinstance(given, str)
            found += read_list(kind, given, recipe_file.path.parent, key) if is_path else parse(kind, given, key)
    return list(dict.fromkeys(found))
