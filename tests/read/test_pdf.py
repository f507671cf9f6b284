import textwrap

import pytest

from curation_assets.io.pdf import pdf_text
from curation_assets.io.records import NoText

PARAGRAPHS = [
    " ".join(f"Sentence {n} of paragraph {name} goes on for some more words than fit a line." for n in range(7))
    for name in ("one", "two", "three", "four", "five")
]
PICTURE = "612 0 0 792 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID a EI"


def typeset(draw):
    """Two columns of 21 lines a page, under a running head and over a page number."""
    lines = [line for text in PARAGRAPHS for line in [*textwrap.wrap(text, 36), ""]]
    pages = []
    for number, first in enumerate(range(0, len(lines), 42), 1):
        body = [
            (72 + n // 21 * 240, 120 + n % 21 * 12, line) for n, line in enumerate(lines[first : first + 42]) if line
        ]
        pages.append([(72, 80, f"Annals of the Harbour {number}"), *draw(body), (300, 730, str(number))])
    return pages


@pytest.mark.parametrize(
    "draw",
    [list, lambda body: sorted(body, key=lambda line: line[1]), lambda body: sorted(body, key=lambda line: -line[0])],
    ids=["in order", "row by row", "right column first"],
)
def test_paragraphs_run_over_columns_and_pages_without_heads_or_numbers(files, draw):
    assert pdf_text(files.pdf(*typeset(draw))).split("\n\n") == PARAGRAPHS


def test_hyphens_ligatures_and_exponents(files):
    lines = [
        "A well-known and de\\001nite mea-",
        "surement of the very well-",
        "known gauge in sunny North-",
        "America: 10",
    ]
    page = [*((72, 200 + 12 * n, line) for n, line in enumerate(lines)), (138, 232, "5", 7)]
    assert pdf_text(files.pdf(page)) == (
        "A well-known and definite measurement of the very well-known gauge in sunny North-America: 10^5"
    )


def test_a_footnote_does_not_part_a_paragraph(files):
    first = [
        (72, 600, "The tide rose over the wall in the"),
        (72, 612, "night, and by morning it had taken"),
        (72, 640, "1 So we are told.", 7),
    ]
    text = pdf_text(files.pdf(first, [(72, 200, "the lamp house.")]))
    assert text.split("\n\n")[0].endswith("it had taken the lamp house.") and text.endswith("1 So we are told.")


def test_each_file_without_text_has_its_reason(files):
    whole, secret = files.pdf([(72, 200, "Words")]), "a" * 32
    contents = {
        "pdf_truncated": whole[:-30],
        "pdf_encrypted": files.pdf(
            [], trailer=f"/ID[(a)(a)]/Encrypt<</Filter/Standard/V 1/R 2/P -4/O({secret})/U({secret})>>"
        ),
        "pdf_scanned": files.pdf(PICTURE, PICTURE, [(72, 200, "Digitised by the library")]),
        "pdf_garbled": files.pdf([(72, 200, '!"#$%& \'*+,!# $%&"/: ;<>?@!')]),
        "pdf_damaged": b"<html>Not found</html>",
        "no_text": files.pdf([]),
    }
    for reason, content in contents.items():
        with pytest.raises(NoText) as refusal:
            pdf_text(content)
        assert refusal.value.args[0] == reason


def test_pdfs_in_folders_and_crawls(bench, files, crawl):
    pdf = files.pdf([(72, 200, "Words")])
    bench.write("in/a.pdf", pdf)
    bench.write("in/download.html", pdf)
    bench.write("in/1234.5678v2", pdf)
    responses = [
        crawl.response(pdf, "http://a.org/1", "Content-Type: application/pdf"),
        crawl.response(pdf, "http://a.org/2", "Content-Type: application/octet-stream"),
        crawl.response(
            pdf[:300], "http://a.org/3", "Content-Type: application/pdf", extra="WARC-Truncated: length\r\n"
        ),
    ]
    bench.write("in/b.warc", b"".join(responses))
    bench.recipe(sources={"web": {"path": "in", "preset": "none"}}).run()
    assert bench.corpus() == ["Words"] * 5
    assert bench.sql("SELECT url, stage, reason FROM decisions WHERE NOT kept") == [
        ("http://a.org/3", "extract", "pdf_truncated")
    ]
    assert bench.sql("SELECT count(media_type) FROM documents") == [(3,)]
    bench.recipe(sources={"web": {"path": "in", "preset": "none", "pdfs": False}}).run()
    assert bench.sql("SELECT count(*) FROM decisions") == [(3,)]


def test_a_listing_keeps_its_lines_among_prose(files):
    prose = ["This paragraph is set in a font whose letters differ in width, and", "it goes on to the next line."]
    page = "".join(f"BT /P 10 Tf 72 {600 - 12 * n} Td ({line}) Tj ET\n" for n, line in enumerate(prose))
    page += "BT /F 10 Tf 72 560 Td (for tide in all_tides:) Tj 24 -12 Td (show[tide]) Tj ET"
    assert pdf_text(files.pdf(page)) == " ".join(prose) + "\n\nfor tide in all_tides:\n    show[tide]"
