import numpy as np
import polars as pl
import pytest

from curation_assets.engine.maintenance import verify
from curation_assets.resources.workers import Workers
from curation_assets.takedowns.purge import purge


@pytest.mark.slow
def test_purging_reaches_what_a_model_graded_and_rewrote(bench, chat, write_texts):
    texts = write_texts(60, np.linspace(0, 1, 60))
    rewritings = {text: " ".join(text.upper().split()[::-1]) for text in texts}

    def answer(prompt):
        text = next(text for text in texts if text in prompt)
        return (
            rewritings[text] if prompt.startswith("Rewrite") else f"It says: {text}\nScore: {texts.index(text) // 10}"
        )

    def traces(text):
        files = [path for path in (bench.path / "data").rglob("*") if path.is_file()]
        contents = (
            pl.read_parquet(f.read_bytes()).write_json().encode() if f.suffix == ".parquet" else f.read_bytes()
            for f in files
        )
        return sum(text.encode() in content for content in contents)

    chat.script = answer
    model = {"model": "judge", "endpoint": {"url": chat.url}}
    bench.write("web.jsonl", [{"id": str(number), "text": text} for number, text in enumerate(texts)])
    recipe = {
        "classifiers": {"edu": {"kind": "llm", "sample": "web", "examples": 60} | model},
        "sources": {
            "web": {"path": "web.jsonl", "preset": "none", "quality": {"classifier": "edu", "min_score": -9}},
            "again": {"preset": "none", "rephrase": {"source": "web", "prompt": "Rewrite: {text}"} | model},
        },
    }
    bench.recipe(**recipe).run()
    bench.recipe(**recipe, takedown={"ids": ["7"]}).run()
    assert bench.sql("SELECT count(*), count_if(id IN ('7', 'again:7'))::INT FROM corpus") == [(118, 0)]
    assert (traces(texts[7]), traces(rewritings[texts[7]])) == (3, 2)

    store = bench.project().store
    assert purge(store, Workers(0)).documents == 2
    assert (traces(texts[7]), traces(rewritings[texts[7]])) == (0, 0)
    assert verify(store).damaged == []
    asked = len(chat.prompts)
    bench.run(force=True)
    assert (len(chat.prompts), traces(texts[7])) == (asked, 0)
