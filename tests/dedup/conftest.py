import random

import pytest

from curation_assets.engine import shuffle


class Texts(random.Random):
    """Texts of made-up words, and the plain-Python definitions that results are compared with."""

    def words(self, count):
        return [f"w{self.randrange(10**9)}" for _ in range(count)]

    def text(self, count=100):
        return " ".join(self.words(count))

    def varied(self, text, changes):
        words = text.split()
        for place in self.sample(range(len(words)), changes):
            words[place] = self.text(1)
        return " ".join(words)

    @staticmethod
    def jaccard(one, other, size=5):
        a, b = (set(zip(*(text.split()[n:] for n in range(size)), strict=False)) for text in (one, other))
        return len(a & b) / max(1, len(a | b))


@pytest.fixture
def texts():
    return Texts(0)


@pytest.fixture
def small_partitions(monkeypatch):
    """Makes a few documents take the paths that millions do: many partitions, and runs merged first."""
    monkeypatch.setattr(shuffle, "PARTITION_BYTES", 16_000)
    monkeypatch.setattr(shuffle, "MAX_RUNS", 4)


@pytest.fixture
def snapshots(bench):
    """Writes one source, `web`, with a file in a snapshot of its own for each list of documents."""

    def write(*files, **dedup):
        for number, documents in enumerate(files):
            bench.write(f"web/s{number}/a.jsonl", list(documents))
        return bench.recipe(sources={"web": {"path": "web/{snapshot}/*.jsonl", "preset": "none", "dedup": dedup}})

    return write


@pytest.fixture
def kept(bench):
    """The final texts, in the order in which they were written."""
    query = "SELECT text FROM corpus JOIN decisions d USING (key) ORDER BY d.source, d.snapshot, d.file, d.record"
    return lambda: [text for (text,) in bench.sql(query)]
