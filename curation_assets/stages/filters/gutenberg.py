"""The header, credits and licence that Project Gutenberg has put around its books, in their forms since 1991."""

import polars as pl

_NAME = r"(?:the |this )?project gutenberg"
_START = rf"(?i)^\W*start of {_NAME}|^\W*end\W+the small print|^\W*small print!.*\bend\W*$"
_END = rf"(?i)^\W*(?:the )?end of {_NAME}|^\W*ende dieses proje[ck]t gutenberg|^\W*start: full license"
_SMALL_PRINT = r"(?i)^\W*start\W+the small print"
_CREDIT = (
    rf"(?i)^\W*(?:{_NAME}\S* e-?(?:text|book)|(?:this )?e-?(?:text|book) (?:was )?(?:prepared|produced|created|scanned)"
    r"|(?:produced|scanned|transcribed) (?:by|from)\b)"
)
_HEADER_LINES = 600
_CREDIT_LINES = 30
_CREDIT_PARAGRAPH_LINES = 6


def gutenberg_lines(lines: pl.DataFrame) -> pl.Series:
    """Whether a line is no part of the book, for a table of lines with the columns `row`, `line` and `text`."""
    text, line = pl.col("text"), pl.col("line").cast(pl.Int64)

    def lines_where(condition: pl.Expr) -> pl.Expr:
        return pl.when(condition).then(line)

    start, end = pl.col("header_end"), pl.col("book_end")
    lines = lines.with_columns(book_end=lines_where(text.str.contains(_END)).min().over("row"))
    # Some old books have two headers, and others have their small print after their end.
    is_early = (line - line.min().over("row") < _HEADER_LINES) & (line < end).fill_null(True)
    lines = lines.with_columns(is_early=is_early)
    lines = lines.with_columns(header_end=lines_where(pl.col("is_early") & text.str.contains(_START)).max().over("row"))
    small_print = lines_where(text.str.contains(_SMALL_PRINT) & (line > start).fill_null(True)).min().over("row")

    lines = lines.with_columns(paragraph=(~text.str.contains(r"\S") | (line - 1 == start).fill_null(False)).cum_sum())
    credits = (text.str.contains(_CREDIT) & (line - start).is_between(1, _CREDIT_LINES)).any()
    is_credit = (credits & (pl.len() <= _CREDIT_PARAGRAPH_LINES)).over("row", "paragraph")
    outside = (line <= start) | (line >= end) | (line >= small_print) | is_credit
    return lines.select(outside.fill_null(False)).to_series()
