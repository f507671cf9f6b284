"""One source's way through the stages, which each add their assets and rules to it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import deepcopy
from typing import TYPE_CHECKING, Any, TypeVar

import polars as pl

from curation_assets.engine.artifact import Output
from curation_assets.engine.asset import Asset, Unhashed
from curation_assets.engine.deciding import DOCUMENT, decide
from curation_assets.engine.job import ByPart
from curation_assets.engine.layout import Layout
from curation_assets.engine.measuring import Measurer, Schema, edit_schema, measure
from curation_assets.engine.rules import TOO_SHORT, Rule, below, settings_of
from curation_assets.engine.selection import EXTRACTED, text_columns
from curation_assets.engine.stages import FILTERED, NAME_OF, SOURCE_STAGES, Decider, Stage, order
from curation_assets.recipe.schema import Source
from curation_assets.recipe.settings import Settings
from curation_assets.recipe.sql import names_in
from curation_assets.resources.errors import RecipeError

if TYPE_CHECKING:
    from curation_assets.engine.graph import Graph

Keys = TypeVar("Keys", bound=Settings)


class Flow:
    def __init__(self, graph: "Graph", name: str, source: Source) -> None:
        self.graph, self.name, self.source = graph, name, source
        self.layout = Layout(name)
        self.select = self.layout.select
        self.min_words = 1
        """The length rule, which each edit of the text must still meet."""
        self.parent: str | None = None
        """The source whose documents this one takes or rewrites, once it has been read."""
        self.rewrites = False
        """Whether its texts are a model's rewritings, and were read from no file."""
        self._ahead = order(source)
        self._passed: dict[Stage | Decider, Layout] = {}
        self._stage: Stage | None = None
        self._rules: list[tuple[Rule, str]] = []
        self._deciders: list[tuple[Decider, Layout, list[tuple[Rule, str]]]] = []
        self._stage_of: dict[str, Stage] = {}
        self._undecided = False

    @property
    def snapshots(self) -> list[str]:
        return self.after(Stage.READ).snapshots

    def settings(self, keys: type[Keys]) -> Keys:
        """The source, typed as a block of keys that a stage registered."""
        assert isinstance(self.source, keys)
        return self.source

    def read(self, build: Callable[..., Output], arguments: Mapping[str, Any], *, snapshots: Sequence[str],
             columns: Sequence[str] = (), **options: Any) -> Asset:  # fmt: skip
        """Declare `documents`. Its parts come from `document_part`; `columns` are those beyond the usual."""
        self.layout.snapshots = list(snapshots)
        asset = self.gather(build, arguments, name="documents", **options)
        stored = [name for name in DOCUMENT if name not in ("key", "text", "stage", "reason")]
        self.layout.columns |= dict.fromkeys([*stored, *columns, f"{EXTRACTED}_hash", f"{EXTRACTED}_bytes"], asset.key)
        self.layout.signals.append(f"{EXTRACTED}_bytes")
        self.layout.deciders[asset.key] = []
        self._undecided = False
        return asset

    def measure(
        self,
        function: Callable[..., pl.DataFrame],
        arguments: Mapping[str, Any] = {},
        *,
        version: int,
        schema: Schema,
        name: str | None = None,
        columns: Sequence[str] = ("text",),
        large_column: str | None = None,
        text: str | None = None,
        memory: int = 0,
        count: Callable[[pl.DataFrame], dict[str, Any]] | None = None,
        counts_words: bool = True,
        **options: Any,
    ) -> Asset:
        """Declare `function(documents, **arguments)`, which gives a row of `schema` for each document kept so far."""
        measurer = Measurer(function, dict(schema), large_column, text, count, counts_words)
        options.setdefault("shown", arguments)
        options.setdefault("measures", function)
        arguments = {
            "measurer": Unhashed(measurer),
            "documents": self.select(*columns),
            "arguments": dict(arguments),
            "columns": list(schema),
        }
        name = name or function.__name__
        return self.gather(
            ByPart(measure, memory),
            arguments,
            version=version,
            name=name,
            schema=schema,
            text=text,
            counts_words=counts_words,
            **options,
        )

    def edit(self, function: Callable[..., pl.DataFrame], arguments: Mapping[str, Any] = {}, *, text: str,
             schema: Schema = {}, **options: Any) -> Asset:  # fmt: skip
        """A measurer that also gives `edits`, making the version `text`, which later stages then read."""
        return self.measure(function, arguments, text=text, schema=schema, **options)

    def gather(
        self,
        build: Callable[..., Output],
        arguments: Mapping[str, Any],
        *,
        version: int,
        name: str | None = None,
        schema: Schema = {},
        text: str | None = None,
        counts_words: bool = True,
        partitioned: bool = True,
        **options: Any,
    ) -> Asset:
        """Declare `build(job, **arguments)`, which sees all parts of a snapshot, or unpartitioned of all snapshots.

        With `schema` or `text` (see `edited`) it returns a `Part` for every part, in which rows may be left out.
        """
        key, by = f"{self.name}/{name or build.__name__}", self.name if partitioned else None
        asset = self.graph.add(Asset(key, build, arguments, version, partitioned_by=by, **options))
        assert self._stage is not None
        for column, dtype in {**schema, **(edit_schema(text, counts_words) if text else {})}.items():
            self._require_free(column, [*self.layout.columns, *DOCUMENT, *text_columns(self.layout.texts)])
            self.layout.columns[column], self._stage_of[column] = key, self._stage
            if not (dtype.is_nested() or dtype == pl.Binary or column == f"{text}_hash"):
                self.layout.signals.append(column)
        if text:
            self.layout.texts.append(text)
            for column in text_columns([text]):
                self._require_free(column, self.layout.columns)
        self._undecided = True
        return asset

    def _require_free(self, column: str, taken: Iterable[str]) -> None:
        if column.lower() in map(str.lower, taken):
            raise RecipeError(f"two stages give a column called '{column}': rename one", f"sources.{self.name}")

    def drop(self, *rules: Rule | None) -> None:
        """Add rules to the next decider. A document's reason is the first rule that it fails."""
        self._rules += [(rule, self.layout.texts[-1]) for rule in rules if rule]

    def after(self, place: Stage | Decider) -> Layout:
        """The source as it stands after a stage or decider, for assets that read it from outside its flow."""
        while place not in self._passed:
            if self._stage is not None:
                raise RecipeError("this source depends on its own later stages", f"sources.{self.name}")
            self._advance(self._ahead.pop(0))
        return self._passed[place]

    def _advance(self, place: Stage | Decider) -> None:
        if isinstance(place, Decider):
            self._close(place)
        else:
            self._stage, earlier = place, len(self.layout.texts)
            for stage in (stage for stage in SOURCE_STAGES if stage.place is place):
                if stage.key is None:
                    stage.declare(self)
                elif (settings := getattr(self.source, stage.key)) is not None:
                    stage.declare(self, settings)
            for text in self.layout.texts[earlier:]:
                least = max(1, self.min_words)
                self.drop(
                    below(f"{text}_words", least, stage=NAME_OF[place], reason=TOO_SHORT, setting="rules.min_words")
                )
            self._stage = None
        self._passed[place] = deepcopy(self.layout)

    def _close(self, decider: Decider) -> None:
        if self._undecided or self._rules or (decider is FILTERED and self.source.drop_if):
            self._deciders.append((decider, deepcopy(self.layout), self._rules))
            self.layout.deciders[f"{self.name}/{decider.name}"] = []
        self._rules, self._undecided = [], False

    def finish(self) -> None:
        """Declare the deciders, last, since only now is it known which signals `drop_if` can wait for."""
        self.after(order(self.source)[-1])
        for reason, sql in self.source.drop_if.items():
            self._place(reason, sql)
        for decider, before, placed in self._deciders:
            key, rules = f"{self.name}/{decider.name}", [rule for rule, _ in placed]
            sizes = {rule.stage: f"{text}_text_bytes" for rule, text in placed}
            own_sql = [rule.when for rule in rules if rule.setting.startswith("drop_if.")]
            selection = before.select(*before.columns_in(rule.when for rule in rules), *sizes.values(), sql=own_sql)
            arguments = {"documents": selection, "rules": rules, "sizes": sizes}
            shown = settings_of(rules)
            self.graph.add(
                Asset(key, ByPart(decide), arguments, 1, decider.description, partitioned_by=self.name, shown=shown)
            )
            self.layout.deciders[key] = rules

    def _place(self, reason: str, sql: str) -> None:
        """A condition goes to `filtered`, or to the first decider after it that has all the signals it names."""
        named = [column for column in self.layout.columns if column.lower() in names_in(sql)]
        first = [decider for decider, _, _ in self._deciders].index(FILTERED)
        for decider, before, placed in self._deciders[first:]:
            if all(column in before.columns for column in named):
                stages = [self._stage_of[column] for column in named if column in self._stage_of]
                stage = "rules" if decider is FILTERED else NAME_OF[max(stages, key=order(self.source).index)]
                peers = [number for number, (rule, _) in enumerate(placed, 1) if rule.stage == stage]
                rule = Rule(sql, stage, reason, f"drop_if.{reason}", sql)
                placed.insert(max(peers, default=len(placed)), (rule, before.texts[-1]))
                return
        raise RecipeError("tokens are counted after the last verdict", f"sources.{self.name}.drop_if.{reason}")
