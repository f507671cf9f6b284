import numpy as np
import polars as pl
import pytest

from curation_assets.engine.maintenance import verify


def content(path):
    data = path.read_bytes()
    if path.suffix in (".parquet", ".table"):
        return repr(pl.read_parquet(data[data.index(b"PAR1") : data.rindex(b"PAR1") + 4]).rows()).encode()
    return data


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
        return sum(text.encode() in content(path) for path in (bench.path / "data").rglob("*") if path.is_file())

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
    assert (traces(texts[7]), traces(rewritings[texts[7]])) == (4, 3)  # The vault keeps two copies.

    store = bench.project().store
    assert bench.project().purge(True).documents == 2
    assert (traces(texts[7]), traces(rewritings[texts[7]])) == (0, 0)
    assert verify(store).damaged == []
    asked = len(chat.prompts)
    bench.run(force=True)
    assert (len(chat.prompts), traces(texts[7])) == (asked, 0)
