"""What moved one text's `usefulness`."""

from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from curation_assets.models.page_model.layout import LAYOUT
from curation_assets.models.page_model.model import CHARACTERS, FEATURES, load_page_model
from curation_assets.models.page_model.terms import WORDING, keys_of
from curation_assets.text.hashes import ngram_hashes
from curation_assets.text.words import split_words

_WORDS_SHOWN = 6
_AMOUNTS = {*WORDING, *LAYOUT, "the depth of the address", "words in the address"}


def explain_usefulness(
    text: str, url: str | None = None, page_types: list[str] | None = None, most: int = 8
) -> list[dict[str, Any]]:
    """The strongest causes first, each with its `cause`, a `detail` and its `effect` on the log-odds.

    The effects of all causes add up to the difference between this text and an average page (DeepLIFT's rescale rule).
    """
    model = load_page_model()
    terms, (inputs,), _ = model.read(pl.DataFrame({"text": [text], "url": [url], "page_types": [page_types]}))
    change = inputs @ model.hidden
    passed = np.maximum(model.hidden_biases + change, 0) - np.maximum(model.hidden_biases, 0)
    slopes = model.hidden @ (
        np.divide(passed, change, out=np.zeros_like(change), where=change != 0) * model.output[:, 0]
    )
    effects, scores = slopes * inputs, 1 + len(model.kinds)

    by_score = (slopes / model.deviations)[:scores] * model.steps[:scores]
    by_term = terms.values * (model.weights[terms.terms, :scores] @ by_score)
    spellings, order = _spellings(text), np.argsort(by_term)
    lowering, raising = (
        ", ".join(spellings[model.keys[term]] for term in terms.terms[chosen[:_WORDS_SHOWN]])
        for chosen in (order[by_term[order] < 0], order[by_term[order] > 0][::-1])
    )
    causes = [("wording", f"for: {raising or 'nothing'}; against: {lowering or 'nothing'}", effects[:scores].sum())]
    for name, value, effect in zip(FEATURES, inputs[scores:], effects[scores:], strict=True):
        more, less = ("more than usual", "less than usual") if name in _AMOUNTS else ("yes", "no")
        causes.append((name, more if value > 0 else less, effect))
    causes.sort(key=lambda cause: -abs(cause[2]))
    return [{"cause": name, "detail": detail, "effect": round(float(size), 2)} for name, detail, size in causes[:most]]


def _spellings(text: str) -> dict[np.uint32, str]:
    """The words and pairs of words of a text, by their keys."""
    text = text[:CHARACTERS]
    data, words = text.encode(), split_words(pl.Series([text]), spans=True)
    spelt = [data[start:end].decode().lower() for start, end in zip(words.starts, words.ends, strict=True)]
    pairs = [" ".join(pair) for pair in pairwise(spelt)]
    hashes = np.concatenate([words.hashes, ngram_hashes(words.hashes, words.offsets, 2)[0]])
    return dict(zip(keys_of(hashes), [*spelt, *pairs], strict=True))
