"""`join_repositories`: which files become one document of the shards.

The files stay documents of their own, with their verdicts and takedowns. The mixture gives those with one `joined_key`
the same rank, and the shards then put separators between them.
"""

from collections.abc import Iterator
from functools import partial

import orjson
import polars as pl

from curation_assets.engine.artifact import Output
from curation_assets.engine.flow import Flow
from curation_assets.engine.job import Job
from curation_assets.engine.parts import Part, Stats, total
from curation_assets.engine.sampling import text_draws
from curation_assets.engine.selection import Batch
from curation_assets.engine.shuffle import Shuffled, map_beside, shuffle
from curation_assets.engine.stages import Stage, source_stage
from curation_assets.recipe.tokenizer import JoinRepositories, Tokenising
from curation_assets.recipe.training import Training
from curation_assets.resources.errors import RecipeError, nearest

_JOINED = {"joined_key": pl.Int64, "joined_tokens": pl.UInt32}


def field_of(name: str) -> pl.Expr:
    """A field's value as text."""
    return pl.col("fields").str.json_path_match(f"$[{orjson.dumps(name).decode()}]")


def repositories(job: Job, documents: list[Batch], settings: JoinRepositories) -> Output:
    """For each file, the first file of the document that it is joined into, and that document's tokens."""
    for key in ("repository_field", "path_field"):
        for batch in [batch for batch in documents if batch.rows][:1]:
            if (name := getattr(settings, key)) not in batch.field_types:
                message = f"the documents have no field '{name}'; {nearest(name, batch.field_types)}"
                raise RecipeError(message, f"sources.{batch.source}.join_repositories.{key}")
    schema = {"repository": pl.UInt64, "key": pl.Int64, "tokens": pl.UInt32, "part": pl.UInt32}
    files = shuffle(job, "files", partial(_files, settings.repository_field), list(enumerate(documents)), schema)
    join = partial(_joined, settings.max_tokens)
    joined = shuffle(job, "joined", join, files.partitions(), {"part": pl.UInt32, "key": pl.Int64} | _JOINED)
    parts = dict(
        zip((batch.part for batch in documents), map_beside(job, "parts", _part, documents, joined), strict=True)
    )
    return Output(parts, stats=total([joined.stats]))


def _files(field: str, task: tuple[int, Batch]) -> pl.DataFrame:
    number, batch = task
    files = batch.read().select("key", "tokens", name=field_of(field)).drop_nulls("name")
    return files.with_columns(repository=text_draws(files["name"], 0), part=number)


def _joined(max_tokens: int, files: Shuffled) -> Iterator[pl.DataFrame | Stats]:
    tokens = pl.col("tokens").cast(pl.Int64)
    rows = files.read().sort("repository", "key")
    rows = rows.with_columns(piece=(tokens.cum_sum() - 1).over("repository") // max_tokens)
    rows = rows.with_columns(
        joined_key=pl.min("key").over("repository", "piece"), joined_tokens=tokens.sum().over("repository", "piece")
    )
    yield rows
    yield {"files": len(rows), "repositories": rows["repository"].n_unique(), "joined": rows["joined_key"].n_unique()}


def _part(batch: Batch, joined: pl.DataFrame) -> Part:
    """A file that names no repository stands alone."""
    rows = batch.read(["tokens"]).join(joined, "key", how="left")
    alone = {"joined_key": pl.coalesce("joined_key", "key"), "joined_tokens": pl.coalesce("joined_tokens", "tokens")}
    return Part.of(batch.store, rows.select("key", **alone))


@source_stage(Stage.REPOSITORIES)
def join_repositories(flow: Flow) -> None:
    if (settings := flow.settings(Tokenising).join_repositories) and flow.graph.settings(Training).shards:
        arguments = {"documents": flow.select("tokens", "fields"), "settings": settings}
        flow.gather(repositories, arguments, version=1, schema=_JOINED, shown={"join_repositories": settings})
