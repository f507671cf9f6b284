"""What an edit to the rules would drop or admit, from stored signals alone."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial

import polars as pl

from curation_assets.engine.asset import Node, plain
from curation_assets.engine.deciding import failures
from curation_assets.engine.graph import Graph
from curation_assets.engine.layout import Layout
from curation_assets.engine.planner import changes
from curation_assets.engine.rules import Rule, settings_of
from curation_assets.engine.sampling import draws, text_draws
from curation_assets.engine.selection import Batch
from curation_assets.engine.versions import Version
from curation_assets.lineage.display import Displayed, DisplayedList, Rows
from curation_assets.lineage.funnel import funnel
from curation_assets.lineage.lookup import Place, verdicts
from curation_assets.lineage.viewer import EXCERPT, Shown, Viewer
from curation_assets.resources.errors import RecipeError
from curation_assets.text.urls import registered_domains

TOP = 5
_ROWS_AT_ONCE = 2_000_000


@dataclass
class Impact:
    documents: int = 0
    tokens: int | None = None
    domains: dict[str, int] = field(default_factory=dict)
    languages: dict[str, int] = field(default_factory=dict)
    samples: list[Shown] = field(default_factory=list)


@dataclass(repr=False)
class Outcome(Displayed):
    """One variant of the recipe, for one source."""

    set: list[str]
    source: str
    changes: list[str]
    kept_now: int
    gained: Impact
    lost: Impact
    only_this_rule: int
    """The documents that fail the edited rules and no other for which they were measured."""
    unknown: list[str]

    def rows(self) -> Rows:
        yield self.source, self.changes
        yield "kept now", self.kept_now
        for name, effect in ("gained", self.gained), ("lost", self.lost):
            yield name, {"documents": effect.documents} | ({"tokens": effect.tokens} if effect.tokens else {})
            yield from ((f"  {sample.id}", sample.text) for sample in effect.samples)
        yield from (("note", note) for note in self.unknown)


def whatif(viewer: Viewer, variants: Sequence[Graph], sample_size: int = 3) -> list[Outcome]:
    version = viewer.version
    outcomes, remeasured = [], [_remeasured(version, graph) for graph in variants]
    wanted: list[tuple[Impact, list[Place]]] = []
    for source, stored in version.layouts.items():
        old = _without_takedowns(stored)
        edited = [
            (graph, _without_takedowns(graph.flows[source].layout), changed)
            for graph, changed in zip(variants, remeasured, strict=True)
            if source in graph.flows
        ]
        if all(_conditions(new) == _conditions(old) for _, new, _ in edited):
            continue
        for graph, new, changed in edited:
            _refuse_unmeasured(old, new, _fed_by(graph, changed))
        tallies = _tally(version, old, [new for _, new, _ in edited], sample_size)
        end = funnel(version, source)[-1]
        rate = end.tokens / end.bytes if end.tokens else None
        for (graph, new, changed), (groups, picks) in zip(edited, tallies, strict=True):
            effects = {kind: _effect(groups.filter(kind), rate) for kind in ("gained", "lost")}
            for kind, effect in effects.items():
                rows = picks.filter(kind).sort("luck").head(sample_size).select("snapshot", "part", "key")
                wanted.append((effect, [Place(source, *row) for row in rows.iter_rows()]))
            settings = (plain(settings_of(layout.rules)) for layout in (old, new))
            outcome = Outcome(
                set=list(graph.recipe_file.overrides),
                source=source,
                changes=changes(*settings),
                kept_now=end.documents,
                only_this_rule=int(groups.filter("only")["documents"].sum()),
                unknown=list(_unknown(old, new, changed, **effects)),
                **effects,
            )
            outcomes.append(outcome)
    if not outcomes and any(remeasured):
        assets = ", ".join(next(filter(None, remeasured))[:TOP])
        raise RecipeError(f"this edit changes what {assets} computes, not a rule over stored signals: {_TRY_IT}")
    shown = viewer.read((place for _, places in wanted for place in places), length=EXCERPT)
    for effect, places in wanted:
        effect.samples = [shown[place.key] for place in places if place.key in shown]
    return DisplayedList(outcomes)


_TRY_IT = "try it with `curate run --set ...`, which leaves the current version alone, and then `curate diff`"


def _remeasured(version: Version, graph: Graph) -> list[str]:
    """The assets, deciders aside, whose own settings or inputs differ from the version's."""
    deciders = {key for flow in graph.flows.values() for key in list(flow.layout.deciders)[1:]}
    built = {node.asset for node in version.addresses} - {flow.layout.documents for flow in graph.flows.values()}

    def differs(node: Node) -> bool:
        if node not in version.addresses:  # A new snapshot counts once, as a change of `documents`.
            return node.asset not in built
        return version.artifact(*node).manifest.settings != graph.assets[node.asset].settings(node.snapshot)

    return [key for key in graph.assets if key not in deciders and any(map(differs, graph.nodes(key)))]


