"""PDF files. `io.pdf` makes their text, under the same watch for crashes and hangs as a page's extraction."""

from curation_assets.io.pdf import pdf_text
from curation_assets.io.readers.reader import READERS, Input, Reader, whole_content
from curation_assets.io.records import MAX_RECORD_BYTES, BadRecord, Document, too_large


def read_pdf(file: Input) -> list[Document | BadRecord]:
    content = whole_content(file.stream)
    return [too_large(1) if len(content) > MAX_RECORD_BYTES else Document(1, content, convert=pdf_text)]


PDF = READERS.add("pdf", Reader(read_pdf, ("pdf",), rb"%PDF-\d", libraries=("pypdfium2",)))
