"""Each source's asset `tokens`."""

from pathlib import Path

import polars as pl

from curation_assets.engine.flow import Flow
from curation_assets.engine.graph import Graph
from curation_assets.engine.stages import Stage, source_stage
from curation_assets.models.tokenizer import (
    BYTES,
    load_tokenizer,
    special_tokens,
    token_columns,
    usual_end_of_text,
)
from curation_assets.recipe.training import Training
from curation_assets.resources.files import InputFile


def chosen_tokenizer(graph: Graph) -> tuple[InputFile, str]:
    """The recipe's tokenizer file and end-of-text token. A wrong file is refused now, not after hours of filtering."""
    choice = graph.settings(Training).tokenizer
    if choice.name == "bytes":
        file = graph.fingerprints.identify(BYTES)
    else:
        file = graph.model(choice.name, "tokenizer.json", "tokenizer")
    special = graph.fingerprints.scan(file.path, special_tokens)
    return file, choice.end_of_text or usual_end_of_text(special)


def tokenizer_label(graph: Graph) -> str:
    """A hub name as it is; of a path or URL only the end, since the rest must not reach the shards."""
    name = graph.settings(Training).tokenizer.name
    if "://" in name or (graph.base / Path(name).expanduser()).exists():
        return Path(name.partition("#")[0].partition("?")[0]).name
    return name


def tokens(documents: pl.DataFrame, tokenizer: InputFile, end_of_text: str) -> pl.DataFrame:
    """Each kept document's token ids, and their number, the closing end-of-text token included."""
    return token_columns(documents["text"], load_tokenizer(tokenizer, end_of_text))


def _count(signals: pl.DataFrame) -> dict[str, int]:
    return {"tokens": int(signals["tokens"].cast(pl.Int64).sum())}


@source_stage(Stage.TOKENS)
def tokenise(flow: Flow) -> None:
    if flow.graph.settings(Training).shards:
        file, end_of_text = chosen_tokenizer(flow.graph)
        flow.measure(
            tokens,
            {"tokenizer": file, "end_of_text": end_of_text},
            version=1,
            schema={"tokens": pl.UInt32, "token_ids": pl.Binary},
            large_column="token_ids",
            count=_count,
            libraries=["tokenizers"],
            shown={"tokenizer": f"{tokenizer_label(flow.graph)} ({file.digest[:8]})", "end_of_text": end_of_text},
        )
