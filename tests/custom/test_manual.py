"""The examples of docs/own-code.md, as they are written."""

import re
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from tests.prose import prose

PAGE = (Path(__file__).parents[2] / "docs/own-code.md").read_text()
SITES = ["a.example.org", "b.example.org", "c.example.org", "news.bbc.co.uk", "itv.co.uk", "www.bbc.co.uk"]


def example(bench, heading, texts):
    section = PAGE.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    for name, content in re.findall(r'```\w+ title="(.+?)"\n(.*?)```', section, re.DOTALL):
        bench.write(name, content + "shards: false\n" * (name == "recipe.yaml"))
    pages = [{"id": f"p{n}", "url": f"https://{SITES[n]}/", "text": text} for n, text in enumerate(texts)]
    bench.write("pages.jsonl", pages)
    return bench


def test_a_text_fix(bench):
    example(bench, "Change the text", ["a né-\nglected thing[12] indeed"]).run()
    assert bench.corpus() == ["a néglected thing indeed"]
    [story] = bench.project().explain("p0")
    assert [edit["text"] for edit in story["edits"]] == ["tidy", "no_citations"]


def test_a_scorer(bench):
    import joblib
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.naive_bayes import MultinomialNB
    from sklearn.pipeline import make_pipeline

    example(bench, "Score with your own model", ["apple pie", "pear tart", "apple jam", "pear juice"])
    for good, labels in ("apple", [1, 0]), ("pear", [0, 1]):
        model = make_pipeline(CountVectorizer(), MultinomialNB()).fit(["apple", "pear"], labels)
        joblib.dump(model, bench.path / "model.joblib")
        bench.run()
        assert [text.split()[0] for text in bench.corpus()] == [good] * 2


def test_a_join(bench):
    example(bench, "Join scores that were made elsewhere", ["one", "two", "three"])
    pl.DataFrame({"id": ["p1", "p0", "elsewhere"], "score": [4, 1, 5]}).write_parquet(bench.path / "scores.parquet")
    bench.run()
    assert bench.verdicts() == ["rules:poor", None, "rules:unjudged"]


def test_a_cap(bench):
    example(bench, "Cap a domain", map(prose, range(6))).run()
    kept = bench.sql("SELECT domain, count(*) FROM corpus GROUP BY ALL ORDER BY ALL")
    assert kept == [("bbc.co.uk", 2), ("example.org", 2), ("itv.co.uk", 1)]
    assert [outcome.lost.documents for outcome in bench.project().whatif("sources.web.cap.documents=1,5")] == [2, 0]


@pytest.mark.parametrize("by_pip", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_package_that_is_installed_elsewhere(bench, tmp_path, monkeypatch, pool, by_pip):
    example(bench, "Plug-ins", ["Quiet words.", "LOUD WORDS."])
    source, installed = tmp_path / "source", tmp_path / "site-packages"
    (source if by_pip else installed).mkdir()
    (bench.path / "curate_shouting").rename((source if by_pip else installed) / "curate_shouting")
    if by_pip:
        (source / "pyproject.toml").write_text('[project]\nname = "curate-shouting"\nversion = "1"')
        subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--target", installed, source], check=True)
    monkeypatch.syspath_prepend(installed)
    bench.run(workers=pool)  # Its processes were started without the package.
    assert bench.verdicts() == [None, "rules:shouting"]
