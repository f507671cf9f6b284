"""Each source's asset `tokens`."""

import polars as pl

from curation_assets.engine.artifact import Artifact
from curation_assets.engine.flow import Flow
from curation_assets.engine.stages import Stage, source_stage
from curation_assets.models.tokenizer import encoding_libraries, load_tokenizer, token_columns
from curation_assets.models.tokenizer_choice import chosen_tokenizer
from curation_assets.recipe.tokenizer import Tokenising
from curation_assets.recipe.training import Training
from curation_assets.resources.files import InputFile
from curation_assets.stages.tokens.framing import Framing
from curation_assets.stages.tokens.repositories import field_of


def tokens(
    documents: pl.DataFrame, tokenizer: InputFile | Artifact, framing: Framing, heading: list[str]
) -> pl.DataFrame:
    """Each kept document's token ids, and their number, special tokens included."""
    texts = documents["text"]
    if heading:
        line = pl.concat_str([field_of(name) for name in heading], separator="/") + "\n"
        texts = documents.select(line.fill_null("") + pl.col("text")).to_series()
    return token_columns(*framing.encode(texts, load_tokenizer(tokenizer, framing.end_of_text)))


def _count(signals: pl.DataFrame) -> dict[str, int]:
    return {"tokens": int(signals["tokens"].cast(pl.Int64).sum())}


@source_stage(Stage.TOKENS)
def tokenise(flow: Flow) -> None:
    training, own = flow.graph.settings(Training), flow.settings(Tokenising)
    if not training.shards:
        return
    chosen = chosen_tokenizer(flow.graph)
    sentinels = chosen.sentinels(training.tokenizer.fill_in_middle) if own.fill_in_middle else ()
    framing = Framing(chosen.end_of_text, chosen.begin_of_text, own.fill_in_middle, sentinels)
    heading = (
        [own.join_repositories.repository_field, own.join_repositories.path_field] if own.join_repositories else []
    )
    revision = f" ({chosen.source.digest[:8]})" if isinstance(chosen.source, InputFile) else ""
    shown = {"begin_of_text": chosen.begin_of_text, "fill_in_middle": own.fill_in_middle, "first_line": heading}
    flow.measure(
        tokens,
        {"tokenizer": chosen.source, "framing": framing, "heading": heading},
        version=2,
        columns=["text", "fields"] if heading else ["text"],
        schema={"tokens": pl.UInt32, "token_ids": pl.Binary},
        large_column="token_ids",
        count=_count,
        libraries=encoding_libraries(),
        shown={"tokenizer": chosen.label + revision, "end_of_text": chosen.end_of_text}
        | {name: value for name, value in shown.items() if value},
    )
