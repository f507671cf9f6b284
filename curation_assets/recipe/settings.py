"""The base of every block of settings in a recipe, and the keys that stages add to it."""

from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints, model_validator
from pydantic_core import PydanticCustomError

from curation_assets.recipe.registry import register_in
from curation_assets.resources.errors import nearest


class Settings(BaseModel):
    """Frozen, and strict about keys. The docstring under a field is its entry in the recipe reference."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, block: Any) -> Any:
        keys = [field.alias or name for name, field in cls.model_fields.items()]
        for key in block if isinstance(block, dict) else ():
            if key not in keys:
                raise PydanticCustomError(
                    "unknown_key", "unknown key; {hint}", {"key": key, "hint": nearest(key, keys)}
                )
        return block

    @classmethod
    def over_preset(cls, preset: dict[str, Any], own: dict[str, Any], key: str) -> None:
        """For a block of source keys: take out of a preset's keys those that the source's own replace."""

    @property
    def changed_keys(self) -> set[str]:
        """The keys that differ from their defaults. A version's recipe spells out every key, and must still load."""
        fields = type(self).model_fields
        defaults = {name: fields[name].get_default(call_default_factory=True) for name in self.model_fields_set}
        return {name for name, default in defaults.items() if getattr(self, name) != default}


def _switch(value: Any) -> Any:
    return None if value is False else {} if value is True else value


T = TypeVar("T")
Block = TypeVar("Block", bound=type[Settings])

Switch = Annotated[T | None, BeforeValidator(_switch)]
"""A block that also takes `true` (its defaults) or `false` (off, read as None)."""

Share = Annotated[float, Field(ge=0, le=1)]

Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z][A-Za-z0-9_-]*$", max_length=64)]
"""A user's name for a source, model or benchmark. It becomes part of asset keys, columns and file names."""

SOURCE_KEYS: list[type[Settings]] = []
RECIPE_KEYS: list[type[Settings]] = []


def source_keys(block: Block) -> Block:
    """Add a block's fields to the keys of every source."""
    register_in(SOURCE_KEYS, block)
    return block


def recipe_keys(block: Block) -> Block:
    """Add a block's fields to the top-level keys of a recipe."""
    register_in(RECIPE_KEYS, block)
    return block
