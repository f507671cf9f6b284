"""Best-fit packing (Ding et al., 2024): rows of one length, in which only a document longer than a row is cut."""

import heapq
from dataclasses import dataclass

import numpy as np
import polars as pl

from curation_assets.engine.cuts import Counts
from curation_assets.engine.sampling import Draws, draws
from curation_assets.models.tokenizer import Ids
from curation_assets.text.jit import kernel


@dataclass(frozen=True)
class Packing:
    """Where the pieces of some documents go. A piece is a whole document, or what a long one puts in one row."""

    rows: int
    length: int
    sources: Counts
    """Each piece's first token among the documents laid back to back, rising."""
    sizes: Counts
    destinations: Counts
    """Each piece's first token among the rows laid back to back."""

    @classmethod
    def best_fit(cls, sizes: Counts, ranks: Draws, length: int) -> "Packing":
        """Pack documents of these sizes. A hash of their `ranks` shuffles the rows."""
        counts = -(-sizes // length)
        document = np.repeat(np.arange(len(sizes)), counts)
        number = np.arange(len(document)) - (np.cumsum(counts) - counts)[document]
        pieces = np.minimum(sizes[document] - number * length, length)

        order = np.argsort(-pieces, kind="stable")
        row, column = np.empty_like(pieces), np.empty_like(pieces)
        row[order], column[order] = _best_fit(pieces[order], length)
        openers = order[column[order] == 0]  # These are in order of row.
        shuffled = np.argsort(np.argsort(draws(ranks[document[openers]], number[openers]), kind="stable"))
        return cls(len(openers), length, np.cumsum(pieces) - pieces, pieces, shuffled[row] * length + column)

    def fill(self, ids: Ids, padding: int) -> Ids:
        rows = np.full(self.rows * self.length, padding, ids.dtype)
        _copy(ids, self.sources, self.sizes, rows, self.destinations)
        return rows

    def place(self, documents: pl.DataFrame) -> pl.DataFrame:
        """The rows of `documents`, which lay back to back, in their new order and at their new `offset`.

        One that was cut gives a row for each piece, with the piece's `tokens` and its `start` in the document.
        """
        sizes = documents["tokens"].to_numpy().astype(np.int64)
        starts = np.cumsum(sizes) - sizes
        edges = np.union1d(starts, self.sources)
        document, piece = (np.searchsorted(firsts, edges, "right") - 1 for firsts in (starts, self.sources))
        return (
            documents[document]
            .with_columns(
                offset=self.destinations[piece] + edges - self.sources[piece],
                tokens=np.diff(edges, append=sizes.sum()),
                start=edges - starts[document],
            )
            .sort("offset")
        )


@kernel
def _best_fit(sizes: Counts, length: int) -> tuple[Counts, Counts]:
    """Put each of these falling sizes in the row where it leaves the least room, and return its row and column.

    Sizes only fall, so a row that has room for one piece has room for the next. Such rows wait in one heap, tightest
    first. The others wait in a second, roomiest first, until the pieces have become small enough.
    """
    rows, columns, opened = np.empty_like(sizes), np.empty_like(sizes), 0
    fitting = [(0, 0) for _ in range(0)]  # Numba needs an example to know the type of an empty list.
    too_full = [(0, 0) for _ in range(0)]
    for i, size in enumerate(sizes):
        while len(too_full) and -too_full[0][0] >= size:
            negative_room, row = heapq.heappop(too_full)
            heapq.heappush(fitting, (-negative_room, row))
        if len(fitting):
            room, row = heapq.heappop(fitting)
        else:
            room, row = length, opened
            opened += 1
        rows[i], columns[i] = row, length - room
        if room > size:
            heapq.heappush(too_full, (size - room, row))
    return rows, columns


@kernel
def _copy(ids: Ids, sources: Counts, sizes: Counts, rows: Ids, destinations: Counts) -> None:
    for i in range(len(sizes)):
        rows[destinations[i] : destinations[i] + sizes[i]] = ids[sources[i] : sources[i] + sizes[i]]
