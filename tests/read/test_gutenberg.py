import polars as pl
import pytest

from curation_assets.stages.filters.gutenberg import gutenberg_lines

BOOK = ["Chapter I", "", "It was produced by the tide."]
TERMS = ["***START**THE SMALL PRINT!**FOR PUBLIC DOMAIN ETEXTS**START***", "Terms"]
TERMS_END = "*END*THE SMALL PRINT! FOR PUBLIC DOMAIN ETEXTS*Ver.04.29.93*END*"
START = "*** START OF THE PROJECT GUTENBERG EBOOK THE PIER ***"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ([], []),
        (
            ["Title: The Pier", START, "", "Produced by Ann and", "the Team", ""],
            ["*** END OF THIS PROJECT GUTENBERG EBOOK"],
        ),
        (
            ["Appeals", *TERMS, TERMS_END, "The Project Gutenberg Etext of The Pier", ""],
            ["End of Project Gutenberg's Pier"],
        ),
        ([*TERMS, TERMS_END, "Title: The Pier", START], []),
        ([], ["End of The Project Gutenberg Etext of The Pier", *TERMS, TERMS_END]),
    ],
)
def test_only_the_book_is_left(before, after):
    lines = pl.DataFrame(
        [(row, text) for row in (0, 1) for text in before + BOOK + after], ["row", "text"], orient="row"
    )
    kept = lines.filter(~gutenberg_lines(lines.with_row_index("line")))
    assert kept["text"].str.join("\n").item().split() == " ".join(BOOK * 2).split()
