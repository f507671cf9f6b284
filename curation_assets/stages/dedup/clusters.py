"""The layers that drop whole documents. Each sees only what those before it left."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from curation_assets.engine.artifact import Check, Output, Part, Stats
from curation_assets.engine.job import Job
from curation_assets.engine.selection import Batch
from curation_assets.resources.errors import RecipeError, nearest
from curation_assets.stages.dedup.equal import OWN_COLUMNS, field_keys, find_equal, text_keys, url_keys
from curation_assets.stages.dedup.ledger import Ledger, Numbers
from curation_assets.stages.dedup.lsh import find_similar
from curation_assets.stages.dedup.repositories import drop_repositories
from curation_assets.stages.dedup.scope import Block, number_documents
from curation_assets.stages.dedup.settings import Near, Repositories
from curation_assets.stages.dedup.verify import Search
from curation_assets.text.buffers import Bytes, Offsets
from curation_assets.text.hashes import Hashes
from curation_assets.text.minhash import as_matrix, shingles

GIANT = 100
"""A cluster of up to this size is never giant, however small the source."""
CHECKS = {"no_giant_cluster": "No cluster of duplicates holds a large share of the documents."}


@dataclass(frozen=True)
class _Texts:
    block: Block
    ledger: Ledger
    near: Near

    def signatures(self) -> tuple[Numbers, Bytes]:
        documents = self.block.alive(self.ledger, "signature").drop_nulls()
        return documents["document"].to_numpy(), as_matrix(documents["signature"], self.near.signature_bytes)

    def members(self, numbers: Numbers) -> tuple[Hashes, Offsets]:
        keys = self.ledger.look_up(numbers)["key"].copy()
        documents = self.block.batch.read(["text"], keys)
        return shingles(documents["text"].gather(documents["key"].search_sorted(keys)), self.near.shingling)


def duplicate_clusters(
    job: Job,
    documents: list[Batch],
    against: list[list[Batch]],
    *,
    url: bool,
    field: str | None,
    repositories: Repositories | None,
    exact: bool,
    near: Near | None,
    max_cluster_share: float,
) -> Output:
    """For each duplicate, the survivor that it gave way to and their similarity; for all, the size of the cluster."""
    _require_field(documents, field, "field")
    _require_field(documents, repositories.field if repositories else None, "repositories.field")
    blocks, own = number_documents(job.workers, against, documents)
    total = sum(block.batch.rows for block in blocks)
    keys = (block.read() for block in blocks)
    ledger = Ledger.create(job.scratch, keys, total, total - sum(batch.rows for batch in documents))

    stats: Stats = {}
    if url:
        ledger.record("url", find_equal(job, blocks, ledger, url_keys))
    if field:
        ledger.record("field", find_equal(job, blocks, ledger, partial(field_keys, field)))
    if repositories:
        stats["repositories"] = drop_repositories(job, blocks, ledger, repositories.field, Search.of(repositories))
    if exact or near:
        # Texts that are shorter than a shingle have no signature, and their copies are found only here.
        ledger.record("exact" if exact else "near", find_equal(job, blocks, ledger, text_keys, similarity=1.0))
    if near:
        links, work = find_similar(job, [_Texts(block, ledger, near) for block in blocks], ledger, Search.of(near))
        ledger.record("near", links)
        stats |= {"threshold": near.threshold, "verified": near.verify, **work}
    stats |= ledger.close()

    parts = dict(zip((batch.part for batch in documents), job.map(partial(_signals, ledger), own), strict=True))
    largest, limit = stats["largest_cluster"], max(GIANT, max_cluster_share * stats["documents"])
    check = Check(largest <= limit, f"the largest cluster holds {largest:,} of {stats['documents']:,} documents")
    return Output(parts, stats=stats, checks={"no_giant_cluster": check})


def _signals(ledger: Ledger, block: Block) -> Part:
    return Part.of(block.batch.store, ledger.signals(block.numbers))


def _require_field(documents: Sequence[Batch], name: str | None, key: str) -> None:
    if not name or name in OWN_COLUMNS or not any(batch.rows for batch in documents):
        return
    known = {known for batch in documents for known in _paths(dict(batch.field_types))}
    if name not in known:
        message = f"no document has the field '{name}'; {nearest(name, sorted(known))}"
        raise RecipeError(message, f"sources.{documents[0].source}.dedup.{key}")


def _paths(types: Stats) -> list[str]:
    below = (f"{name}.{path}" for name, kind in types.items() if isinstance(kind, dict) for path in _paths(kind))
    return [*types, *below]
