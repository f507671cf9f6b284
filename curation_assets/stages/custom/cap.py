"""`cap`: at most so many documents or tokens for each value of a column.

One asset gives each document its place among those with its value. The cap is then a threshold like any other, so
changing it sorts nothing again.
"""

from functools import partial
from typing import Any

import numpy as np
import polars as pl

from curation_assets.engine.artifact import Artifact, Output
from curation_assets.engine.flow import Flow
from curation_assets.engine.job import Job
from curation_assets.engine.parts import Part, total
from curation_assets.engine.rules import above
from curation_assets.engine.sampling import draws
from curation_assets.engine.selection import Batch
from curation_assets.engine.shuffle import Shuffled, map_beside, shuffle
from curation_assets.engine.stages import Stage, source_stage
from curation_assets.models.tokenizer import load_tokenizer
from curation_assets.models.tokenizer_choice import chosen_tokenizer
from curation_assets.resources.catalog import identifier
from curation_assets.resources.files import InputFile
from curation_assets.stages.custom.settings import Cap
from curation_assets.text.hashes import text_hashes

_ORDER = {"group": pl.UInt64, "score": pl.Float64, "draw": pl.UInt64, "key": pl.Int64}
_ROWS = {**_ORDER, "part": pl.Int64, "tokens": pl.Int64}
_PLACES: dict[str, Any] = {"part": pl.Int64, "key": pl.Int64, "cap_documents": pl.Int64, "cap_tokens": pl.Int64}


@source_stage(Stage.CAP, "cap", Cap)
def cap_groups(flow: Flow, cap: Cap) -> None:
    tokens = [] if cap.tokens is None else [_count_tokens(flow)]
    key = f"sources.{flow.name}.cap"
    expressions = {f"{key}.by": f"{_column(cap.by)}::VARCHAR"}
    if cap.signal:
        expressions[f"{key}.signal"] = f"{'-' * (cap.best == 'highest')}({_column(cap.signal)}::DOUBLE)"
    flow.gather(
        cap_places,
        {
            "documents": flow.select("text_hash", *tokens, sql=expressions.values()),
            "expressions": expressions,
            "seed": cap.seed,
        },
        version=1,
        schema=dict.fromkeys(["cap_documents", *(["cap_tokens"] * len(tokens))], pl.Int64),
        partitioned=cap.scope == "snapshot",
        shown={"cap": cap.model_dump(exclude={"documents", "tokens"})},
    )
    flow.drop(
        above("cap_documents", cap.documents, stage="cap", reason="max_documents", setting="cap.documents"),
        above("cap_tokens", cap.tokens, stage="cap", reason="max_tokens", setting="cap.tokens"),
    )


def _count_tokens(flow: Flow) -> str:
    """The asset `tokens` comes after the last verdict, and sees only what the cap keeps."""
    chosen = chosen_tokenizer(flow.graph)
    arguments = {"tokenizer": chosen.source, "end_of_text": chosen.end_of_text, "begins": bool(chosen.begin_of_text)}
    flow.measure(token_counts, arguments, version=1, schema={"uncapped_tokens": pl.UInt32}, libraries=["tokenizers"])
    return "uncapped_tokens"


def token_counts(
    documents: pl.DataFrame, tokenizer: InputFile | Artifact, end_of_text: str, begins: bool
) -> pl.DataFrame:
    """The tokens of each document ahead of the cap, special ones included."""
    _, offsets = load_tokenizer(tokenizer, end_of_text).encode(documents["text"])
    return pl.DataFrame({"uncapped_tokens": np.diff(offsets) + begins})


def _column(name: str) -> str:
    return ".".join(map(identifier, name.split(".")))


def cap_places(job: Job, documents: list[Batch], expressions: dict[str, str], seed: int) -> Output:
    """For each document, the documents and tokens of its group up to and including it, the best first."""
    rows = shuffle(job, "order", partial(_rows, expressions, seed), list(enumerate(documents)), _ROWS, by=len(_ORDER))
    partitions = rows.partitions()
    # A large group spans several partitions, each of which carries on from the count of those before.
    carried, before = [], (0, 0, 0)
    for group, count, tokens in job.map(_last_group, partitions):
        carried.append(before)
        before = (group, count + before[1], tokens + before[2]) if group == before[0] else (group, count, tokens)
    places = shuffle(job, "places", _places, list(zip(partitions, carried, strict=True)), _PLACES)
    parts = map_beside(job, "parts", _part, documents, places)
    named = {batch.part: part for batch, part in zip(documents, parts, strict=True)}
    return Output(named, stats=total(part.stats for part in parts))


def _rows(expressions: dict[str, str], seed: int, task: tuple[int, Batch]) -> pl.DataFrame:
    number, batch = task
    documents = batch.read()
    _, value, *score = batch.evaluate(expressions).get_columns()
    rows = documents.select(
        group=text_hashes(value.fill_null("")),
        score=score[0].fill_nan(None).fill_null(np.inf) + 0.0 if score else 0.0,
        # By the text, so that renaming a file changes nothing.
        draw=draws(seed, documents["text_hash"]),
        key="key",
        part=number,
        tokens=pl.col("uncapped_tokens") if "uncapped_tokens" in documents else 0,
    )
    return rows.filter(value.is_not_null())


def _last_group(partition: Shuffled) -> tuple[int, int, int]:
    last = partition.read().filter(pl.col("group") == pl.col("group").max())
    return last["group"][0], len(last), int(last["tokens"].sum())


def _places(task: tuple[Shuffled, tuple[int, int, int]]) -> pl.DataFrame:
    partition, (group, count, tokens) = task
    goes_on = pl.col("group") == pl.lit(group, pl.UInt64)
    return (
        partition.read()
        .sort(*_ORDER)
        .with_columns(
            cap_documents=pl.col("key").cum_count().over("group").cast(pl.Int64) + goes_on * pl.lit(count, pl.Int64),
            cap_tokens=pl.col("tokens").cum_sum().over("group") + goes_on * pl.lit(tokens, pl.Int64),
        )
    )


def _part(batch: Batch, places: pl.DataFrame) -> Part:
    return Part.of(batch.store, places.drop("part"), {"in": batch.rows, "with_value": len(places)})
