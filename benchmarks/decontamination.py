"""Benchmark items planted in web text: how many are caught, what else is dropped, and how fast the scan is.

Name any of `copies`, `paraphrases` (which needs the extra `embeddings`) and `large`; by default all three run.
"""

import csv
import html
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import textwrap
import time
from pathlib import Path

os.environ["POLARS_MAX_THREADS"] = "1"

import polars as pl

from curation_assets.cli.output import print_table
from curation_assets.project import Project, in_process

DATA = Path(os.environ.get("CURATE_SHARED", Path(__file__).resolve().parents[2] / "shared")) / "data"
BENCHMARKS = {name: str(DATA / "benchmarks" / name) for name in ("gsm8k", "humaneval", "mmlu", "arc", "truthfulqa")}
FORMATS = [
    lambda text: text,
    str.lower,
    lambda text: textwrap.fill(text, 40, initial_indent="> ", subsequent_indent="> "),
    lambda text: re.sub(r'"(.*?)"', r"“\1”", text).replace("'", "’").replace(" - ", " – ").replace(". ", ".\xa0"),
    lambda text: "<p>" + html.escape(text).replace("\n", "<br>") + "</p>",
    lambda text: "**Q7.** " + re.sub(r"\b\d{4,}\b", lambda number: f"{int(number[0]):,}", text).replace("    ", "\t"),
    lambda text: re.sub(r"[^\w\s]", "", text),
    lambda text: json.dumps({"question": text}),
    lambda text: "\n".join(f"{number} {line}" for number, line in enumerate(text.split("\n"), 1)),
]


def items(generator):
    """Questions as a quiz page would show them: half of those with options come with them, labelled."""

    def shown(question, options):
        labels = generator.choice(["ABCDE", "12345", "•••••"])
        listed = "".join(f"\n{label}) {option}" for label, option in zip(labels, options, strict=False))
        return (question + listed, " ".join([question, *options])) if generator.random() < 0.5 else (question, question)

    for name, field in ("gsm8k", "question"), ("humaneval", "prompt"):
        (path,) = Path(BENCHMARKS[name]).iterdir()
        yield from ((name, text, text) for text in pl.read_ndjson(path)[field])
    for path in sorted(Path(BENCHMARKS["mmlu"]).iterdir()):
        with path.open(newline="", encoding="utf-8") as file:
            yield from (("mmlu", *shown(row[0], row[1:5])) for row in csv.reader(file))
    for row in pl.read_ndjson(Path(BENCHMARKS["arc"], "arc_challenge.jsonl")).iter_rows(named=True):
        yield "arc", *shown(row["query"].removeprefix("Question: "), row["choices"])


def planted(web):
    generator = random.Random(0)
    for name, text, words in items(generator):
        if len(words.split()) >= 13:
            lines = generator.choice(web)[:3000].split("\n")
            lines.insert(generator.randint(0, len(lines)), generator.choice(FORMATS)(text))
            yield {"text": "\n".join(lines), "kind": f"{name}, planted"}


def project(folder, sources, pii=False, **settings):
    sources = {name: {"path": str(path), "preset": "none", "pii": pii} for name, path in sources.items()}
    recipe = {"sources": sources, "decontaminate": {"benchmarks": BENCHMARKS} | settings, "shards": False}
    (folder / "recipe.yaml").write_text(json.dumps(recipe))
    return Project(folder)


def accuracy(folder, web):
    pl.DataFrame(planted(web)).write_ndjson(folder / "planted.jsonl")
    untouched = {name: DATA / f"text/{name}.jsonl.gz" for name in ("math_gsm8k_train", "code", "wiki_en")}
    sources = {"planted": folder / "planted.jsonl", "web": folder / "web.jsonl", **untouched}
    query = """
        SELECT coalesce(kind, d.source) AS name, count(*), count_if(NOT kept)::INT
        FROM decisions d JOIN documents USING (key) GROUP BY 1 ORDER BY max(kind) NULLS LAST, name"""
    rows = {}
    for mode in ("gpt3", "llama3"):
        built = project(folder, sources, mode=mode)
        built.run(workers=0)
        for name, documents, dropped in built.sql(query).rows():
            rows.setdefault(name, [name, documents]).extend([dropped, f"{dropped / documents:.2%}"])
    print_table(["text", "documents", "dropped, gpt3", "", "dropped, llama3", ""], rows.values())


