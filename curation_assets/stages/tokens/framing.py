"""The special tokens around and inside a document: its beginning, its end, and fill-in-the-middle."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from curation_assets.engine.sampling import draws, in_share, text_draws
from curation_assets.models.tokenizer import Ids, Tokenizer
from curation_assets.recipe.tokenizer import FillInMiddle


@dataclass(frozen=True)
class Framing:
    end_of_text: str
    begin_of_text: str | None = None
    fill_in_middle: FillInMiddle | None = None
    sentinels: tuple[str, ...] = ()
    """The tokens that open a prefix, a suffix and a middle."""

    def encode(self, texts: pl.Series, tokenizer: Tokenizer) -> tuple[Ids, NDArray[np.int64]]:
        """The ids of all documents back to back, and where each begins.

        The tokenizer closes every text with end-of-text. So each document is encoded as several texts, some of them
        empty, and all its closing tokens but the last are then overwritten. No special token passes through text.
        """
        if not self.begin_of_text and not self.fill_in_middle:
            return tokenizer.encode(texts)
        rows = pl.DataFrame({"text": texts.fill_null("")}).with_row_index("document")
        steps = [(pl.lit(""), self.begin_of_text, pl.lit(True))] if self.begin_of_text else []
        if self.fill_in_middle:
            rows = _with_gaps(rows, self.fill_in_middle)
            steps += self._rearranged()
        else:
            steps.append((pl.col("text"), self.end_of_text, pl.lit(True)))
        pieces = pl.concat(
            rows.filter(when)
            .with_columns(text=text, closer=tokenizer.id_of(token))
            .select("document", "text", "closer")
            for text, token, when in steps
        ).sort("document", maintain_order=True)
        ids, offsets = tokenizer.encode(pieces["text"])
        ids[offsets[1:] - 1] = pieces["closer"].to_numpy()
        return ids, offsets[np.searchsorted(pieces["document"].to_numpy(), np.arange(len(texts) + 1))]

    def _rearranged(self) -> list[tuple[pl.Expr, str, pl.Expr]]:
        """Each piece's text, the token after it, and the documents that have it (Bavarian et al., 2022, appendix D).

        Prefix first:  PREFIX prefix SUFFIX suffix MIDDLE middle
        Suffix first:  PREFIX        SUFFIX suffix MIDDLE prefix middle
        """
        text, start, end, moved, suffix_first = map(pl.col, ("text", "start", "end", "moved", "suffix_first"))
        last = pl.when(~moved).then(text).when(suffix_first).then(text.str.head(end))
        return [
            (pl.lit(""), self.sentinels[0], moved),
            (pl.when(suffix_first).then(pl.lit("")).otherwise(text.str.head(start)), self.sentinels[1], moved),
            (text.str.slice(end), self.sentinels[2], moved),
            (last.otherwise(text.str.slice(start, end - start)), self.end_of_text, pl.lit(True)),
        ]


def _with_gaps(rows: pl.DataFrame, settings: FillInMiddle) -> pl.DataFrame:
    """A hash of each text decides whether its middle moves, and between which two characters that middle lies."""
    seeds, places = text_draws(rows["text"], 0), rows["text"].str.len_chars().to_numpy().astype(np.uint64) + 1
    one, other = ((draws(n, seeds) % places).astype(np.int64) for n in (0, 1))
    return rows.with_columns(
        start=np.minimum(one, other),
        end=np.maximum(one, other),
        moved=in_share(draws(2, seeds), settings.share),
        suffix_first=in_share(draws(3, seeds), settings.suffix_first),
    )
