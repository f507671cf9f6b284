"""A repository is the set of its files' contents. One that is similar to a surviving repository goes as a whole."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from curation_assets.engine.job import Job
from curation_assets.stages.dedup.equal import content_hashes, field_value, halves
from curation_assets.stages.dedup.ledger import Ledger, Numbers
from curation_assets.stages.dedup.lsh import find_similar
from curation_assets.stages.dedup.runs import Share, exchange, scatter
from curation_assets.stages.dedup.scope import Block
from curation_assets.stages.dedup.verify import Search
from curation_assets.text.buffers import Bytes, Offsets
from curation_assets.text.hashes import Hashes
from curation_assets.text.minhash import sign

USUAL_FIELDS = ("repo", "repo_name", "repository", "max_stars_repo_name", "metadata.repo_name", "meta.repo_name")


@dataclass(frozen=True)
class _Repositories:
    """Each goes by the number of its first file."""

    share: Share
    hashes: int

    def files(self) -> pl.DataFrame:
        return self.share.read().with_columns(repository=pl.min("document").over("hash", "rest"))

    def signatures(self) -> tuple[Numbers, Bytes]:
        numbers = self.files()["repository"].unique().sort().to_numpy()
        return numbers, sign(*self.members(numbers), self.hashes)

    def members(self, numbers: Numbers) -> tuple[Hashes, Offsets]:
        wanted = pl.DataFrame({"repository": numbers}).with_row_index()
        files = wanted.join(self.files(), "repository", maintain_order="left")
        return files["content"].to_numpy(), np.searchsorted(files["index"].to_numpy(), np.arange(len(numbers) + 1))


def drop_repositories(
    job: Job, blocks: Sequence[Block], ledger: Ledger, field: str | None, search: Search
) -> dict[str, int]:
    files = exchange(job, partial(_files, [field] if field else USUAL_FIELDS, ledger), blocks)
    counts = {"files": files.rows}
    if files.rows:
        repositories = [_Repositories(share, search.hashes) for share in files.shares()]
        links, work = find_similar(job, repositories, ledger, search)
        ledger.record("repository", links)
        ledger.record("repository", scatter(job, partial(_other_files, ledger), repositories))
        counts |= work
    return counts


def _files(names: Sequence[str], ledger: Ledger, block: Block) -> pl.DataFrame:
    # The same name in another snapshot is another state of the repository.
    name = f"{block.tier}/" + field_value(names)
    files = block.alive(ledger, "fields", "content_hash").select("document", "content_hash", name=name).drop_nulls()
    content = halves(files["content_hash"])["hash"]
    return halves(content_hashes(files["name"])).with_columns(files["document"], content=content)


def _other_files(ledger: Ledger, repositories: _Repositories) -> pl.DataFrame:
    """Every file follows the first of its repository."""
    files = repositories.files()
    firsts = ledger.look_up(files["repository"].to_numpy())
    links = files.select("document", original=firsts["original"].copy(), similarity=firsts["similarity"].copy())
    return links.filter(firsts["kind"] > 0)
