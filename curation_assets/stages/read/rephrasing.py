"""A source whose documents are a language model's rewritings of another's."""

import re
from dataclasses import replace

import polars as pl
from pydantic import JsonValue

from curation_assets.engine.artifact import Check, Output, Part, total
from curation_assets.engine.asset import Unhashed
from curation_assets.engine.conditions import holds
from curation_assets.engine.flow import Flow
from curation_assets.engine.job import Job
from curation_assets.engine.keys import source_offset
from curation_assets.engine.sampling import uniform
from curation_assets.engine.selection import Batch
from curation_assets.engine.stages import CAPPED
from curation_assets.models.chat import Chat
from curation_assets.models.language_model import Endpoint, Generation
from curation_assets.recipe.pii import masking_of
from curation_assets.resources.hashing import digest
from curation_assets.stages.read.parts import EXTRA_COLUMNS, store_part
from curation_assets.stages.read.rephrase_settings import Synthetic
from curation_assets.stages.read.rephrase_styles import style_prompt
from curation_assets.takedowns.erasure import Erasure
from curation_assets.text.pii import spans

_BREAKS = [re.compile(pattern) for pattern in (r"\n", r"[.!?]\s|[。！？]", r"\s")]
_PREAMBLE = (
    r"(?i)\A\s*((sure|certainly|of course|okay)\W+)?(here|below)( is|'s|’s| are)\b"
    r"[^\n]*\b(rewrit|rephras|paraphras|version|passage|condensed|questions|facts)[^\n]*:\s*\n"
)


def declare_rephrased(flow: Flow) -> None:
    if (rephrase := flow.settings(Synthetic).rephrase) is None:
        return
    # The final text, so that masked data stays masked and a takedown reaches the rewritings too.
    parent_flow = flow.graph.flow(rephrase.source, f"sources.{flow.name}.rephrase.source")
    parent = parent_flow.after(CAPPED)
    flow.parent, flow.rewrites = rephrase.source, True
    arguments = rephrase.model_dump(include={"where", "share", "seed", "max_characters", "model"}) | {
        "parents": replace(parent.select("id", "url", "text", sql=filter(None, [rephrase.where])), aligned=True),
        "prompt": rephrase.prompt or style_prompt(rephrase.style),
        "parameters": rephrase.request_fields(max_tokens=1_500, temperature=0.5),
        "masking": None if masking_of(parent_flow.source) else rephrase.masking(None),
        "erasure": Erasure.of(flow.graph.store),
        "endpoint": Unhashed(rephrase.endpoint),
    }
    checks = {"rewritten": "At least nine documents in ten were rewritten whole."}
    flow.read(
        rephrase_documents,
        arguments,
        snapshots=parent.snapshots,
        columns=list(EXTRA_COLUMNS),
        version=2,
        checks=checks,
        libraries=spans.LIBRARIES,
        alone=True,
    )


def rephrase_documents(
    job: Job,
    parents: list[Batch],
    where: str | None,
    share: float,
    seed: int,
    max_characters: int,
    prompt: str,
    model: str,
    parameters: dict[str, JsonValue],
    masking: spans.Masking | None,
    erasure: Erasure,
    endpoint: Endpoint,
) -> Output:
    """Another source's documents as a language model rewrote them, each with its parent, model and prompt."""
    source = job.node.asset.partition("/")[0]
    parts: dict[str, Part] = {}
    # One part after another, in this process: the endpoint is the bottleneck, and `concurrency` is its one bound.
    with Chat(job, Generation(model, parameters), endpoint) as chat:
        for batch in parents:
            chosen = batch.read(["id", "url", "text"], _chosen(batch, source, where, share, seed))
            texts = spans.mask(chosen["text"], masking) if masking else chosen["text"]
            cut = pl.Series([passages(text, max_characters) for text in texts], dtype=pl.List(pl.String))
            pieces = chosen.with_columns(text=cut).explode("text").drop_nulls("text")
            rewritten = _joined(chat.ask(pieces, prompt).with_columns(pieces["key"]))
            table = chosen.drop("text").join(rewritten, "key", maintain_order="left")
            documents = _documents(table, source, batch, model, prompt)
            parts[digest(source, batch.part)[:20]] = store_part(job.store, documents, {}, {}, erasure)
    stats = total(part.stats for part in parts.values())
    asked, whole = stats.get("in", 0), stats.get("kept", 0)
    check = Check(whole >= 0.9 * asked, f"{whole:,} of {asked:,} documents were rewritten whole")
    return Output(parts, stats=stats, checks={"rewritten": check})


def _chosen(batch: Batch, source: str, where: str | None, share: float, seed: int) -> pl.Series:
    """The keys of the documents to rewrite."""
    if where:
        key = f"sources.{source}.rephrase.where"
        keys = batch.evaluate({key: holds(where)}).filter(pl.col(key))["key"]
    else:
        keys = batch.read([])["key"]
    return keys.filter(uniform(keys, seed, "rephrase") < share)


def passages(text: str, most: int) -> list[str]:
    """Pieces of like size and at most so many characters, cut after a line, a sentence or a word if possible."""
    pieces, start = [], 0
    while (left := len(text) - start) > most:
        aim = left // -(-left // most)
        ends = ([found.end() for found in kind.finditer(text, start + aim // 2, start + most)] for kind in _BREAKS)
        end = min(next(filter(None, ends), [start + aim]), key=lambda end: abs(end - start - aim))
        pieces.append(text[start:end])
        start = end
    return [piece.strip() for piece in (*pieces, text[start:]) if piece.strip()]


def _joined(answers: pl.DataFrame) -> pl.DataFrame:
    """Each document's `text`, or the `reason` why one of its passages has none."""
    text = pl.col("answer").str.replace(_PREAMBLE, "").str.strip_chars()
    reason = (
        pl.when(pl.col("finish") == "length")
        .then(pl.lit("rephrasing_cut_short"))
        .when(pl.col("finish") != "stop")
        .then(pl.lit("rephrasing_rejected"))
        .when(text == "")
        .then(pl.lit("rephrasing_empty"))
    )
    return answers.group_by("key").agg(text=text.str.join("\n\n"), reason=reason.drop_nulls().first())


def _documents(rewritten: pl.DataFrame, source: str, parent: Batch, model: str, prompt: str) -> pl.DataFrame:
    origin = pl.struct(
        parent_source=pl.lit(parent.source),
        parent_id="id",
        parent_url="url",
        model=pl.lit(model),
        prompt=pl.lit(prompt),
    )
    return rewritten.with_columns(
        key=pl.col("key") + (source_offset(source) - source_offset(parent.source)),
        source=pl.lit(source),
        snapshot=pl.lit(parent.snapshot),
        id=pl.lit(f"{source}:") + pl.col("id"),
        url=None,
        file=None,
        record=None,
        fields=origin.struct.json_encode(),
        stage=pl.when(pl.col("reason").is_not_null()).then(pl.lit("read")),
        **{name: pl.lit(None, dtype) for name, dtype in EXTRA_COLUMNS.items()},
    )
