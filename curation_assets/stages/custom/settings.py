"""The keys by which a source runs the user's code, joins their tables and caps its groups."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt, model_validator

from curation_assets.io.side_files import SidePath
from curation_assets.recipe.amounts import Amount
from curation_assets.recipe.settings import Name, Settings, Share, source_keys

Kind = Literal["float", "int", "bool", "str"]
Point = Literal["extract", "rules", "dedup", "quality"]

BATCH = 512


def _reference(text: str) -> str:
    if not re.fullmatch(r"(.+\.py|[\w.]+):\w+", text):
        raise ValueError(f"must be file.py:function or module:function, not '{text}'")
    return text


def _pattern(text: str) -> str:
    try:
        return re.compile(text).pattern
    except re.error as error:
        raise ValueError(f"not a regular expression: {error}") from None


def _block(value: Any) -> Any:
    return {"function": value} if isinstance(value, str) else value


Reference = Annotated[str, AfterValidator(_reference)]
Paths = Annotated[tuple[str, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


class Code(Settings):
    batch: bool | PositiveInt = False
    """Pass lists, of 512 documents or of so many. A document's result must not depend on the others in its list."""

    files: Paths = ()
    """Files, folders or globs that the code reads, such as weights. Those that it names in full are found by itself."""

    @property
    def batch_size(self) -> int:
        return BATCH if self.batch is True else int(self.batch)


class Signal(Code):
    """Your own signal. `file.py:function` alone will do."""

    function: Reference
    """A function, or a class that is made once in each worker and then called. Its parameters name what it gets:
    `text`, `url`, `domain`, `id` or earlier signals. It returns a number, or what its annotation says (`bool`, `int`,
    `str`, or a TypedDict or NamedTuple of those for several columns), or None."""

    columns: dict[Name, Kind] = {}
    """The columns and their types, for a function that returns a mapping and has no annotation that names them."""

    after: Literal["rules", "dedup", "quality"] | None = None
    """Measure only the survivors of that stage, which suits a costly model. By default it runs beside the rules."""


class Transform(Code):
    """A change to each text, stored as edits. `file.py:function` alone will do."""

    function: Reference | None = None
    """From a text to the new text. Its parameters are as for a signal."""

    pattern: Annotated[str, AfterValidator(_pattern)] | None = None
    """Instead of `function`: a regular expression in Python's syntax, whose every match is replaced."""

    replacement: str = ""
    """What replaces a match of `pattern`. It may name groups, as in `\\1`."""

    after: Point = "extract"
    """The stage that it follows. Masking and decontamination always come later."""

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if (self.function is None) == (self.pattern is None):
            raise ValueError("give either `function` or `pattern`")
        if self.pattern is None and self.replacement:
            raise ValueError("`replacement` needs a `pattern`")
        try:
            re.sub(self.pattern or "", self.replacement, "")
        except (re.error, IndexError) as error:
            raise ValueError(f"the replacement does not fit the pattern: {error}") from None
        return self


class Join(Settings):
    """A table made elsewhere, of any size. Its columns become signals, and `NAME_matched` tells who had a row."""

    path: SidePath
    """A file, folder, glob or URL of Parquet, JSONL, CSV or TSV, or a text file with one key a line."""

    key: Literal["id", "url"] = "id"
    """What a document is matched by. URLs match in any spelling. A key that occurs twice in the table is an error."""

    column: str | None = None
    """The table's column that holds the key. By default, the one called as `key` is."""

    columns: tuple[str, ...] | None = None
    """The columns to take. By default, all that hold numbers, truth values or text, but for `text` itself."""

    min_matched: Share = 0
    """The check `matched` fails if a smaller share of the documents has a row, or if none has."""


class Cap(Settings):
    """Keep at most so much for each value of a column. It comes last, so it counts only what all else has kept."""

    by: str = "domain"
    """`domain`, a signal or one of the source's own fields. Documents that have no value are all kept."""

    documents: PositiveInt | None = None
    """The most documents for one value."""

    tokens: Amount | None = None
    """The most tokens for one value. Documents are taken in their order for as long as they fit."""

    signal: str | None = None
    """Keep the documents with the best values of this signal or field. By default a seeded hash of the text decides."""

    best: Literal["highest", "lowest"] = "highest"
    """Which values of `signal` are the best. Documents without one come last."""

    scope: Literal["source", "snapshot"] = "source"
    """Count over all of the source's snapshots, or in each apart."""

    seed: int = Field(0, ge=0, lt=2**63)
    """Decides among equals."""

    @model_validator(mode="after")
    def _has_limit(self) -> Self:
        if self.documents is None and self.tokens is None:
            raise ValueError("give `documents` or `tokens`")
        return self


def _without_false(entries: Any) -> Any:
    if isinstance(entries, dict):
        return {name: entry for name, entry in entries.items() if entry is not False}
    return {} if entries is False else entries


@source_keys
class OwnCode(Settings):
    transforms: Annotated[
        dict[Name, Annotated[Transform, BeforeValidator(_block)]], BeforeValidator(_without_false)
    ] = {}
    """Your own changes to the text, by name, in order."""

    signals: Annotated[dict[Name, Annotated[Signal, BeforeValidator(_block)]], BeforeValidator(_without_false)] = {}
    """Your own signals, by name, in order."""

    join: Annotated[dict[Name, Join], BeforeValidator(_without_false)] = {}
    """Tables of scores, labels or ids that were made elsewhere, by name."""
