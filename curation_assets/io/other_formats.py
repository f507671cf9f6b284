"""Kinds of file that we do not read. Each is refused by what it is, so that none becomes one large text."""

import re

from curation_assets.io.records import UnknownFormat

_UNPACK = "unpack it"
_TO_TEXT = "convert it to text, HTML or PDF"
_TO_TABLE = "export it as JSON Lines or Parquet"

# What the file is, its extensions, its first bytes, and what to do with it.
_KINDS: tuple[tuple[str, str, bytes | None, str], ...] = (
    ("a 7z archive", "7z", rb"7z\xbc\xaf\x27\x1c", _UNPACK),
    ("a RAR archive", "rar", rb"Rar!\x1a\x07", _UNPACK),
    ("a file packed with Snappy, Brotli or compress", "snappy sz br", rb"\xff\x06\0\0sNaPpY|\x1f\x9d", _UNPACK),
    ("a spreadsheet", "xlsx xlsm xls ods numbers", None, "save it as CSV"),
    ("an office document", "docx pptx odt odp pages", rb"PK\x03\x04.{26}(\[Content_Types|_rels/|mimetype)", _TO_TEXT),
    ("an old office document", "", rb"\xd0\xcf\x11\xe0", _TO_TEXT),
    ("an RTF document", "rtf", rb"\{\\rtf", _TO_TEXT),
    ("a PostScript document", "", rb"%!PS-Adobe", _TO_TEXT),
    ("a DjVu document", "djvu", rb"AT&TFORM", _TO_TEXT),
    ("a Kindle book", "mobi azw azw3", rb".{60}BOOKMOBI", "convert it to EPUB"),
    ("a web page saved as MHTML", "mht mhtml", None, "save it as HTML"),
    ("a mailbox", "mbox", rb"From \S+ +\w{3} \w{3} [^\n]{10,40}\n[\w-]+: ", _TO_TABLE),
    ("a database", "", rb"SQLite format 3\0|.{8}DUCK\W|PGDMP", _TO_TABLE),
    ("a database dump", "", rb"(?:--\s+|/\*M!.{0,80}?-- )(MySQL|MariaDB|PostgreSQL database) dump", _TO_TABLE),
    ("an Avro or ORC table", "avro orc", rb"Obj\x01", _TO_TABLE),
    ("a TFRecord, MDS or MessagePack file", "tfrecord tfrecords mds msgpack", None, _TO_TABLE),
    ("a NumPy or HDF5 file", "npy npz", rb"\x93NUMPY|\x89HDF", _TO_TABLE),
    ("a pickle", "pkl pickle", rb"\x80[\x04\x05]\x95", _TO_TABLE),
    ("a ZIM archive", "zim", rb"ZIM\x04", "use the wiki's XML dump"),
    ("a Git LFS pointer, not the file itself", "", rb"version https://git-lfs", "run `git lfs pull`"),
)
_BY_EXTENSION = {extension: kind for kind in _KINDS for extension in kind[1].split()}


def refuse_other_format(extension: str, head: bytes) -> None:
    marked = (kind for kind in _KINDS if kind[2] and re.match(kind[2], head, re.DOTALL))
    if kind := _BY_EXTENSION.get(extension) or next(marked, None):
        raise UnknownFormat(f"it is {kind[0]}: {kind[3]}")


def refuse_records(head: bytes) -> None:
    """For a file that is too large to be one text, if it is made of records."""
    if re.match(rb"(?:\xef\xbb\xbf)?\s*(?:<\?xml|<doc\b|<DOC>)", head):
        raise UnknownFormat(f"it is XML, and no dump of MediaWiki or StackExchange: {_TO_TABLE}")
    if re.match(rb'(?:\xef\xbb\xbf)?\s*(?:\[\s*)?\{\s*"', head):
        raise UnknownFormat("it is JSON without the text field: set `format: json` and name the `text_field`")
