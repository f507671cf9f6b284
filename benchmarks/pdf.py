"""How well and how fast PDFs are read, beside plain pypdfium2: `python benchmarks/pdf.py`.

A paragraph of JOSE's papers is whole if the publisher's text of it is in ours, letter for letter and digit for digit,
and exact if the punctuation and spaces are too. olmOCR's tests see one page each, so no repeats show its running heads.
"""

import io
import json
import os
import re
import time
import unicodedata
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import pypdfium2 as pdfium

from curation_assets.io.pdf import pdf_text
from curation_assets.io.records import NoText

DATA = Path(os.environ.get("CURATE_SHARED", Path(__file__).resolve().parents[2] / "shared")) / "data" / "pdf"
FOOTER = re.compile(r"Journal of Open Source Education, \d+\(\d+\), \d+\. ?https://doi\.org/10\.21105/jose\.0*(\d+)")
PLAIN_MARKS = str.maketrans("‘’‚“”„–—‑‒−µ", "'''\"\"\"-----μ")


def plain(content: bytes) -> str:
    return "\n".join(page.get_textpage().get_text_range() for page in pdfium.PdfDocument(content))


def ours(content: bytes) -> str:
    try:
        return pdf_text(content)
    except NoText:
        return ""


def spaced(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).translate(PLAIN_MARKS).split())


def letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", text).lower())


def papers(read: Callable[[bytes], str]) -> str:
    counts: Counter[str] = Counter()
    seconds = 0.0
    for path in sorted((DATA / "jose").glob("*.pdf")):
        content, times = path.read_bytes(), []
        for _ in range(3):
            start, text = time.process_time(), read(content)
            times.append(time.process_time() - start)
        seconds += min(times)
        wanted = json.loads((DATA / "jose_paragraphs" / f"{path.stem}.json").read_text())
        own_lines = [spaced(line) for line in text.split("\n")]
        counts.update(
            pages=len(pdfium.PdfDocument(content)),
            paragraphs=len(wanted),
            whole=sum(letters(paragraph) in letters(text) for paragraph in wanted),
            exact=sum(spaced(paragraph) in spaced(text) for paragraph in wanted),
            unbroken=sum(any(letters(paragraph) in letters(line) for line in own_lines) for paragraph in wanted),
            footers=FOOTER.findall(spaced(text)).count(path.stem.partition(".")[2].lstrip("0")),
        )
    shares = ", ".join(f"{counts[name] / counts['paragraphs']:.1%} {name}" for name in ("whole", "exact", "unbroken"))
    pages = counts["pages"]
    return f"{shares}; {counts['footers'] / pages:.3f} footers and {seconds / pages * 1000:.1f} CPU ms a page"


def place(wanted: str, text: str, errors: int) -> int | None:
    """Where the first match with at most so many edits ends."""
    if not errors:
        return text.find(wanted) + len(wanted) if wanted in text else None
    costs = list(range(len(wanted) + 1))
    for end, character in enumerate(text):
        last, costs = costs, [0]
        for row, own in enumerate(wanted):
            costs.append(min(last[row] + (own != character), last[row + 1] + 1, costs[row] + 1))
        if costs[-1] <= errors:
            return end
    return None


def passes(test: dict, text: str) -> bool:
    text, errors = spaced(text), test.get("max_diffs", 0)
    if test["type"] == "order":
        before, after = (place(spaced(test[side]), text, errors) for side in ("before", "after"))
        return before is not None and after is not None and before < after
    wanted, text = spaced(test["text"]), text[-test["last_n"] :] if test.get("last_n") else text
    if not test.get("case_sensitive", True):
        wanted, text = wanted.lower(), text.lower()
    return (place(wanted, text, errors) is not None) == (test["type"] == "present")


def one_page(test: dict) -> bytes:
    single, saved = pdfium.PdfDocument.new(), io.BytesIO()
    single.import_pages(pdfium.PdfDocument(DATA / "olmocr" / "pdfs" / test["pdf"]), [test["page"] - 1])
    single.save(saved)
    return saved.getvalue()


def hard_pages(read: Callable[[bytes], str]) -> str:
    tests = [json.loads(line) for line in (DATA / "olmocr" / "dataset.jsonl").read_text().splitlines() if line]
    results = {
        kind: [passes(test, read(one_page(test))) for test in tests if test["type"] == kind]
        for kind in ("present", "absent", "order")
    }
    return ", ".join(f"{kind} {sum(passed)}/{len(passed)}" for kind, passed in results.items())


if __name__ == "__main__":
    for name, reader in (("curate", ours), ("pypdfium2", plain)):
        print(f"{name:<10} JOSE: {papers(reader)}\n{'':<10} olmOCR: {hard_pages(reader)}", flush=True)
