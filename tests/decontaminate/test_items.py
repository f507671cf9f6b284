import csv
import gzip
import io
import json

import polars as pl
import pytest

from curation_assets.io.examples import find_files
from curation_assets.resources.errors import CurateError
from curation_assets.stages.decontaminate.items import read_items

HEADER = ["question", "right", "wrong", "answer"]
ROWS = [
    ["Tides are mostly", "lunar", "solar", "A"],
    ['Which café, if any, serves "tea";\nand when does it open?', "this one", "none", "A"],
    ["How far does light travel in a year, roughly speaking?", "far", "3", "B"],
]
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]


def table(rows, **dialect):
    buffer = io.StringIO()
    csv.writer(buffer, **dialect).writerows(rows)
    return buffer.getvalue().encode()


def parquet():
    buffer = io.BytesIO()
    pl.DataFrame(RECORDS).write_parquet(buffer)
    return buffer.getvalue()


def lines(records):
    return "\n".join(map(json.dumps, records)).encode()


NESTED = [{"question": {"choices": [{"text": r[1]}, {"text": r[2]}], "stem": r[0]}, "key": r[3]} for r in ROWS]
FILES = {
    "plain.jsonl": lines(RECORDS),
    "packed.JSONL.gz": gzip.compress(lines(RECORDS)),
    "nested.jsonl": lines(NESTED),
    "array.json": json.dumps(RECORDS, indent=2).encode(),
    "wrapped.json": json.dumps({"name": "quiz", "keywords": ["tides"], "examples": RECORDS}).encode(),
    "table.parquet": parquet(),
    "header.csv": table([HEADER, *ROWS]),
    "other_names.csv": table([["Frage", "Richtig", "Falsch", "Lösung"], *ROWS]),
    "headless.csv": table(ROWS),
    "headless.tsv": table(ROWS, delimiter="\t"),
    "spreadsheet.csv": b"\xef\xbb\xbf"
    + table([["Spring quiz", "", "", ""], [], HEADER, *ROWS, [""] * 4], delimiter=";"),
    "titled_headless.csv": table([["Spring quiz"], *ROWS]),
}


def texts(path, *arguments):
    fields = read_items(find_files(path), *arguments).fields
    assert fields["question"].equals(fields["item"].is_first_distinct(), check_names=False)
    return fields.group_by("item", maintain_order=True).agg("text")["text"].to_list()


@pytest.mark.parametrize("name", FILES)
def test_every_layout_gives_the_same_items(bench, name):
    assert texts(bench.write(name, FILES[name])) == ROWS


def test_a_folder_may_mix_layouts(bench):
    for name in ("plain.jsonl", "headless.csv"):
        bench.write(f"quiz/{name}", FILES[name])
    bench.write("quiz/README.md", "About this quiz")
    assert texts(bench.path / "quiz") == ROWS * 2


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("plain.jsonl", ["right", "question"]),
        ("headless.csv", ["column_2", "column_1"]),
        ("header.csv", ["column_2", "question"]),
    ],
)
def test_fields_choose_the_texts_and_the_question(bench, name, fields):
    assert texts(bench.write(name, FILES[name]), fields) == [[row[1], row[0]] for row in ROWS]


def test_the_question_is_neither_an_instruction_nor_an_id(bench):
    records = [
        {"no": f"q{n}", "prompt": "Answer the following as well as you can.", "body": r[0]} for n, r in enumerate(ROWS)
    ]
    assert [own[0] for own in texts(bench.write("quiz.jsonl", records))] == [row[0] for row in ROWS]


@pytest.mark.parametrize(
    ("name", "content", "fields", "message"),
    [
        ("quiz.jsonl", lines(RECORDS), ["questoin"], "did you mean 'question'"),
        ("quiz.jsonl", lines(RECORDS) + b"\n{oops}\n", [], "record 4 is bad"),
        ("quiz.csv", table(ROWS).decode().encode("cp1252"), [], "line 2 is not UTF-8"),
        ("quiz.jsonl.gz", gzip.compress(lines(RECORDS))[:-20], [], "truncated"),
        ("quiz.html", b"<p>Tides", [], "a benchmark is JSONL"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(bench, name, content, fields, message):
    with pytest.raises(CurateError, match=message):
        texts(bench.write(name, content), fields)
