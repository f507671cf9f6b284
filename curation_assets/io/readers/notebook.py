"""Jupyter notebooks as Markdown: their cells in order, with code fenced, and without outputs or embedded pictures."""

import re
from typing import Any

from curation_assets.io.markup import fenced
from curation_assets.io.readers.jsonl import parse_row
from curation_assets.io.readers.reader import READERS, Input, Reader, whole_content
from curation_assets.io.records import MAX_RECORD_BYTES, BadRecord, Document, too_large

_EMBEDDED = re.compile(r"!\[[^\[\]\n]*\]\((?:data|attachment):[^()]*\)|<img\b[^<>]*?[\"']data:[^<>]*>")


def read_notebook(file: Input) -> list[Document | BadRecord]:
    content = whole_content(file.stream).removeprefix(b"\xef\xbb\xbf")
    row = too_large(1) if len(content) > MAX_RECORD_BYTES else parse_row(1, content)
    if isinstance(row, BadRecord):
        return [row]
    try:
        return [_document(row.values)]
    except (AttributeError, KeyError, TypeError):
        return [BadRecord(1, "malformed", "it is not a notebook: it has no list of cells")]


def _document(notebook: dict[str, Any]) -> Document:
    # Version 3 of the format keeps cells in worksheets, and code in `input`.
    cells = [cell for sheet in notebook.get("worksheets") or [notebook] for cell in sheet["cells"]]
    metadata = notebook.get("metadata") or {}
    kernel, details = metadata.get("kernelspec") or {}, metadata.get("language_info") or {}
    language = str(details.get("name") or kernel.get("language") or "python").lower()
    blocks = []
    for cell in cells:
        source = "".join(cell.get("source") or cell.get("input") or "").replace("\r\n", "\n").strip("\n")
        if cell["cell_type"] == "code":
            blocks.append(source.strip() and fenced(source, language))
        else:
            blocks.append(_EMBEDDED.sub("", source).strip())
    return Document(1, "\n\n".join(filter(None, blocks)))


READERS.add("notebook", Reader(read_notebook, ("ipynb",)))
