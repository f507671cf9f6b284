"""Zip and tar archives, whose files are read as those of a folder would be."""

import io
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from itertools import chain

from curation_assets.io.compression import SUFFIXES
from curation_assets.io.file_sets import are_data, are_mostly_texts, is_sidecar, sidecars
from curation_assets.io.formats import ARCHIVE_FORMATS, format_of, holds_many, may_be_text, read_input
from curation_assets.io.patterns import is_input
from curation_assets.io.readers.members import ArchivedFile, tar_files, zip_files
from curation_assets.io.readers.reader import READERS, Allowance, Input, Reader, seekable
from curation_assets.io.readers.text import MAX_DATA_BYTES
from curation_assets.io.readers.webdataset import is_webdataset, read_samples
from curation_assets.io.records import MAX_RECORD_BYTES, DamagedFile, Member, Record
from curation_assets.io.repositories.layout import Tree, folder_of
from curation_assets.io.repositories.licences import MAX_LICENCE_BYTES, is_licence_file, licence_of
from curation_assets.io.repositories.source_files import Origin, are_repositories, read_source_file

MAX_NESTING = 2
# A tar archive has no index, so its first files stand for all of them.
_HEAD_FILES = 1000
_HEAD_BYTES = 32 * 2**20

Unpack = Callable[[io.BufferedReader, Allowance], Iterator[ArchivedFile]]


def read_archive(unpack: Unpack, file: Input) -> Iterator[Record]:
    if file.depth >= MAX_NESTING:
        raise DamagedFile(f"it lies inside more than the limit of {MAX_NESTING - 1} other archive")
    allowance = file.allowance or Allowance(None)
    if file.options.format in ARCHIVE_FORMATS:
        file = file._replace(options=file.options._replace(format=None))
    if not file.options.source_code:
        yield from _read_folder(file, _inputs(unpack(file.stream, allowance)))
        return
    # A LICENSE may come after the files that it covers, so the archive is gone through twice.
    with seekable(file.stream) as stream:
        sizes, licences = {}, {}
        for each in unpack(stream, allowance):
            sizes[each.name] = each.size
            if is_licence_file(each.name.rpartition("/")[2]):
                with each.open() as content:
                    licences[each.name] = content.read(MAX_LICENCE_BYTES)
        stream.seek(0)
        files = _inputs(unpack(stream, allowance))
        if are_repositories((item for item in sizes.items() if _shown(item[0])), file.options):
            yield from _read_repositories(file, files, Tree.of_paths(sizes), licences)
        else:
            yield from _read_folder(file, files)


def _shown(name: str) -> bool:
    return all(map(is_input, name.split("/")))


def _inputs(files: Iterable[ArchivedFile]) -> Iterator[ArchivedFile]:
    return (each for each in files if _shown(each.name))


def _read_folder(archive: Input, files: Iterator[ArchivedFile]) -> Iterator[Record]:
    files = (each.loaded() if _is_small(each) else each for each in files)
    head, damage = _head(files)
    names = [each.name for each in head]
    files = chain(head, files)
    if archive.options.format is None and is_webdataset([name for name in names if not is_sidecar(name)]):
        yield from read_samples(archive, (each for each in files if not is_sidecar(each.name)))
    else:
        passed_over = sidecars(names)
        among_texts = are_mostly_texts([name for name in names if name not in passed_over])
        among_data = are_data([name for name in names if not is_sidecar(name)])
        for each in files:
            if each.name not in passed_over and not (among_data and is_sidecar(each.name)):
                yield from _read_member(archive, each, among_texts)
    if damage:
        raise damage


def _is_small(file: ArchivedFile) -> bool:
    return file.size <= (MAX_DATA_BYTES if holds_many(format_of(file.name)) else MAX_RECORD_BYTES)


def _head(files: Iterator[ArchivedFile]) -> tuple[list[ArchivedFile], DamagedFile | None]:
    """The first files, as far as they can be held, and the damage that ended the archive among them."""
    head, size = [], 0
    try:
        for each in files:
            head.append(each)
            size += each.size
            if not each.is_loaded or len(head) == _HEAD_FILES or size > _HEAD_BYTES:
                break
    except DamagedFile as damage:
        return head, damage
    return head, None


def _read_member(archive: Input, file: ArchivedFile, among_texts: bool) -> Iterator[Record]:
    name, options = f"{archive.name}/{file.name}", archive.options
    or_text = among_texts and may_be_text(name, file.size, options)
    yield Member(name)
    try:
        yield from read_input(file.open, name, options, or_text, file.allowance, archive.depth + 1)
    except DamagedFile as damage:
        file.allowance.spend(0)  # Past the allowance, the whole archive ends.
        if format_of(name) in ARCHIVE_FORMATS:
            yield Member(name)  # The fault is the inner archive's, and not that of its latest file.
        yield damage.fault


def _read_repositories(
    archive: Input, files: Iterator[ArchivedFile], tree: Tree, licences: dict[str, bytes]
) -> Iterator[Record]:
    @cache
    def licence_in(folder: str) -> str | None:
        return licence_of(
            {name: licences[folder + name] for name in tree.licence_files(folder) if folder + name in licences}
        )

    for each in files:
        folder, licence_folder = tree.place(folder_of(each.name))
        if folder is None and format_of(each.name) in ARCHIVE_FORMATS:
            yield from _read_member(archive, each, among_texts=False)
            continue
        licence = None if licence_folder is None else licence_in(licence_folder)
        origin = Origin(_repository(archive.name, folder or ""), each.name.removeprefix(folder or ""), licence)
        yield Member(f"{archive.name}/{each.name}")
        try:
            yield read_source_file(each.open, origin, each.size)
        except DamagedFile as damage:
            each.allowance.spend(0)
            yield damage.fault


def _repository(archive: str, folder: str) -> str:
    """The archive's name is part of it, since archives of different repositories may each hold a folder `main`."""
    stem = (archive.rpartition(".")[0] if archive.lower().endswith(SUFFIXES) else archive).rpartition(".")[0] or archive
    folder = folder.rstrip("/")
    return stem if folder in ("", stem.rpartition("/")[2]) else f"{stem}/{folder}"


READERS.add("zip", Reader(partial(read_archive, zip_files), ("zip", "wacz"), rb"PK\x03\x04", holds_many=True))
READERS.add(
    "tar",
    Reader(partial(read_archive, tar_files), ("tar", "tgz", "tbz2", "txz"), rb".{257}ustar[ \0]", holds_many=True),
)
