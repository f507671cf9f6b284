"""Loading fastText classifiers, and predicting for a column of text."""

import mmap
import re
import struct
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from curation_assets.resources.errors import CurateError
from curation_assets.text.buffers import lists

LABEL = "__label__"
_MAGIC = 793712314
_SUPERVISED = 3
HIERARCHICAL, SOFTMAX = 1, 3
HEADER = struct.Struct("<3i16x6i12x3i8xq")


class Header(NamedTuple):
    """The start of a model's file, which its dictionary follows."""

    magic: int
    version: int
    dimension: int
    word_ngrams: int
    loss: int
    kind: int
    buckets: int
    shortest: int
    longest: int
    """With `shortest`, the range of lengths of character n-grams."""
    entries: int
    words: int
    labels: int
    pruned: int
    """The buckets that pruning has left, or -1."""


def as_lines(texts: pl.Series) -> pl.Series:
    """Texts as fastText must see them, to train or to predict.

    It reads one line, stops at `</s>`, and takes a word that starts with `__label__` for a class.
    """
    return texts.fill_null("").str.replace_many({"\n": " ", "</s>": "<s>", LABEL: "_label_"})


def load_model(path: Path) -> Any:
    """The classifier in a .bin or .ftz file, read once per process."""
    status = path.stat()
    return _load(path, status.st_size, status.st_mtime_ns)


def model_labels(path: Path) -> list[str]:
    """Read from the dictionary at the start of the file, since planning cannot wait for gigabytes to load."""
    count = read_header(path).labels
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        entries = islice(re.finditer(rb"__label__([^\0]*)\0.{8}\x01", data, re.DOTALL), count)
        labels = [entry[1].decode() for entry in entries]
        del entries  # The map cannot close while a search holds it.
    if len(labels) < count:
        raise CurateError(f"the labels of the fastText model {path} do not start with {LABEL}")
    return labels


def predict(path: Path, texts: pl.Series, k: int = 1) -> pl.DataFrame:
    """For each text the lists `labels` and `scores` of its `k` likeliest classes (-1: all), best first.

    fastText leaves out classes that it finds all but impossible, so a list may be short or empty.
    """
    labels, scores = load_model(path).predict(as_lines(texts).to_list(), k=k)
    offsets = np.cumsum([0, *map(len, labels)], dtype=np.int64)
    names = pl.Series("labels", list(chain.from_iterable(labels)), pl.String).str.strip_prefix(LABEL)
    chances = np.concatenate([*scores, np.empty(0)], dtype=np.float32).clip(0, 1)  # fastText adds 1e-5.
    return pl.DataFrame([lists(names, offsets), lists(pl.Series("scores", chances), offsets)])


@lru_cache(maxsize=4)
def _load(path: Path, size: int, modified: int) -> Any:
    import fasttext

    read_header(path)
    try:
        return fasttext.load_model(str(path))
    except ValueError as error:
        raise CurateError(f"cannot load the fastText model {path}: {error}") from None


def read_header(path: Path) -> Header:
    """The file must be whole. Given one cut short, fastText fills all memory or predicts from garbage."""
    with path.open("rb") as file:
        header = Header(*HEADER.unpack(file.read(HEADER.size).ljust(HEADER.size, b"\0")))
        size, dimension, labels = path.stat().st_size, header.dimension, header.labels
        if header.magic != _MAGIC:
            raise CurateError(f"{path} is not a fastText model (.bin or .ftz)")
        if header.kind != _SUPERVISED:
            raise CurateError(f"{path} holds fastText word vectors, not a classifier")
        # The file ends with the output matrix: a flag, its shape, then floats or a product quantiser.
        shape, floats = struct.pack("<qq", labels, dimension), 4 * labels * dimension
        quantised = 4 + labels * -(-dimension // 2) + 16 + 1024 * dimension
        for flags, length in ((b"", floats), (b"\1\0", quantised), (b"\1\1", quantised + labels + 16 + 1024)):
            file.seek(max(0, size - length - len(flags + shape)))
            if file.read(len(flags + shape)) == flags + shape:
                return header
    raise damaged(path)


def damaged(path: Path) -> CurateError:
    return CurateError(f"the fastText model {path} is cut short or damaged: download or copy it again")
