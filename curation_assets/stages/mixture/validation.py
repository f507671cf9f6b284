"""The validation split: documents held out by hash, and their near-duplicates, which must not be trained on."""

from dataclasses import dataclass
from functools import partial
from itertools import accumulate

import numpy as np
import polars as pl

from curation_assets.engine.artifact import Check, Output
from curation_assets.engine.asset import Asset
from curation_assets.engine.flow import Flow
from curation_assets.engine.graph import Graph
from curation_assets.engine.job import Job
from curation_assets.engine.lsh import DROPPABLE, LINKS, Lsh, document_ids, find_near_copies
from curation_assets.engine.parts import Part, Parts
from curation_assets.engine.sampling import draws, in_share, text_draws
from curation_assets.engine.selection import Batch
from curation_assets.engine.shuffle import in_one_task_if_small, parts_beside, shuffle
from curation_assets.engine.stages import Stage, source_stage
from curation_assets.recipe.mixture import Validation
from curation_assets.recipe.training import Training
from curation_assets.stages.mixture.relatives import FORMS, families_of, forms, withheld_forms
from curation_assets.text.bands import choose_bands
from curation_assets.text.buffers import Offsets, lists
from curation_assets.text.hashes import Hashes, text_hashes
from curation_assets.text.minhash import Shingling, as_column, shingles, sign
from curation_assets.text.urls import normalise_urls

HELD_OUT = pl.Schema({"key": pl.Int64, "near_duplicate_of": pl.Int64})
"""The documents kept from training: those of the split, and those that name the one of it that they resemble."""

_SALT = 2**63  # No seed is this large, so the split is independent of every selection.
_HASHES = 128
_COMPARISONS = 256
_MEASURED = {"validation_draw": pl.UInt64, "validation_signature": pl.Binary}


def _members(texts: pl.Series) -> tuple[Hashes, Offsets]:
    """Word 5-grams. A shorter text stands for itself."""
    members, offsets = shingles(texts, Shingling())
    short = np.diff(offsets) == 0
    members = np.insert(members, offsets[:-1][short], text_hashes(texts.filter(short)).to_numpy())
    return members, offsets + np.append(0, np.cumsum(short))


def validation_signatures(documents: pl.DataFrame) -> pl.DataFrame:
    """The hash that decides whether a document is held out, and the MinHash signature that finds its near-duplicates.

    A crawled page goes by its URL, which outlasts a new capture or extractor. Any other document goes by its text as
    it was read, since its URL may be that of a whole book or data set.
    """
    urls = normalise_urls(documents.select(pl.when(pl.col("captured").is_not_null()).then("url")).to_series())
    hashes = np.where(urls.is_null(), documents["extracted_text_hash"], text_draws(urls, 0))
    signatures = as_column(sign(*_members(documents["text"]), _HASHES))
    return pl.DataFrame({"validation_draw": draws(_SALT, hashes), "validation_signature": signatures})


@source_stage(Stage.VALIDATION)
def sign_for_validation(flow: Flow) -> None:
    training = flow.graph.settings(Training)
    if training.shards and training.mixture and training.mixture.validation:
        columns = ["text", "extracted_text_hash", "url", "captured"]
        flow.measure(validation_signatures, version=1, schema=_MEASURED, columns=columns)


@dataclass(frozen=True, slots=True)
class _SplitPart:
    batch: Batch
    index: int
    first: int
    """The number of documents in the parts before it."""
    share: float

    def read(self, *columns: str) -> pl.DataFrame:
        """With ids, in which the documents that are not held out are the droppable ones."""
        documents = self.batch.read(["validation_draw", *columns])
        held = in_share(documents["validation_draw"].to_numpy(), self.share)
        return documents.with_columns(document=document_ids(self.first + np.arange(len(held)), self.index, ~held))

    def signatures(self, *beside: pl.DataFrame) -> pl.DataFrame:
        return self.read("validation_signature").rename({"validation_signature": "signature"})

    def contents(self, ids: pl.Series) -> pl.DataFrame:
        documents = ids.to_frame("document").join(self.signatures(), "document", maintain_order="left")
        texts = documents.join(self.batch.read(["text"], documents["key"]), "key", maintain_order="left")["text"]
        members, offsets = _members(texts)
        return documents.with_columns(members=lists(pl.Series(members), offsets))

    def withheld(self, links: pl.DataFrame) -> pl.DataFrame:
        """The HELD_OUT rows of its documents that are held out or have a link."""
        documents = self.read().join(links, "document", how="left")
        documents = documents.filter((pl.col("document") < DROPPABLE) | pl.col("original_key").is_not_null())
        return documents.select("key", near_duplicate_of="original_key")


def validation(job: Job, documents: list[list[Batch]], settings: Validation, families: list[list[str]]) -> Output:
    """The documents held out of each source, and their near-duplicates in all sources, which are not trained on."""
    batches = [batch for source in documents for batch in source if batch.rows]
    parts = in_one_task_if_small(job, len(batches), partial(_split, batches, settings, families))
    stats = parts.total()
    lacking = [source for source, counts in stats.items() if _share(settings, source) and not counts["held_out"]]
    message = f"too few documents to hold any out of {', '.join(lacking)}" if lacking else "each source has a split"
    return Output(parts, stats={"sources": stats}, checks={"has_splits": Check(not lacking, message)})


def _share(settings: Validation, source: str) -> float:
    return settings.share.get(source, 0) if isinstance(settings.share, dict) else settings.share


def _split(batches: list[Batch], settings: Validation, families: list[list[str]], job: Job) -> Parts:
    firsts = [0, *accumulate(batch.rows for batch in batches)]
    parts = [_SplitPart(batch, n, firsts[n], _share(settings, batch.source)) for n, batch in enumerate(batches)]
    # The margin takes recall at the threshold from 99% to 99.9%.
    bands = choose_bands(settings.near_duplicates - 0.05, _HASHES)
    lsh = Lsh(settings.near_duplicates, _HASHES, 1, *bands, _COMPARISONS, among_droppable=False)
    links = find_near_copies(job, "near", parts, lsh)
    if families:
        related = shuffle(job, "forms", partial(_forms, families), parts, FORMS, beside=links)
        links += shuffle(job, "withheld-forms", withheld_forms, related.partitions(), LINKS)
    return parts_beside(job, "withheld", _withheld, parts, links)


def _forms(families: list[list[str]], part: _SplitPart, links: pl.DataFrame) -> list[pl.DataFrame]:
    own = [number for number, family in enumerate(families) if part.batch.source in family]
    return [forms(family, part.batch.source, part.read(), part.withheld(links)) for family in own]


def _withheld(part: _SplitPart, links: pl.DataFrame) -> dict[str, Part]:
    rows = part.withheld(links)
    held = rows["near_duplicate_of"].null_count()
    counts = {part.batch.source: {"held_out": held, "near_duplicates": len(rows) - held}}
    return {part.batch.name: Part.of(part.batch.store, rows, counts)}


def add_validation(graph: Graph, settings: Validation) -> Asset:
    documents = [flow.select("text", *_MEASURED) for _, flow in sorted(graph.flows.items())]
    checks = {"has_splits": "Every source that is to have a validation split has documents in it."}
    arguments = {"documents": documents, "settings": settings, "families": families_of(graph)}
    return graph.add(
        Asset("validation", validation, arguments, 3, checks=checks, shown={"mixture.validation": settings})
    )
