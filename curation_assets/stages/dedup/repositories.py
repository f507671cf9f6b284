"""A repository is the set of its files' contents. One that is similar to an earlier one is a fork of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from curation_assets.engine.job import Job
from curation_assets.engine.lsh import LINKS, PARTS, find_near_copies, part_of
from curation_assets.engine.shuffle import Shuffled, shuffle
from curation_assets.stages.dedup.equal import content_hashes, field_value, halves
from curation_assets.stages.dedup.links import KINDS
from curation_assets.stages.dedup.scope import NumberedBatch
from curation_assets.stages.dedup.settings import Repositories
from curation_assets.text.buffers import lists
from curation_assets.text.minhash import as_column, sign

USUAL_FIELDS = ("repo", "repo_name", "repository", "max_stars_repo_name", "metadata.repo_name", "meta.repo_name")

_CONTENT = {"content": pl.UInt64, "content_rest": pl.UInt64}
_FILES = {"hash": pl.UInt64, "rest": pl.UInt64, "document": pl.Int64, "key": pl.Int64, **_CONTENT}
_FORKED = {"part": pl.UInt32, "origin": pl.Int64, "document": pl.Int64, "similarity": pl.Float32, **_CONTENT}


@dataclass(frozen=True)
class _RepositorySets:
    """The repositories of one partition. Each has the id of its first file, but with the partition as its part."""

    partition: Shuffled
    index: int
    hashes: int

    def files(self) -> pl.DataFrame:
        first = pl.min("document").over("hash", "rest")
        return self.partition.read().with_columns(repository=first // PARTS * PARTS + self.index).sort("document")

    def signatures(self, *beside: pl.DataFrame) -> pl.DataFrame:
        ids = self.files()["repository"].unique()
        return self.contents(ids).with_columns(document=ids)

    def contents(self, ids: pl.Series) -> pl.DataFrame:
        files = ids.to_frame("repository").with_row_index().join(self.files(), "repository", maintain_order="left")
        offsets = np.searchsorted(files["index"].to_numpy(), np.arange(len(ids) + 1))
        signatures = as_column(sign(files["content"].to_numpy(), offsets, self.hashes))
        return pl.DataFrame({"key": ids, "signature": signatures, "members": lists(files["content"], offsets)})


def find_forked_files(job: Job, parts: Sequence[NumberedBatch], dropped: Shuffled, settings: Repositories) -> Shuffled:
    """Links from the files of each fork to the same files of the repository that it resembles."""
    names = [settings.field] if settings.field else USUAL_FIELDS
    files = shuffle(job, "repository-files", partial(_files, names), parts, _FILES, beside=dropped)
    sets = [_RepositorySets(some, index, settings.signature_length) for index, some in enumerate(files.partitions())]
    forks = find_near_copies(job, "repositories", sets, settings.lsh)
    forked = shuffle(job, "forked-files", _forked_files, sets, _FORKED, beside=forks)
    links = shuffle(job, "forked-links", partial(_links, settings.keep_changes), sets, LINKS, beside=forked)
    return replace(links, stats={"files": files.rows, **forks.stats})


def _files(names: Sequence[str], part: NumberedBatch, dropped: pl.DataFrame) -> pl.DataFrame:
    # The same name in another snapshot is another state of the repository.
    name = f"{part.tier}/" + field_value(names)
    files = part.survivors(dropped, "fields", "content_hash").with_columns(name=name).drop_nulls("name")
    contents = halves(files["content_hash"]).rename({"hash": "content", "rest": "content_rest"})
    return files.hstack(halves(content_hashes(files["name"]))).hstack(contents)


def _forked_files(sets: _RepositorySets, forks: pl.DataFrame) -> pl.DataFrame:
    """The files of the forks, each sent to where its `origin` is."""
    forks = forks.select("similarity", repository="document", origin="original")
    return sets.files().join(forks, "repository").with_columns(part_of("origin"))


def _links(keep_changes: bool, sets: _RepositorySets, forked: pl.DataFrame) -> pl.DataFrame:
    files = sets.files().select(*_CONTENT, origin="repository", original="document", original_key="key")
    same = ["origin", *_CONTENT]
    links = forked.join(files.unique(same, keep="first"), same)
    if not keep_changes:
        firsts = files.drop(_CONTENT).unique("origin", keep="first")
        links = links.vstack(forked.join(links, "document", how="anti").join(firsts, "origin"))
    return links.with_columns(part_of("document"), kind=KINDS.index("repository"))
