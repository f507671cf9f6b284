"""The cheap first step in finding reworded items: passages that share many words with a question.

Each question is posted under its keywords, which are its rarest words. Where enough of those stand close together in a
text, the run of sentences around them whose words are most like the question's becomes a candidate. The constants were
chosen to let two or three passages a megabyte of web text through, for each thousand questions.
"""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from curation_assets.stages.decontaminate.keywords import RAREST
from curation_assets.text.buffers import Bytes, Offsets, utf8
from curation_assets.text.hashes import Hashes
from curation_assets.text.jit import kernel
from curation_assets.text.words import Words

Ints = NDArray[np.int32]
Floats = NDArray[np.float32]
Spans = NDArray[np.uint32]

_KEYWORDS = 12
_COMMONEST_KEYWORD = 2.0
"""As a rarity. Commoner words would be looked up all the time, and say little."""
_KEYWORD_SHARE, _KEYWORD_MARGIN = 0.15, 5.0
"""A window must hold this share of the keywords' total rarity, and so much more."""
_EVEN_WEIGHT = 6.0
"""Added to each word's rarity in a likeness. Unrelated texts on one topic share rare words, but not the common ones."""
_MIN_LIKENESS = 0.325


class KeywordScreen(NamedTuple):
    """One benchmark's `keyword_tables` as arrays. A word is a row of the vocabulary, or the one after if unknown."""

    hashes: Hashes
    buckets: Offsets
    """Where the hashes with each value of the top bits start."""
    weights: Floats
    """Each word's weight in a likeness, 1 for the rarest."""
    words: Ints
    word_offsets: Offsets
    """The words of question `i` are `words[word_offsets[i]:word_offsets[i + 1]]`."""
    windows: Ints
    """The most words that each question's rewording may have."""
    keywords: Floats
    """For each question, the rarities of its keywords."""
    needed: Floats
    """For each question, how much of that must stand within a window."""
    postings: Ints
    posting_offsets: Offsets
    """For each word, the places in `keywords` that it fills."""

    @classmethod
    def of(cls, vocabulary: pl.DataFrame, questions: pl.DataFrame) -> "KeywordScreen":
        hashes = vocabulary["word"].to_numpy(writable=True)
        bits = len(hashes).bit_length() + 1
        buckets = np.searchsorted(hashes >> np.uint64(64 - bits), np.arange(2**bits + 1, dtype=np.uint64))
        rarities = vocabulary["rarity"].to_numpy()
        weights = ((np.append(rarities, RAREST) + _EVEN_WEIGHT) / (RAREST + _EVEN_WEIGHT)).astype(np.float32)
        words = questions["words"].explode().drop_nulls().to_numpy(writable=True)
        offsets = np.concatenate(([0], np.cumsum(questions["words"].list.len().to_numpy(), dtype=np.int64)))
        windows = (questions["length"].to_numpy() * 1.5 + 8).astype(np.int32)

        places = offsets[:-1, None] + np.arange(_KEYWORDS)
        chosen = np.append(words, len(hashes))[np.where(places < offsets[1:, None], places, len(words))]
        keywords = np.append(np.where(rarities < _COMMONEST_KEYWORD, 0, rarities), 0).astype(np.float32)[chosen]
        total = keywords.sum(axis=1)
        # No one word is enough, so a question made of common words is never found: it cannot be told from chance.
        needed = np.minimum(_KEYWORD_SHARE * total + _KEYWORD_MARGIN, 0.9 * total).clip(RAREST + 0.01)
        postings = np.flatnonzero(keywords).astype(np.int32)
        postings = postings[np.argsort(chosen.ravel()[postings], kind="stable")]
        posting_offsets = np.searchsorted(chosen.ravel()[postings], np.arange(len(hashes) + 2))
        return cls(hashes, buckets, weights, words, offsets, windows, keywords, needed, postings, posting_offsets)

    def candidates(self, texts: pl.Series, words: Words) -> pl.DataFrame:
        """Each passage's `row`, `question`, `likeness`, and three `starts` and `ends` in bytes.

        The first start and end are those of the best run of sentences. The others are worth trying too: a sentence
        further out, and the outermost shared word.
        """
        known = np.full(len(words.hashes), len(self.hashes), np.int32)
        _look_up(self.hashes, self.buckets, np.uint64(65 - len(self.buckets).bit_length()), words.hashes, known)
        found = np.reshape(_scan(self, *utf8(texts), known, words.offsets, words.starts, words.ends), (-1, 9))
        whole = found.astype(np.int64)
        columns = {"row": whole[:, 0], "question": whole[:, 1], "likeness": found[:, 2]}
        return pl.DataFrame(columns | {"starts": whole[:, 3:6], "ends": whole[:, 6:]})


