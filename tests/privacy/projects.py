"""Two sources with a page to take down, a near copy and an exact copy."""

import json
import random


def prose(seed, words=200):
    generator = random.Random(seed)
    return " ".join("".join(generator.choices("bdfgklmnprstaeiou", k=6)) for _ in range(words))


SECRET = f"{prose(0)} write to ann@example.org"
MARK = SECRET[:34]
WEB = [
    {"id": "first", "url": "https://other.example/1", "text": prose(1) + " or bob@example.org"},
    {"id": "target", "url": "https://blog.ann.example/post?utm_source=x", "text": SECRET, "title": MARK},
    {"id": "near", "url": "https://mirror.example/2", "text": f"Mirrored: {SECRET.upper()} {prose(2, 10)}"},
    {"id": "last", "url": "https://joann.example/", "text": prose(3)},
]
BOOKS = [{"id": "copy", "text": SECRET}, {"id": "book", "text": prose(4)}]
INNOCENT = ["book", "first", "last"]


def project(bench, web=WEB, keys=None, **recipe):
    bench.write("web.jsonl", web)
    bench.write("books.jsonl", BOOKS)
    sources = {name: {"path": f"{name}.jsonl", "preset": "none"} | (keys or {}) for name in ("web", "books")}
    return bench.recipe(sources=sources, workers=1, **recipe)


def kept(bench):
    return [name for (name,) in bench.sql("SELECT id FROM corpus ORDER BY id")]


def curate(bench, *arguments):
    result = bench.cli(*arguments, "--json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)
