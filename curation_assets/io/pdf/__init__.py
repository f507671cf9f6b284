"""A PDF's text in reading order, as whole paragraphs.

PDFium gives each page's lines and where they stand. Running heads are then removed, the lines are put in order over
columns, and they are joined into paragraphs, also across pages. There is no OCR.
"""

import re
import threading
from contextlib import closing

from curation_assets.io.pdf.lines import Sheet, body_size, read_sheet
from curation_assets.io.pdf.margins import without_margins
from curation_assets.io.pdf.order import in_reading_order
from curation_assets.io.pdf.paragraphs import paragraphs
from curation_assets.io.pdf.spelling import mended
from curation_assets.io.records import NoText

MAX_PAGES = 5000
_END_BYTES = 2**16
# Signs that a font does not say which characters its shapes are, with the share of a text at which each decides.
_GARBLE = (
    (re.compile("[\x00-\x08\x0e-\x1f\x80-\x9f\ue000-\uf8ff\ufffd]+"), 0.1),
    (re.compile("[\xa1-\xff]{4,}"), 0.4),
    (re.compile(r"""(?:[!"#$%&'()*+,/:;<>?@\[\\\]^{}~][0-9A-Z]?){4,}"""), 0.4),
)
# PDFium must not be called from two threads, and a Dask worker may have several.
_ONE_AT_A_TIME = threading.Lock()


def pdf_text(content: bytes) -> str:
    """Raises NoText, with the reason, for a file that is truncated, encrypted, damaged, scanned or garbled."""
    _check_whole(content)
    with _ONE_AT_A_TIME:
        sheets = _sheets(content)
    if 2 * sum(sheet.is_scan for sheet in sheets) > len(sheets):
        raise NoText("pdf_scanned", "most of its pages are pictures without text")
    size = body_size(line for sheet in sheets for line in sheet.lines)
    text = paragraphs([in_reading_order(lines) for lines in without_margins(sheets, size)], size)
    if any(len(text) - len(sign.sub("", text)) > share * len(text) for sign, share in _GARBLE):
        raise NoText("pdf_garbled", "its fonts do not map their shapes to characters")
    if not (text := mended(text)):
        raise NoText("no_text", "its pages hold no text")
    return text


def _check_whole(content: bytes) -> None:
    """PDFium would rebuild what it can of a file that was cut short, and give part of its text in silence."""
    if b"%PDF-" not in content[:1024]:
        raise NoText("pdf_damaged", "it does not begin as a PDF does")
    # A file that is laid out for the web states its length, and has an end mark near its start as well.
    stated = re.search(rb"/Linearized[^>]*?/L\s+(\d{1,15})", content[:1024])
    if b"%%EOF" not in content.rstrip(b"\0")[-_END_BYTES:] or (stated and len(content) < 0.99 * int(stated[1])):
        raise NoText("pdf_truncated", "it ends early")


def _sheets(content: bytes) -> list[Sheet]:
    import pypdfium2 as pdfium

    try:
        with closing(pdfium.PdfDocument(content)) as document:
            if len(document) > MAX_PAGES:
                raise NoText("too_large", f"it has more than the limit of {MAX_PAGES:,} pages")
            return [read_sheet(page) for page in document]
    except pdfium.PdfiumError as error:
        if error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY):
            raise NoText("pdf_encrypted", "it needs a password") from None
        raise NoText("pdf_damaged", str(error)) from None
