"""Dividing a snapshot's files into tasks. The bounds depend on the files alone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from math import ceil
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xxhash

from curation_assets.io.compression import BUFFER_BYTES, SUFFIXES
from curation_assets.io.file_sets import are_mostly_texts
from curation_assets.io.files import SourceFile, StorageOptions
from curation_assets.io.formats import chosen_format, may_be_text, readers_digest
from curation_assets.io.readers.json_array import is_line_by_line
from curation_assets.io.readers.reader import ReadOptions
from curation_assets.io.repositories.source_files import are_repositories
from curation_assets.resources.errors import CurateError
from curation_assets.resources.files import Fingerprints
from curation_assets.resources.hashing import digest, file_digest
from curation_assets.stages.read.repositories import InRepository, find_repositories

SMALL_FILE_BYTES = 2**20
GROUP_BYTES = 4 * 2**20
GROUP_FILES = 2000
# A little under a part, so that a range of lines makes exactly one.
RANGE_BYTES = 15 * 2**20
PARQUET_SHARE_BYTES = 16 * 2**20
# Each share of a remote file costs requests, and fetches the footer and parts of row groups again.
REMOTE_SHARE_BYTES = 512 * 2**20


class LineRange(NamedTuple):
    start: int
    size: int
    first_line: int


class ParquetShare(NamedTuple):
    share: int
    shares: int


class Piece(NamedTuple):
    """A file, or a stretch of one."""

    file: SourceFile
    digest: str
    format: str | None
    """None leaves it to the first bytes."""
    may_be_text: bool = False
    """For a JSON, CSV or XML file among texts: if it holds no documents, it is one more text."""
    stretch: LineRange | ParquetShare | None = None
    offset: int = 0
    """The offset of the file's keys."""
    place: InRepository | None = None
    """For a file of source code."""

    @property
    def position(self) -> int:
        """Tells it from the other stretches of its file, of which the first has 0."""
        if isinstance(self.stretch, LineRange):
            return self.stretch.first_line - 1
        return self.stretch.share if self.stretch else 0

    @property
    def is_small(self) -> bool:
        return not self.stretch and self.file.size is not None and self.file.size < SMALL_FILE_BYTES

    @property
    def address(self) -> str:
        stretch, place = list(self.stretch or ()), self.place and self.place[:3]
        readers = readers_digest(None if self.place else self.format)
        return digest(self.file.name, self.digest, self.format, self.may_be_text, stretch, self.offset, place, readers)


@dataclass(frozen=True)
class Task:
    label: str
    """It names the task's parts, and stays the same when files change, so later stages find what they remember."""
    pieces: list[Piece]
    is_group: bool = False


def pieces_of(
    files: Sequence[SourceFile],
    options: ReadOptions,
    fingerprints: Fingerprints,
    snapshot: str | None,
    storage: StorageOptions,
) -> list[Piece]:
    try:
        places = {}
        if files and are_repositories(((file.name, file.size) for file in files), options):
            places = find_repositories(files, snapshot, storage, partial(_content_digest, fingerprints))
        among_texts = are_mostly_texts([file.name for file in files])
        pieces: list[Piece] = []
        for file in files:
            if place := places.get(file.name):
                pieces.append(Piece(file, _content_digest(fingerprints, file), None, place=place))
            else:
                or_text = among_texts and may_be_text(file.name, file.size, options)
                pieces += _pieces(file, chosen_format(file.name, options), or_text, fingerprints)
    except OSError as error:
        raise CurateError(f"cannot read {error.filename}: {error.strerror}") from None
    return pieces


def _content_digest(fingerprints: Fingerprints, file: SourceFile) -> str:
    # A crawl's files have neither size nor stamp, and their names are never used twice.
    return digest(file.size, file.stamp) if file.is_remote else fingerprints.scan(Path(file.location), file_digest)


def _pieces(file: SourceFile, format: str | None, or_text: bool, fingerprints: Fingerprints) -> list[Piece]:
    plain_bytes = 0 if file.name.lower().endswith(SUFFIXES) else file.size or 0
    if format in ("jsonl", "json") and plain_bytes > RANGE_BYTES and not file.is_remote:
        content, ranges = fingerprints.scan(Path(file.location), digest_and_line_ranges)
        if ranges:
            return [Piece(file, content, "jsonl", stretch=LineRange(*bounds)) for bounds in ranges]
    else:
        content = _content_digest(fingerprints, file)
    share_bytes = REMOTE_SHARE_BYTES if file.is_remote else PARQUET_SHARE_BYTES
    if format == "parquet" and (shares := ceil(plain_bytes / share_bytes)) > 1:
        return [Piece(file, content, format, stretch=ParquetShare(share, shares)) for share in range(shares)]
    return [Piece(file, content, format, or_text)]


def digest_and_line_ranges(path: Path) -> tuple[str, list[tuple[int, int, int]]]:
    """Both in one pass. There are no ranges unless the file is plain JSON Lines."""
    state, starts, line = xxhash.xxh3_128(), [(0, 1)], 1
    with path.open("rb") as stream:
        is_divisible = is_line_by_line(stream)
        while block := stream.read(min(BUFFER_BYTES, RANGE_BYTES)):
            state.update(block)
            offset = stream.tell() - len(block)
            if offset - starts[-1][0] >= RANGE_BYTES - len(block) // 2 and (end := block.find(b"\n")) >= 0:
                starts.append((offset + end + 1, line + 1))
            line += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
        starts.append((stream.tell(), line))
    ranges = [(start, end - start, first) for (start, first), (end, _) in pairwise(starts)]
    return state.hexdigest(), ranges if is_divisible else []


def divide(pieces: list[Piece]) -> list[Task]:
    """Never none: a snapshot without files still has its one empty part."""
    tasks, small = [], []
    for piece in pieces:
        if piece.is_small:
            small.append((xxhash.xxh3_64_intdigest(piece.file.name.encode()), piece))
        else:
            tasks.append(Task(f"file {piece.file.name}/{piece.position}", [piece]))
    return [*tasks, *_groups(small, "")] or [Task("group ", [], is_group=True)]


def _groups(hashed: list[tuple[int, Piece]], bits: str) -> Iterator[Task]:
    """A group that is too large is halved by the next bit of the names' hashes, so a new file changes one group."""
    if len(hashed) > GROUP_FILES or sum(piece.file.size or 0 for _, piece in hashed) > GROUP_BYTES:
        for bit in (0, 1):
            yield from _groups([item for item in hashed if item[0] >> len(bits) & 1 == bit], f"{bits}{bit}")
    elif hashed:
        yield Task(f"group {bits}", [piece for _, piece in hashed], is_group=True)