def _fed_by(graph: Graph, remeasured: Sequence[str]) -> set[str]:
    """The measurers whose stored values no longer hold, even for the same documents."""
    deciders = {key for flow in graph.flows.values() for key in flow.layout.deciders}
    stale: set[str] = set()
    for key, asset in graph.assets.items():
        if key not in deciders and (key in remeasured or stale.intersection(asset.parents)):
            stale.add(key)
    return stale


def _without_takedowns(layout: Layout) -> Layout:
    """A takedown that the version has yet to see is no part of an edit."""
    deciders = {key: [rule for rule in rules if rule.stage != "takedown"] for key, rules in layout.deciders.items()}
    return replace(layout, deciders=deciders)


def _conditions(layout: Layout) -> set[str]:
    return {rule.when for rule in layout.rules}


def _refuse_unmeasured(old: Layout, new: Layout, stale: set[str]) -> None:
    named = set(new.columns_in(_conditions(new) - _conditions(old))) & new.columns.keys()
    if missing := sorted(name for name in named if name not in old.columns or new.columns[name] in stale):
        raise RecipeError(f"{old.source} has not measured {', '.join(missing)} with these settings: {_TRY_IT}")


def _tally(
    version: Version, old: Layout, variants: Sequence[Layout], sample_size: int
) -> list[tuple[pl.DataFrame, pl.DataFrame]]:
    """For each variant: counts by effect, domain and language, and candidates for samples."""
    rules = list({rule.when: rule for new in variants for rule in new.rules}.values())
    own_sql = [rule.when for rule in rules if rule.setting.startswith("drop_if.")]
    known = [name for name in ("language", "tokens") if name in old.columns]
    needed = old.columns_in(rule.when for rule in rules)
    batches = version.batches(old.select("url", "text_bytes", *known, *needed, sql=own_sql, dropped=True))
    unedited = _conditions(old)

    results: list[tuple[list[pl.DataFrame], list[pl.DataFrame]]] = [([], []) for _ in variants]
    with ThreadPoolExecutor() as threads:
        for chunk in _chunks(batches):
            table = pl.concat(threads.map(partial(_read, version), chunk))
            tested = table.select("key", *dict.fromkeys([*needed, *["fields"] * bool(own_sql)]))
            failed = failures(tested, chunk[0], rules)
            column = dict(zip((rule.when for rule in rules), failed.get_columns(), strict=True))
            for new, (groups, picks) in zip(variants, results, strict=True):
                settings = {rule.setting for rule in new.rules if rule.when not in unedited}
                settings = settings or {rule.setting for layout in variants for rule in _edited(layout, unedited)}
                mine, others = (
                    pl.any_horizontal(False, *(column[r.when] for r in new.rules if (r.setting in settings) is edited))
                    for edited in (True, False)
                )
                readable = ~pl.col("stage").is_in(["read", "extract", "takedown"]).fill_null(False)
                moved = table.with_columns(
                    gained=readable & pl.col("stage").is_not_null() & ~mine & ~others,
                    lost=pl.col("stage").is_null() & (mine | others),
                    only=readable & mine & ~others,
                ).filter(pl.any_horizontal("gained", "lost", "only"))
                groups.append(_grouped(moved, known))
                # The same few parts supply every sample, since each costs reading a part's text.
                lucky = moved.with_columns(
                    luck=pl.struct(part=text_draws(moved["part"], 0), key=draws(0, moved["key"]))
                )
                picks += [lucky.filter(kind).bottom_k(sample_size, by="luck") for kind in ("gained", "lost")]
    return [(pl.concat(groups), pl.concat(picks)) for groups, picks in results]


