"""The asset `tokenizers/NAME`: a BPE trained on a sample of the mixture, and how it does on text that it did not see.

No tokens are counted yet, so the mixture's weights are applied to bytes of text.
"""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import orjson
import polars as pl

from curation_assets.engine.artifact import Artifact, Output
from curation_assets.engine.asset import Asset
from curation_assets.engine.flow import Flow
from curation_assets.engine.graph import Graph
from curation_assets.engine.job import Job
from curation_assets.engine.sampling import draws
from curation_assets.engine.selection import Batch
from curation_assets.engine.shuffle import Shuffled, shuffle
from curation_assets.engine.stages import DECONTAMINATED, Stage, source_stage
from curation_assets.models.bpe import train_bpe
from curation_assets.models.tokenizer import Tokenizer
from curation_assets.models.tokenizer_choice import TRAINED_SPECIAL, trained_key
from curation_assets.recipe.mixture import Mixture
from curation_assets.recipe.tokenizer import TrainedTokenizer
from curation_assets.recipe.training import Training
from curation_assets.resources import locations
from curation_assets.resources.errors import CurateError, RecipeError
from curation_assets.stages.mixture.allocation import allocate_uncapped
from curation_assets.stages.mixture.asset import mixture_settings, select_cells, synthetic_sources
from curation_assets.stages.mixture.cells import CELL, CellRules, cells_of
from curation_assets.stages.mixture.census import CellReader, Siblings, originals_of, siblings_of, take_census

_PASSAGE_TOKENS = 2**14  # Of a longer document only the start is taken, so that one book cannot fill the sample.
_TEST_SHARE = 0.05
_TEST_TOKENS = 100_000  # About so many of each pool's tokens are set aside for the test, up to that share.
_SEARCHED_PARTS = 32  # In about so many parts, one document of every pool and language is set aside too.
_SALT = 2**63 + 3  # No seed is this large.
_SAMPLE = {"key": pl.Int64, "part": pl.UInt32, "pool": pl.String, "is_test": pl.Boolean, "text": pl.String}