@kernel
def _look_up(vocabulary: Hashes, buckets: Offsets, shift: np.uint64, hashes: Hashes, words: Ints) -> None:
    for at in range(len(hashes)):
        bucket = hashes[at] >> shift
        for row in range(buckets[bucket], buckets[bucket + np.uint64(1)]):
            if vocabulary[row] == hashes[at]:
                words[at] = row


@kernel
def _scan(
    screen: KeywordScreen, data: Bytes, offsets: Offsets, words: Ints, word_offsets: Offsets, starts: Spans, ends: Spans
) -> list[float]:
    """Nine numbers for each candidate, in the order of the columns of `candidates`."""
    keywords, needed, windows = screen.keywords, screen.needed, screen.windows
    postings, posting_offsets = screen.postings, screen.posting_offsets
    # Where each keyword last stood, where any of a question's did, and where a question was last compared.
    last_seen = np.full(keywords.shape, -1, np.int32)
    last_hit, compared = np.full(len(keywords), -1, np.int32), np.full(len(keywords), -1, np.int32)
    marks = np.full((2, len(screen.weights)), -1, np.int64)
    found = [0.0][:0]
    for row in range(len(offsets) - 1):
        first, last = word_offsets[row], word_offsets[row + 1]
        for at in range(first, last):
            for posting in range(posting_offsets[words[at]], posting_offsets[words[at] + 1]):
                question, slot = divmod(postings[posting], _KEYWORDS)
                window, before = windows[question], last_hit[question]
                last_seen[question, slot] = last_hit[question] = at
                since, rarity = max(at - window, first), np.float32(0)
                if before < since or compared[question] >= max(at - window // 3, first):
                    continue
                for other in range(_KEYWORDS):
                    rarity += keywords[question, other] * (last_seen[question, other] >= since)
                if rarity < needed[question]:
                    continue
                compared[question], text = at, data[offsets[row] : offsets[row + 1]]
                breaks = _sentences(text, starts, ends, since, min(at + window, last), window // 2)
                likeness, left, right = _best_run(screen, question, words, breaks, marks)
                if likeness < _MIN_LIKENESS:
                    continue
                shared = breaks[left] + np.flatnonzero(marks[0][words[breaks[left] : breaks[right]]] == question)
                found.extend([float(row), float(question), likeness])
                for word in breaks[left], breaks[max(left - 1, 0)], shared[0]:
                    found.append(float(starts[word]))
                for word in breaks[right], breaks[min(right + 1, len(breaks) - 1)], shared[-1] + 1:
                    found.append(float(starts[word] if word < last else len(text)))
    return found


@kernel
def _sentences(text: Bytes, starts: Spans, ends: Spans, first: int, last: int, longest: int) -> list[int]:
    """The words from `first` to `last` that start a sentence or a line, and `last`. Too long a sentence is cut."""
    breaks = [first]
    for word in range(first + 1, last):
        is_break, is_spaced = word - breaks[-1] >= longest, starts[word] - ends[word - 1] > 1
        for at in range(ends[word - 1], starts[word]):
            # In UTF-8, 0xE3 and 0xEF start the punctuation of Chinese and Japanese.
            is_break |= text[at] in (ord("\n"), 0xE3, 0xEF)
            is_break |= is_spaced and text[at] in (ord("."), ord("?"), ord("!"), ord(":"))
        if is_break:
            breaks.append(word)
    breaks.append(last)
    return breaks


@kernel
def _best_run(
    screen: KeywordScreen, question: int, words: Ints, breaks: list[int], marks: NDArray[np.int64]
) -> tuple[float, int, int]:
    """The highest likeness of any run of sentences, and the breaks at its ends.

    A likeness is the cosine of two sets of weighted words, less one shared word, which counts most against the short
    questions that match by chance. `marks` has for each word the question that last held it, and the run that did.
    """
    weights, unknown, asked = screen.weights, len(screen.weights) - 1, 0.0
    for place in range(screen.word_offsets[question], screen.word_offsets[question + 1]):
        marks[0, screen.words[place]] = question
        asked += weights[screen.words[place]]
    best, best_left, best_right = 0.0, 0, 0
    for left in range(len(breaks) - 1):
        run, shared, total = marks[1, unknown] + 1, 0.0, 0.0
        marks[1, unknown] = run
        for right in range(left + 1, len(breaks)):
            if breaks[right] - breaks[left] > screen.windows[question]:
                break
            for place in range(breaks[right - 1], breaks[right]):
                word = words[place]
                if word == unknown or marks[1, word] != run:
                    marks[1, word] = run
                    total += weights[word]
                    shared += weights[word] * (marks[0, word] == question)
            likeness = (shared - 1) / np.sqrt(total * asked)
            if likeness > best:
                best, best_left, best_right = likeness, left, right
    return best, best_left, best_right