def speed(folder, web):
    """The whole asset, from stored text to stored overlaps. An edited document is scanned in both its versions."""
    size, rows = 4 * sum(len(text.encode()) for text in web) / 1e6, []
    for names, edited in (["gsm8k"], False), (list(BENCHMARKS), False), (list(BENCHMARKS), True):
        pl.DataFrame({"text": [text + " ann@example.org" * edited for text in web * 4]}).write_ndjson(
            folder / "large.jsonl"
        )
        benchmarks = {name: BENCHMARKS[name] for name in names}
        built = project(folder, {"large": folder / "large.jsonl"}, pii=edited, benchmarks=benchmarks)
        built.run(["pii_spans" if edited else "documents", "benchmark_index"], workers=0)
        started = time.process_time()
        built.run(["benchmark_overlaps"], workers=0, force=True)
        rows.append([len(names), "all" if edited else "none", round(size / (time.process_time() - started))])
    print_table(["benchmarks", "documents edited", "MB/s a core"], rows)


def reworded(web):
    """Each rewording between two sentences of a paragraph. The settings were chosen on the even ones alone."""
    generator = random.Random(1)
    for number, (name, text) in enumerate(pl.read_parquet(DATA / "rephrased/questions.parquet").rows()):
        ends = []
        while not ends:
            page = generator.choice(web)[:4000]
            ends = [found.end() for found in re.finditer(r"[a-z][.!?] (?=[A-Z])", page)]
        at = generator.choice(ends)
        yield {"text": f"{page[:at]}{text} {page[at:]}", "kind": f"{name}, reworded, {'odd' if number % 2 else 'even'}"}


def paraphrases(folder, web):
    pl.DataFrame(reworded(web)).write_ndjson(folder / "reworded.jsonl")
    sources = {"reworded": folder / "reworded.jsonl", "web": folder / "web.jsonl"}
    pl.read_ndjson(DATA / "text/math_gsm8k_train.jsonl.gz").gather_every(3).write_ndjson(folder / "train.jsonl")
    sources |= {"gsm8k_train": folder / "train.jsonl", "wiki_en": DATA / "text/wiki_en.jsonl.gz"}
    built = project(folder, sources, paraphrases=True)
    built.run(workers=0)
    rows = built.sql("""
        SELECT coalesce(kind, d.source) AS name, count(*), count_if(paraphrase_similarity >= 0.84)::INT,
            count_if(NOT kept)::INT
        FROM decisions d JOIN signals USING (key) GROUP BY 1 ORDER BY name""").rows()
    print_table(
        ["text", "documents", "paraphrases", "dropped in all", ""], [(*row, f"{row[3] / row[1]:.2%}") for row in rows]
    )

    size, rows = sum(len(text.encode()) for text in web) / 1e6, []
    for names in ["gsm8k"], ["gsm8k", "mmlu"], list(BENCHMARKS):
        benchmarks = {name: BENCHMARKS[name] for name in names}
        built = project(folder, {"web": folder / "web.jsonl"}, paraphrases=True, benchmarks=benchmarks)
        built.run(workers=0)
        started = time.process_time()
        built.run(["paraphrases"], workers=0, force=True, execute=in_process)
        rows.append([len(names), round(size / (time.process_time() - started))])
    print_table(["benchmarks", "MB/s a core"], rows)


def large(folder, web, count=200_000):
    """The peak memory of a whole run in one process. Each item has 40 words of the web texts, and four options."""
    words, generator = " ".join(web).split(), random.Random(0)

    def phrase(length):
        return " ".join(" ".join(words[at : at + 4]) for at in generator.choices(range(len(words)), k=length // 4))

    with (folder / "large.jsonl").open("w") as file:
        for number in range(count):
            print(json.dumps({"id": number, "question": phrase(40), "choices": [phrase(4) for _ in "ABCD"]}), file=file)
    project(folder, {"web": folder / "web.jsonl"}, benchmarks={"large": str(folder / "large.jsonl")})
    code = "import sys; from curation_assets.project import *; Project(sys.argv[1]).run(workers=0, execute=in_process)"
    process = subprocess.Popen([sys.executable, "-c", code, folder])
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    print(f"{count:,} items: {usage.ru_maxrss / 1e3:,.0f} MB, {usage.ru_utime + usage.ru_stime:.0f} CPU seconds")


def copies(folder, web):
    accuracy(folder, web)
    speed(folder, web)


if __name__ == "__main__":
    texts = [text for text in pl.read_parquet(DATA / "reference/fineweb_verdicts.parquet")["text"] if text]
    with tempfile.TemporaryDirectory() as temporary:
        pl.DataFrame({"text": texts}).write_ndjson(Path(temporary, "web.jsonl"))
        for name in sys.argv[1:] or ["copies", "paraphrases", "large"]:
            {"copies": copies, "paraphrases": paraphrases, "large": large}[name](Path(temporary), texts)
