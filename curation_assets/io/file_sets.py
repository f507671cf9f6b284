"""What the files of a folder or an archive say about each other."""

import re
from collections.abc import Collection

from curation_assets.io.formats import ARCHIVE_FORMATS, format_of, holds_many

_SIDECAR = re.compile(
    r"""(readme|licen[cs]e|copying|notice|citation|changelog|(md5|sha\d+)sums?)([.](md|txt|rst|cff))?
    | (dataset_infos?|dataset_dict)[.]json | .*[.](md5|sha\d+|crc|idx|cdxj?|paths|ya?ml)([.]gz)?""",
    re.VERBOSE | re.IGNORECASE,
)
# Beside a saved dataset's own files lie its state, and copies of its rows that `map` and `filter` cached.
_SAVED_DATA = re.compile(r"data-\d+-of-\d+\.arrow|dataset\.arrow")
_SAVED_OTHER = re.compile(r"state\.json|cache-\w+\.arrow")
# The index of a Wikipedia dump, and the counts that img2dataset and WebDataset write beside their archives.
_INDEX = re.compile(r".*multistream-index\d*\.txt.*|.*_stats\.json|(sizes|_info|wids-meta)\.json")


def sidecars(names: Collection[str]) -> set[str]:
    """A README or a checksum beside data files describes them. Among other texts, it is one more text."""
    places = {name: name.rpartition("/")[::2] for name in names}
    saved = {folder for folder, file in places.values() if _SAVED_DATA.fullmatch(file)}
    found = {name for name, (folder, file) in places.items() if folder in saved and _SAVED_OTHER.fullmatch(file)}
    described = set(filter(is_sidecar, names))
    return found | described if described and are_data([name for name in names if name not in described]) else found


def is_sidecar(name: str) -> bool:
    file = name.rpartition("/")[2]
    return bool(_SIDECAR.fullmatch(file) or _INDEX.fullmatch(file))


def are_data(names: Collection[str]) -> bool:
    # The parts of a Wikipedia dump have `.xml-p` in their names, and no extension.
    return bool(names) and all(holds_many(format_of(name)) or ".xml-p" in name for name in names)


def are_mostly_texts(names: Collection[str]) -> bool:
    formats = [format for format in map(format_of, names) if format not in ("media", *ARCHIVE_FORMATS)]
    return 2 * sum(map(holds_many, formats)) <= len(formats)
