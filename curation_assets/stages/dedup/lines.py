"""Lines and paragraphs as the units of dedup."""

from dataclasses import dataclass

import polars as pl

from curation_assets.stages.dedup.repeats import Mask
from curation_assets.text.hashes import run_hashes
from curation_assets.text.lines import split_lines, split_paragraphs
from curation_assets.text.minhash import without_numbers
from curation_assets.text.words import split_words


@dataclass(frozen=True)
class LineUnits:
    unit: str
    normalise: bool
    ignore_case: bool

    def find(self, texts: pl.Series) -> pl.DataFrame:
        """Lines without a letter or digit, such as a closing brace or a rule, are structure and get no hash."""
        lines = split_lines(texts) if self.unit == "line" else split_paragraphs(texts)
        lines = lines.with_columns(pl.col("text").str.strip_chars()).filter(pl.col("text") != "")
        if self.normalise:
            words = split_words(without_numbers(lines["text"]))
            hashes = pl.Series(run_hashes(words.hashes, words.offsets))
        else:
            hashes = (lines["text"].str.to_lowercase() if self.ignore_case else lines["text"]).hash()
        return lines.with_columns(hash=pl.when(pl.col("text").str.contains(r"[\p{L}\p{N}]")).then(hashes)).drop("text")

    def cuts(self, texts: pl.Series, units: pl.DataFrame, unwanted: Mask) -> pl.DataFrame:
        """A run of lines goes with the smaller of the gaps around it, so that a paragraph break outlives it."""
        row, start, end = pl.col("row"), pl.col("start").cast(pl.Int64), pl.col("end").cast(pl.Int64)
        lines = units.with_columns(
            cut=unwanted,
            before=pl.when(row == row.shift()).then(start - end.shift()),
            after=pl.when(row == row.shift(-1)).then(start.shift(-1) - end),
        )
        opens = lines.filter("cut", pl.col("before").is_null() | ~pl.col("cut").shift(fill_value=False))
        closes = lines.filter("cut", pl.col("after").is_null() | ~pl.col("cut").shift(-1, fill_value=False))
        before, after = pl.col("before"), pl.col("after")
        backwards = after.is_null() | (before < after).fill_null(False)
        runs = opens.select("row", "start", "before").hstack(closes.select("end", "after"))
        return runs.select(
            row,
            start - pl.when(backwards).then(before).fill_null(0),
            end + pl.when(~backwards).then(after).fill_null(0),
        )
