"""The model has two layers. Linear weights turn a text's terms into scores for usefulness, each kind and each topic.

The best topic is the answer. A small network reads the other scores, the layout, the address and the markup, and gives
the usefulness and the kind. It never sees the topic scores. training/page_model/ makes the weights.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from curation_assets.models.page_model.address import ADDRESS, address_features
from curation_assets.models.page_model.layout import LAYOUT, layout_features
from curation_assets.models.page_model.markup import MARKUP, markup_features
from curation_assets.models.page_model.terms import WORDING, Floats, Keys, Terms, Vocabulary
from curation_assets.text.words import split_words

WEIGHTS = Path(__file__).parent / "weights.npz"
CHARACTERS = 10_000
"""How much of a text is read."""
LIMIT = 4
"""A feature counts for at most this many standard deviations, so that no single oddity decides."""
FEATURES = [*WORDING, *LAYOUT, *ADDRESS, *MARKUP]
COLUMNS = ["text", "url", "page_types"]
"""What the model reads of a document. The last two may be null."""

Matrix = NDArray[np.float64]


def describe(vocabulary: Vocabulary, documents: pl.DataFrame) -> tuple[Terms, Matrix]:
    """Each text's terms, and its row of FEATURES."""
    texts = documents["text"].str.head(CHARACTERS)
    terms, wording = vocabulary.count(split_words(texts))
    context = address_features(documents["url"]), markup_features(documents["page_types"])
    return terms, np.hstack([wording, layout_features(texts), *context])


@dataclass(frozen=True)
class PageModel:
    kinds: NDArray[np.str_]
    topics: NDArray[np.str_]
    keys: Keys
    rarities: Floats
    weights: NDArray[np.int8]
    """By term, in `steps`: its weight for usefulness, for each kind and for each topic."""
    steps: Floats
    biases: Floats
    means: Floats
    """With `deviations`, the scale of the network's inputs: the scores for usefulness and kinds, then FEATURES."""
    deviations: Floats
    hidden: Floats
    hidden_biases: Floats
    output: Floats
    """Gives the log-odds of usefulness, then a score for each kind."""
    output_biases: Floats

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.keys, self.rarities)

    def judge(self, documents: pl.DataFrame) -> pl.DataFrame:
        """The `usefulness`, `page_kind` and `topic` of each English text."""
        _, inputs, topics = self.read(documents)
        outputs = np.maximum(inputs @ self.hidden + self.hidden_biases, 0) @ self.output + self.output_biases
        return pl.DataFrame(
            {
                # Rounded, so that the last bits, which vary with the processor and the batch, do not matter.
                "usefulness": (1 / (1 + np.exp(-outputs[:, 0]))).round(3),
                "page_kind": pl.Series(self.kinds).gather(outputs[:, 1:].argmax(axis=1)),
                "topic": pl.Series(self.topics).gather(topics.argmax(axis=1)),
            }
        )

    def read(self, documents: pl.DataFrame) -> tuple[Terms, Matrix, Floats]:
        """Each text's terms, the network's inputs and the topics' scores."""
        terms, features = describe(self.vocabulary, documents)
        scores, topics = np.hsplit(terms.times(self.weights) * self.steps + self.biases, [1 + len(self.kinds)])
        return terms, ((np.hstack([scores, features]) - self.means) / self.deviations).clip(-LIMIT, LIMIT), topics

    def save(self, path: Path) -> None:
        arrays: dict[str, Any] = {name: getattr(self, name) for name in self.__dataclass_fields__}
        np.savez_compressed(path, **arrays)


@cache
def load_page_model(path: Path = WEIGHTS) -> PageModel:
    with np.load(path) as arrays:
        return PageModel(**arrays)
