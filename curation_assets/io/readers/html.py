"""Saved pages, whose main text the source's extractor finds."""

from curation_assets.io.readers.pdf import read_pdf
from curation_assets.io.readers.reader import READERS, Input, Reader, whole_content
from curation_assets.io.records import MAX_RECORD_BYTES, BadRecord, Document, too_large


def read_page(file: Input) -> list[Document | BadRecord]:
    if file.stream.peek().startswith(b"%PDF-"):  # Download tools name a file after its address.
        return read_pdf(file)
    content = whole_content(file.stream)
    return [too_large(1) if len(content) > MAX_RECORD_BYTES else Document(1, content)]


READERS.add("html", Reader(read_page, ("html", "htm", "xhtml")))