def _edited(layout: Layout, unedited: set[str]) -> list[Rule]:
    return [rule for rule in layout.rules if rule.when not in unedited]


def _chunks(batches: Sequence[Batch]) -> Iterator[list[Batch]]:
    """Runs of batches whose fields have the same types, as many as fit in memory."""
    chunk: list[Batch] = []
    rows = 0
    for batch in batches:
        if chunk and (rows > _ROWS_AT_ONCE or batch.field_types != chunk[0].field_types):
            yield chunk
            chunk, rows = [], 0
        chunk.append(batch)
        rows += batch.rows * (100 if "text" in batch.selection.columns else 1)
    yield chunk


def _read(version: Version, batch: Batch) -> pl.DataFrame:
    stage = verdicts(version, batch)["stage"]
    return batch.read().with_columns(stage, snapshot=pl.lit(batch.snapshot), part=pl.lit(batch.part))


def _grouped(moved: pl.DataFrame, known: Sequence[str]) -> pl.DataFrame:
    language, tokens = (pl.col(name) if name in known else pl.lit(None) for name in ("language", "tokens"))
    moved = moved.with_columns(language=language.cast(pl.String), tokens=tokens.cast(pl.Int64))
    return moved.group_by("gained", "lost", "only", "language", domain=registered_domains(moved["url"])).agg(
        documents=pl.len(),
        tokens=pl.col("tokens").sum(),
        untokenised=pl.col("text_bytes").cast(pl.Int64).filter(pl.col("tokens").is_null()).sum(),
    )


def _effect(groups: pl.DataFrame, tokens_per_byte: float | None) -> Impact:
    def top(column: str) -> dict[str, int]:
        counts = groups.drop_nulls(column).group_by(column).agg(pl.col("documents").sum())
        return dict(counts.sort("documents", column, descending=[True, False]).head(TOP).iter_rows())

    documents, tokens, untokenised = groups.select("documents", "tokens", "untokenised").sum().row(0)
    tokens = None if tokens_per_byte is None else round(tokens + untokenised * tokens_per_byte)
    return Impact(documents, tokens, top("domain"), top("language"))


def _unknown(old: Layout, new: Layout, remeasured: Sequence[str], gained: Impact, lost: Impact) -> Iterator[str]:
    same = [old.deciders.get(key) == rules for key, rules in new.deciders.items()]
    after = list(new.deciders.values())[same.index(False) + 1 :] if False in same else []
    later = list(dict.fromkeys(rule.stage for rules in after for rule in rules))
    if gained.documents and later:
        yield f"Gained documents have not been through {', '.join(later)}, so fewer may reach the corpus."
    if gained.documents and gained.tokens:
        yield "Gained documents are not tokenised: their tokens are estimated from their size."
    if (gained.documents or lost.documents) and "dedup" in later:
        yield "Duplicates are clustered anew: a lost document's copy may return, a gained one displace another."
    if (gained.documents or lost.documents) and "quality" in later:
        yield "A cut by rank, such as keep_top, moves when the documents that reach it change."
    if remeasured:
        yield f"These would also change, with an effect that is not counted: {', '.join(remeasured)}."
