"""What each page of the browser shows."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import polars as pl

from curation_assets.browse.comparison import difference
from curation_assets.browse.corpus import PAGE, Filters, OpenCorpus, number_in
from curation_assets.browse.highlights import highlighted
from curation_assets.browse.marks import Marks
from curation_assets.engine.versions import CURRENT, Version
from curation_assets.io.examples import MARKS
from curation_assets.lineage.diff import recipe_changes
from curation_assets.lineage.evidence import offending_lines
from curation_assets.lineage.explain import story
from curation_assets.lineage.lookup import Place
from curation_assets.lineage.pages import templates
from curation_assets.lineage.search import pattern_of, symbols_note
from curation_assets.lineage.thresholds import SHOWABLE, RuleInUse
from curation_assets.project import Project
from curation_assets.recipe.schema import recipe_model
from curation_assets.resources.errors import CurateError
from curation_assets.text.pii.spans import mask

Query = Mapping[str, str]

MAX_CHARACTERS = 300_000


class NotFoundError(CurateError):
    """A URL names nothing that can be shown."""


class Pages:
    def __init__(self, project: Project) -> None:
        self._project, self.marks = project, Marks(project.recipe_file.path, project.store.local_home / "marks.lock")
        self._templates = templates(Path(__file__).parent / "templates")
        self._opened: dict[tuple[str, str], OpenCorpus] = {}
        self._opening = threading.Lock()
        self._rule = lru_cache(64)(RuleInUse)

    def _reread(self) -> Project:
        """The recipe may have gained a takedown. While it is half edited, the last good one counts."""
        file = self._project.recipe_file
        try:
            if (again := file.read(file.path, file.overrides)).text != file.text:
                Project(again).viewer(self._project.versions.get("latest").id)
                self._project = Project(again)
        except CurateError:
            pass
        return self._project

    def corpus(self, name: str = "") -> OpenCorpus:
        return self._version(name).opened()

    def _version(self, name: str) -> OpenCorpus:
        """Each request looks at the takedowns and at `current` anew."""
        with self._opening:
            project = self._reread()
            if not (name or project.recipe_file.is_trial):  # By its id, or each request would repeat the warnings.
                name = (state := project.versions.state()).current or state.latest or ""
            viewer = project.viewer(name or CURRENT)
            identity = viewer.catalogue.folder.name, viewer.takedowns
            # `gc` may have deleted the catalogue.
            if identity not in self._opened or self._opened[identity].is_stale:
                self._opened = dict(list(self._opened.items())[-3:]) | {identity: OpenCorpus(viewer)}
            return self._opened[identity]

    def prepare(self) -> None:
        """Make the first pages as quick as later ones, by writing the catalogue and loading what they need."""
        corpus = self.corpus(CURRENT)
        for page in self.documents, self.rules, self.compare:
            page({})
        for key in corpus.table(f"SELECT key FROM catalogue WHERE stage IS NULL AND {SHOWABLE} LIMIT 1")["key"]:
            self.document({"key": str(key)})
        recipe_model()  # It has each rule's meaning.

    def render(self, template: str, filters: Filters, **values: Any) -> str:
        return self._templates.get_template(template).render(filters=filters, **values)

    def documents(self, query: Query) -> str:
        filters = Filters.of(query)
        corpus, other = self.corpus(filters.version), self._version(filters.not_in) if filters.not_in else None
        (count, tokens), page = corpus.totals(filters, other), max(int(number_in(query.get("page") or "1")), 1)
        pages = -(-count // PAGE)
        cards = corpus.page(filters, other, page - 1) if page <= pages else []
        counts = {"count": count, "tokens": tokens, "page": page, "pages": pages, "note": symbols_note(filters.q)}
        return self.render("documents.html", filters, corpus=corpus, cards=cards, marks=self.marks.by_hash(), **counts)

    def _place(self, corpus: OpenCorpus, key: int) -> Place | None:
        parts = corpus.table(f"SELECT _part FROM catalogue WHERE key = {key:d} AND {SHOWABLE}")["_part"]
        return corpus.catalogue.place(parts[0], key) if len(parts) else None

    def _found(self, corpus: OpenCorpus, key: str) -> Place:
        if place := key.isdecimal() and len(key) < 20 and self._place(corpus, int(key)):
            return place
        raise NotFoundError("this version has no such document, or it is taken down")

    def _hash(self, corpus: OpenCorpus, place: Place) -> int:
        return int(corpus.table(f"SELECT _extracted FROM catalogue WHERE key = {place.key:d}").item())

    def document(self, query: Query) -> str:
        filters = Filters.of(query)
        corpus, masked = self.corpus(filters.version), not filters.unmasked
        place, other = self._found(corpus, query.get("key", "")), filters.not_in and self._version(filters.not_in)
        told = story(corpus.viewer, place, with_positions=False)
        item = " ".join(map(str, told["benchmark"]["values"].values())) if told["benchmark"] else ""
        item += f" {told['paraphrase']['passage']}" if told["paraphrase"] else ""
        phrase = pattern_of(filters.q) if filters.q else None
        stretches = highlighted(told.extracted or "", told["edits"], masked=masked, item=item, phrase=phrase)
        sizes = pl.Series([len(stretch.text) for stretch in stretches], dtype=pl.Int64).cum_sum()
        shown = stretches[: int((sizes <= MAX_CHARACTERS).sum()) + 1]
        shown = [stretch._replace(text=stretch.text[:MAX_CHARACTERS]) for stretch in shown]
        twin = told["duplicate"] and self._place(corpus, told["duplicate"]["key"])
        copies = (
            "duplicate_of" in corpus.columns and f"SELECT key FROM catalogue WHERE duplicate_of = {place.key} LIMIT 5"
        )
        text, layout = (
            "".join(each.text for each in shown if each.kind != "removed"),
            corpus.version.layouts[place.source],
        )
        return self.render(
            "document.html",
            filters,
            corpus=corpus,
            story=_masked(dict(told, text=None, edits=None)) if masked else told,
            text_hash=self._hash(corpus, place),
            stretches=shown,
            is_cut=(sizes.max() or 0) > MAX_CHARACTERS,  # type: ignore[operator]
            lines=lambda signal: offending_lines(signal, text[:20_000]),
            numbers={rule.when: number for number, rule in enumerate(layout.rules)},
            survivor=twin and corpus.viewer.read([twin], length=MAX_CHARACTERS, masked=masked).get(twin.key),
            copies=corpus.cards(corpus.table(copies)["key"].to_list(), replace(filters, q="")) if copies else [],
            neighbours=corpus.neighbours(place.key, filters, other or None),
            marks=self.marks.by_hash(),
        )

    def rules(self, query: Query) -> str:
        filters = Filters.of(query)
        return self.render("rules.html", filters, corpus=self.corpus(filters.version))

    def threshold(self, query: Query) -> str:
        """With `part=effect`, only what changes as the limit is dragged."""
        filters = Filters.of(query)
        corpus, number = self.corpus(filters.version), int(number_in(query.get("rule", "")))
        layout = corpus.version.layouts.get(filters.source)
        if layout is None or not 0 <= number < len(layout.rules):
            raise NotFoundError("this version has no such rule")
        rule = self._rule(corpus.connection, corpus.catalogue, filters.source, number)
        limit = number_in(query["limit"]) if query.get("limit") and rule.is_adjustable else rule.limit
        plain, sides = replace(filters, q=""), {}
        own = Filters(
            source=filters.source, reason=rule.rule.reason, version=filters.version, unmasked=filters.unmasked
        )
        if not rule.rule.signal:
            sides["Dropped, at random"] = corpus.page(own, None, 0, 8)
        for title, failing in (("Just dropped", True), ("Just kept", False)) if rule.rule.signal else ():
            sides[title] = corpus.cards(
                rule.nearest(failing=failing, count=4, limit=limit), plain, rule.rule.signal or ""
            )
        return self.render(
            "effect.html" if query.get("part") == "effect" else "threshold.html",
            filters,
            corpus=corpus,
            rule=rule,
            limit=None if limit is None else int(limit) if limit.is_integer() else limit,
            effect=rule.effect(limit) if rule.is_adjustable and limit is not None else None,
            sides=sides,
            own=own,
            languages=corpus.commonest("language", own) if rule.rule.stage == "language" else [],
            dropped=sum(d.cost.documents for d in corpus.drops[filters.source] if d.reason == rule.rule.reason),
            marks=self.marks.by_hash(),
        )

    def compare(self, query: Query) -> str:
        filters, versions = Filters.of(query), self._project.versions
        new, every = self._version(filters.version), versions.all()
        earlier = [each for each in every if each.record["created"] < new.version.record["created"]]
        others: list[Version] = earlier or [each for each in every if each.id != new.version.id]
        name = query.get("with") or (others[-1].id if others else "")
        old, sides = self._version(name) if name else None, []
        for title, has, lacks in (("Added", new, old), ("Removed", old, new)) if old else ():
            assert has and lacks
            only = Filters(version=has.version.id, not_in=lacks.version.id, unmasked=filters.unmasked)
            sides.append((title, only, difference(has.outcomes, lacks.outcomes, masked=not filters.unmasked)))
        return self.render(
            "compare.html",
            filters,
            corpus=new,
            old=old,
            sides=sides,
            changes=recipe_changes(old.version, new.version) if old else [],
            versions=every[::-1],
            tags=versions.tags(),
            marks=self.marks.by_hash(),
        )

    def mark(self, query: Query) -> str:
        corpus, mark = self.corpus(query.get("version", "")), query.get("mark", "")
        if mark and mark not in MARKS:
            raise NotFoundError("a mark is good or bad")
        place = self._found(corpus, query.get("key", ""))
        if (document := corpus.viewer.read([place]).get(place.key)) is None:
            raise NotFoundError("this document is taken down")
        self.marks.set(document, self._hash(corpus, place), mark or None)
        return mark


def _masked(story: Any) -> Any:
    """Names, fields and signals may hold personal data too. Each call of `mask` is slow to start, so one does all."""
    texts: list[str] = []
    _with_texts(story, texts.append)
    masked = iter(mask(pl.Series(texts, dtype=pl.String)))
    return _with_texts(story, lambda _: next(masked))


def _with_texts(value: Any, change: Callable[[str], Any]) -> Any:
    if isinstance(value, dict):
        return {name: item if name == "rules" else _with_texts(item, change) for name, item in value.items()}
    if isinstance(value, list):
        return [_with_texts(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
