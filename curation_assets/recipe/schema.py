"""The whole recipe: the keys below, and those that stages register."""

from collections.abc import Iterable
from functools import cache
from typing import Annotated, Any, cast

from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt, create_model

from curation_assets.recipe.registry import load_stages
from curation_assets.recipe.settings import RECIPE_KEYS, SOURCE_KEYS, Name, Settings
from curation_assets.recipe.sql import checked_sql


def _switched_on(conditions: Any) -> Any:
    if isinstance(conditions, dict):
        return {reason: sql for reason, sql in conditions.items() if sql is not False}
    return {} if conditions is False else conditions


class Source(Settings):
    """One body of text, and how to clean it."""

    preset: str = "web"
    """The preset whose keys apply wherever the source sets none. `none` only reads and extracts."""

    drop_if: Annotated[dict[Name, Annotated[str, AfterValidator(checked_sql)]], BeforeValidator(_switched_on)] = {}
    """Reasons to drop a document, each with a DuckDB condition over signals and the source's own fields, or false."""


class Cluster(Settings):
    """Workers on other machines. They reach the store and the inputs through a bucket or a shared file system."""

    dask: str
    """The address of a Dask scheduler, such as `tcp://scheduler:8786`."""


class Recipe(Settings):
    """Everything that decides a corpus."""

    sources: dict[Name, Source] = Field(min_length=1)
    """The sources, by name."""

    store: str = "data"
    """The folder that holds all state, or an fsspec URL such as `s3://bucket/corpus`."""

    plugins: tuple[str, ...] = ()
    """Python files or installed modules that add stages, formats, extractors, classifiers or shard formats."""

    workers: PositiveInt | Cluster | None = None
    """A number of local processes, or a cluster. By default, one process a core."""


def _last_first(blocks: Iterable[type[Settings]]) -> list[type[Settings]]:
    """As bases, so that the keys come in the same order whichever module was imported first."""
    return sorted(blocks, key=lambda block: (block.__module__, block.__name__))[::-1]


def recipe_model() -> type[Recipe]:
    """With the keys of the plug-ins that are active."""
    load_stages()
    return _model(tuple(SOURCE_KEYS), tuple(RECIPE_KEYS))


@cache
def _model(source_keys: tuple[type[Settings], ...], recipe_keys: tuple[type[Settings], ...]) -> type[Recipe]:
    source: Any = create_model("Source", __base__=(*_last_first(source_keys), Source), __doc__=Source.__doc__)
    bases: Any = (*_last_first(recipe_keys), Recipe)
    fields: Any = {"sources": (dict[Name, source], Field(min_length=1))}
    return cast(type[Recipe], create_model("Recipe", __base__=bases, **fields))