def trained_tokenizer(
    job: Job,
    documents: dict[str, list[Batch]],
    texts: dict[str, list[Batch]],
    mixture: Mixture,
    synthetic: list[str],
    originals: dict[str, str],
    settings: TrainedTokenizer,
) -> Output:
    """A byte-level BPE, trained on a sample of the mixture."""
    corpus = siblings_of(documents, originals, None)
    if not corpus:
        raise CurateError("no document is kept, so no tokenizer can be trained")
    reader, sizes = take_census(job.resumable, CellReader.of(documents, CellRules.of(mixture)), corpus)
    epochs = allocate_uncapped(mixture, cells_of(sizes, mixture, synthetic)).epochs[-1]
    drawn_tokens = float(epochs @ sizes["tokens"].to_numpy())
    # The sample has the mixture's shares. A cell that is too small for its share is taken whole.
    rates = sizes.with_columns(rate=epochs * settings.sample_mb * 1e6 / 4 / drawn_tokens).select(
        *CELL, "rate", test_rate=_TEST_TOKENS / pl.sum("tokens").over("pool").clip(1)
    )
    by_name = {batch.name: batch for batches in texts.values() for batch in batches}
    step = max(len(corpus) // _SEARCHED_PARTS, 1)
    tasks = [(own, [by_name[part.batch.name] for part in own], n % step == 0) for n, own in enumerate(corpus)]
    sample = shuffle(job, "sample", partial(_sample, reader, rates), tasks, _SAMPLE)
    [(definition, test, stats)] = job.map(partial(_train, settings), [sample])

    locations.write(job.shared / "tokenizer" / "tokenizer.json", definition)
    folder = job.store.publish(job.shared / "tokenizer", "tokenizer")
    return Output(tables={"test": job.store.put(test)}, folder=folder, stats=stats)


def _sample(reader: CellReader, rates: pl.DataFrame, task: tuple[Siblings, Sequence[Batch], bool]) -> pl.DataFrame:
    siblings, batches, is_searched = task
    rows = reader.read(siblings).join(rates, list(CELL)).filter(pl.col("rate") > 0)
    rows = rows.with_columns(
        luck=draws(_SALT, 0, rows["origin"]) / 2.0**64, held=draws(_SALT, 1, rows["origin"]) / 2.0**64
    )
    is_test = pl.col("held") < pl.col("test_rate").clip(upper_bound=_TEST_SHARE)
    if is_searched:
        rows = rows.join(pl.concat(_read(batch, with_text=False) for batch in batches), "key")
        is_test |= ((pl.col("held") == pl.min("held")) & (pl.len() > 1)).over("pool", "language")
    is_training = pl.col("luck") < pl.col("rate") * (pl.col("tokens") / _PASSAGE_TOKENS).clip(1)
    rows = rows.with_columns(is_test=is_test).filter(pl.col("is_test") | is_training)
    return rows.join(pl.concat(_read(batch, rows["key"]) for batch in batches).drop("language"), "key")


def _read(batch: Batch, keys: pl.Series | None = None, with_text: bool = True) -> pl.DataFrame:
    """`key`, `language` and the start of the `text`. Where no language was identified, a field may name it."""
    rows = batch.read([name for name in batch.selection.columns if with_text or name != "text"], keys)
    language = pl.col("language") if "language" in rows else pl.col("fields").str.json_path_match("$.language")
    text = [pl.col("text").str.head(4 * _PASSAGE_TOKENS)] if with_text else []
    return rows.select("key", *text, language=language.cast(pl.String))


def _train(settings: TrainedTokenizer, sample: Shuffled) -> tuple[bytes, pl.DataFrame, dict[str, int]]:
    """The tokenizer.json, the documents that are set aside to test it, and counts."""
    rows = sample.read().sort("key")
    texts = rows.filter(~pl.col("is_test"))["text"]
    definition = train_bpe(
        texts, settings.vocabulary, list(dict.fromkeys([*TRAINED_SPECIAL, *settings.special_tokens]))
    )
    size = len(definition["model"]["vocab"]) + len(definition["added_tokens"])
    stats = {"vocabulary": size, "sample_bytes": int(texts.str.len_bytes().cast(pl.Int64).sum())}
    return orjson.dumps(definition), rows.filter("is_test").select("key", "part", "pool"), stats


def read_test_texts(trained: Artifact, texts: Mapping[str, list[Batch]]) -> pl.DataFrame:
    """The `pool`, `language` and `text` of the documents that were set aside. The asset stores only their keys."""
    batches, rows = [batch for source in texts.values() for batch in source if batch.rows], trained.table("test")
    found = (own.join(_read(batches[own["part"][0]], own["key"]), "key") for own in rows.partition_by("part"))
    empty = pl.DataFrame(schema=dict.fromkeys(["pool", "language", "text"], pl.String))
    return pl.concat([empty, *(own.select(empty.columns) for own in found)])


def bytes_per_token(test: pl.DataFrame, tokenizers: Mapping[str, Tokenizer]) -> pl.DataFrame:
    """Over `all`, each `pool` and each `language`: the `bytes` tested, and a column for each tokenizer."""
    counts = {name: np.diff(tokenizer.encode(test["text"])[1]) - 1 for name, tokenizer in tokenizers.items()}
    rows = test.with_columns(**counts, bytes=pl.col("text").str.len_bytes().cast(pl.Int64), all=pl.lit("all"))
    rates = [(pl.sum("bytes") / pl.sum(name).clip(1)).alias(name) for name in tokenizers]
    return pl.concat(
        rows.drop_nulls(by).group_by(by=pl.lit(by), name=by).agg(pl.sum("bytes"), *rates).sort("name")
        for by in ("all", "pool", "language")
    )


def add_trained_tokenizer(graph: Graph, name: str) -> Asset:
    if (key := trained_key(name)) in graph.assets:
        return graph.assets[key]
    settings, mixture = graph.settings(Training).tokenizers[name], mixture_settings(graph)
    if settings.vocabulary <= 256 + len(TRAINED_SPECIAL) + len(settings.special_tokens):
        raise RecipeError("the special tokens leave no room in the vocabulary", f"tokenizers.{name}")
    layouts = {source: flow.after(DECONTAMINATED) for source, flow in sorted(graph.flows.items())}
    arguments = {
        "documents": select_cells(layouts, mixture, "text_bytes"),
        "texts": {
            source: layout.select("text", "language" if "language" in layout.columns else "fields")
            for source, layout in layouts.items()
        },
        "mixture": mixture.model_copy(update={"seed": 0, "validation": None}),
        "synthetic": synthetic_sources(graph),
        "originals": originals_of(graph),
        "settings": settings,
    }
    shown = {f"tokenizers.{name}": settings, "mixture": arguments["mixture"]}
    return graph.add(Asset(key, trained_tokenizer, arguments, 1, libraries=["rustbpe"], shown=shown))


@source_stage(Stage.TOKENIZER)
def train_tokenizer(flow: Flow) -> None:
    training = flow.graph.settings(Training)
    if training.shards and training.tokenizer.name in training.tokenizers:
        add_trained_tokenizer(flow.graph, training.tokenizer.name)
