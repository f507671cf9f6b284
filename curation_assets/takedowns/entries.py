"""One entry of the takedown list, in the one spelling that the store keeps."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, get_args

import polars as pl

from curation_assets.io import blocklists
from curation_assets.resources.errors import RecipeError
from curation_assets.resources.hashing import digest
from curation_assets.takedowns.sketches import SHINGLE_WORDS
from curation_assets.text.urls import normalise_urls
from curation_assets.text.words import count_words

Kind = Literal["url", "domain", "id", "text"]
KINDS: tuple[Kind, ...] = get_args(Kind)

_MIN_TEXT_BYTES = 30
_PROBLEMS: dict[Kind, str] = {
    "url": "is not a URL",
    "domain": "is not a domain",
    "id": "is not an id",
    "text": f"is too short: a text must be a sentence at least, of {SHINGLE_WORDS} words and {_MIN_TEXT_BYTES} bytes. "
    "Quote more, or name the document by its id",
}


@dataclass(frozen=True, order=True)
class Takedown:
    kind: Kind
    value: str
    """Of a text, this is only its digest."""
    text: str = field(default="", compare=False, repr=False)
    """The store never keeps this."""
    added: str = field(default="", compare=False)
    note: str = field(default="", compare=False)
    erased: bool = field(default=False, compare=False)

    def __str__(self) -> str:
        return f"{self.kind} {self.value.removeprefix('.') if self.kind == 'domain' else self.value}"

    @classmethod
    def named(cls, name: str) -> "Takedown":
        """The entry that `str` gives this name."""
        kind, _, value = name.partition(" ")
        is_whole_domain = kind == "domain" and not re.search(r"^www\.|[/?]", value)
        return cls(next(each for each in KINDS if each == kind), f".{value}" if is_whole_domain else value)


def parse(kind: Kind, given: Iterable[str], key: str | None = None, places: Iterable[str] = ()) -> list[Takedown]:
    """Entries from what a user wrote. An error blames the recipe's `key`, and the value's place in its file."""
    values = pl.Series([value.strip() for value in given], dtype=pl.String)
    if values.is_empty():
        return []
    spelt = _spelt(kind, values)
    if spelt.has_nulls():
        wrong = spelt.is_null().arg_true()[0]
        place = f"{list(places)[wrong]}: " if places else ""
        raise RecipeError(f"{place}'{values[wrong][:200]}' {_PROBLEMS[kind]}", key)
    texts = values if kind == "text" else [""] * len(values)
    return [Takedown(kind, value, text) for value, text in zip(spelt, texts, strict=True)]


def _spelt(kind: Kind, values: pl.Series) -> pl.Series:
    """Null where a value is not of that kind."""
    if kind == "id":
        return values.replace("", None)
    if kind == "text":
        is_short = (values.str.len_bytes() < _MIN_TEXT_BYTES) | pl.Series(count_words(values) < SHINGLE_WORDS)
        return pl.Series([digest(text.split())[:16] for text in values]).set(is_short, None)
    values = blocklists.unquoted(values)
    if kind == "domain":  # A site's home page stands for the site.
        values = values.str.replace(r"(?i)^(?:https?://)?([^/?#]+)/?$", "$1")
    entries = blocklists.entry_of_each(values).set(values.str.contains(r"^[^/]*@|\s#"), None)
    return normalise_urls(values).set(entries.is_null(), None) if kind == "url" else entries
