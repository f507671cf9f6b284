"""How two corpus versions differ: in recipe, inputs, documents and tokens."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from curation_assets.engine.artifact import total
from curation_assets.engine.planner import changes
from curation_assets.engine.versions import Version
from curation_assets.lineage.display import Displayed, Rows
from curation_assets.lineage.views import SourceViews, connect_for

EXAMPLES = 3


@dataclass(frozen=True)
class SourceDiff:
    source: str
    documents: tuple[int, int]
    tokens: tuple[int | None, int | None]
    added: dict[str, int]
    """By why the first version lacks them."""
    removed: dict[str, int]
    """By why the second lacks them."""
    reworded: int
    examples: dict[str, list[str]]


@dataclass(frozen=True, repr=False)
class Diff(Displayed):
    versions: tuple[str, str]
    recipe: list[str]
    inputs: list[str]
    libraries: list[str]
    sources: list[SourceDiff]
    drawn: dict[str, tuple[int, int]]
    """The tokens that each version's mixture draws from each pool."""

    def rows(self) -> Rows:
        yield "versions", " -> ".join(self.versions)
        for source in self.sources:
            yield source.source, "{:,} -> {:,} documents".format(*source.documents)
            yield from ((f"  {move}", getattr(source, move)) for move in ("added", "removed", "reworded"))
        for section in ("recipe", "inputs", "libraries"):
            yield from ((section, line) for line in getattr(self, section))


def diff(first: Version, second: Version) -> Diff:
    manifests = first.manifest(), second.manifest()

    def changed(*sections: str) -> list[str]:
        return [line for section in sections for line in changes(*(_flat(m[section]) for m in manifests))]

    sources = [_source_diff(name, first, second) for name in first.layouts | second.layouts]
    old, new = _drawn(first), _drawn(second)
    drawn = {pool: (old.get(pool, 0), new.get(pool, 0)) for pool in old | new}
    lines = recipe_changes(first, second), changed("inputs", "files"), changed("libraries")
    return Diff((first.id, second.id), *lines, sources, drawn)


def recipe_changes(first: Version, second: Version) -> list[str]:
    """A block that is new or gone is one line, and not one for each of its defaults."""

    def walk(old: Any, new: Any, key: str) -> Iterator[str]:
        if isinstance(old, dict) and isinstance(new, dict):
            for name in old | new:
                # A key that one release of curate lacks is no edit, unless it switches something on.
                if (name in old and name in new) or old.get(name) or new.get(name):
                    yield from walk(old.get(name), new.get(name), f"{key}.{name}" if key else name)
        elif isinstance(old, dict) != isinstance(new, dict) and not (old and new):
            yield f"{key}: {'added' if isinstance(new, dict) else 'removed'}"
        else:
            yield from changes({key: old}, {key: new})

    return list(walk(first.record["recipe"], second.record["recipe"], ""))


def _drawn(version: Version) -> dict[str, int]:
    pools = (pool for mixture in version.artifacts("mixture") for pool in mixture.stats["pools"])
    return total({pool["name"]: pool["tokens"]} for pool in pools)


def _flat(value: Any, name: str = "") -> dict[str, Any]:
    if not isinstance(value, dict):
        return {name: value}
    return {path: v for key, item in value.items() for path, v in _flat(item, f"{name}.{key}" if name else key).items()}


def _source_diff(source: str, first: Version, second: Version) -> SourceDiff:
    with connect_for(first) as connection:
        some = first if source in first.layouts else second
        for name, version in ("a", first), ("b", second):
            has_source = version if source in version.layouts else some
            rows = SourceViews(connection, has_source, source, screened=False).outcomes()
            connection.execute(f"CREATE TABLE {name} AS FROM ({rows}) WHERE {source in version.layouts}")
        # A document is known by its text, since one line added to a file shifts every position. Where that text is
        # in one version only, as after a change of extractor, it is known by its id.
        connection.execute("CREATE TABLE pairs (a_key BIGINT, b_key BIGINT)")
        for column in ("extracted_hash", "id"):
            one, other = (
                f"""(SELECT key AS {name}_key, snapshot, {column},
                            row_number() OVER (PARTITION BY snapshot, {column} ORDER BY key) AS copy
                     FROM {name} ANTI JOIN pairs ON {name}_key = key)"""
                for name in "ab"
            )
            connection.execute(
                f"INSERT INTO pairs SELECT a_key, b_key FROM {one} JOIN {other} USING (snapshot, {column}, copy)"
            )
        moves = connection.execute(
            f"""
            SELECT CASE WHEN a.kept AND b.kept THEN 'reworded' WHEN b.kept THEN 'added' ELSE 'removed' END AS move,
                   coalesce(a.verdict, b.verdict, 'not in the input') AS why,
                   count(*) AS documents, min(coalesce(b.id, a.id), {EXAMPLES})
            FROM a LEFT JOIN pairs ON a_key = a.key FULL JOIN b ON b_key = b.key
            WHERE (a.kept IS TRUE) <> (b.kept IS TRUE) OR (a.kept AND b.kept AND a.final_hash <> b.final_hash)
            GROUP BY ALL ORDER BY documents DESC, why
            """
        ).fetchall()
        (old,), (new,) = (
            connection.execute(f"SELECT count(*), sum(tokens) FROM {t} WHERE kept").fetchall() for t in "ab"
        )
    kinds = ("added", "removed", "reworded")
    added, removed, reworded = ({why: n for move, why, n, _ in moves if move == kind} for kind in kinds)
    examples = {kind: [name for move, *_, ids in moves if move == kind for name in ids][:EXAMPLES] for kind in kinds}
    return SourceDiff(source, (old[0], new[0]), (old[1], new[1]), added, removed, sum(reworded.values()), examples)
