"""Where each of a source's columns, texts and verdicts lies. A corpus version stores this, and needs no recipe."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from curation_assets.engine.rules import Rule
from curation_assets.engine.selection import DOMAIN, EXTRACTED, Selection, stand_in, stored_columns
from curation_assets.recipe.sql import names_in


@dataclass
class Layout:
    source: str
    snapshots: list[str] = field(default_factory=list)
    columns: dict[str, str] = field(default_factory=dict)
    """The asset that stores each column."""
    signals: list[str] = field(default_factory=list)
    """The columns that users see as measurements."""
    texts: list[str] = field(default_factory=lambda: [EXTRACTED])
    deciders: dict[str, list[Rule]] = field(default_factory=dict)
    """The deciders in order, `documents` first, with their rules."""

    @classmethod
    def load(cls, record: Mapping[str, Any]) -> "Layout":
        deciders = {key: [Rule(**rule) for rule in rules] for key, rules in record["deciders"].items()}
        return cls(**{**record, "deciders": deciders})

    @property
    def documents(self) -> str:
        return f"{self.source}/documents"

    @property
    def rules(self) -> list[Rule]:
        return [rule for rules in self.deciders.values() for rule in rules]

    def columns_in(self, sql: Iterable[str]) -> list[str]:
        """The columns that expressions name, and the users' fields in case they name those."""
        names = set().union(*map(names_in, sql))
        # A source's own name is no use in its rules, while many datasets have a field called `source`.
        return [name for name in dict.fromkeys(["text", DOMAIN, *self.columns]) if name.lower() in names - {"source"}]

    def select(
        self,
        *columns: str,
        sql: Iterable[str] = (),
        snapshots: Sequence[str] | None = None,
        dropped: bool = False,
    ) -> Selection:
        """The documents kept so far (with `dropped`, all), with these columns and any that `sql` may need.

        Besides stored columns there are `domain`; `text`, `text_hash` and `text_bytes` for the latest version of
        the text; and the same for each version by name, such as `extracted_text`.
        """
        sql, texts = list(sql), tuple(self.texts)
        columns = tuple(dict.fromkeys([*columns, *self.columns_in(sql), *(["fields"] if sql else [])]))
        hashes = [stand_in(name, texts) for name in columns]
        stored = stored_columns([*columns, *hashes], texts, self.columns)
        providers = {name: self.columns[name] for name in stored}
        decider = None if dropped else next(reversed(self.deciders))
        named = None if snapshots is None else tuple(snapshots)
        return Selection(self.source, self.documents, decider, texts, columns, providers, named, has_sql=bool(sql))
