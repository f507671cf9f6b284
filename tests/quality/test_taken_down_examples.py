"""No model is shown, or learns from, what is taken down."""

import numpy as np
import pytest

from curation_assets.models.answers import subjects

pytestmark = pytest.mark.usefixtures("no_processes")


def judge(chat, **keys):
    return {"kind": "llm", "model": "judge", "endpoint": {"url": chat.url}, "prompt": "{text}"} | keys


@pytest.mark.parametrize("snapshots", [(), "b"])
def test_a_grading_model_gets_no_page_and_no_copy_that_is_taken_down(bench, chat, write_texts, snapshots):
    texts = write_texts(50, 0.5)
    pages = [{"url": f"https://site{n}.example/", "text": text} for n, text in enumerate(texts[:45])]
    bench.write("a/1.jsonl", pages)
    bench.write("a/2.jsonl", [f"Copied: {texts[0]}"])
    bench.write("b/1.jsonl", ["Another snapshot."])
    bench.write("more.jsonl", [f"Quoted: {texts[1]} And so on.", *texts[45:]])
    recipe = {
        "sources": {"web": {"path": "{snapshot}/*.jsonl", "preset": "none"}},
        "classifiers": {"edu": judge(chat, sample=["web", "more.jsonl"])},
        "takedown": {"domains": ["site0.example"], "texts": [texts[1]]},
    }
    bench.recipe(**recipe).run("labels/edu", "web/documents", snapshots=snapshots)
    assert sorted(chat.prompts) == sorted(texts[2:])


@pytest.mark.parametrize("kind", ["fasttext", "perplexity"])
def test_a_model_is_as_if_the_page_had_never_been_read(make_bench, write_texts, kind):
    texts = [{"id": str(n), "text": text} for n, text in enumerate(write_texts(40, 0.1))]
    keys = {"fasttext": {"positives": "good.jsonl", "negatives": "web"}, "perplexity": {"reference": "web"}}[kind]

    def model(bench, documents):
        bench.write("good.jsonl", write_texts(40, 0.9))
        run = bench.source(documents, {"classifiers": {"mine": {"kind": kind} | keys}}).run()
        return run.results["classifiers/mine", None].artifact.manifest.digest

    bench = make_bench()
    whole = model(bench, texts)
    bench.project().takedown(urls="https://elsewhere.example/")
    assert model(bench, texts) == whole
    bench.project().takedown("7")
    assert model(bench, texts) == model(make_bench(), texts[:7] + texts[8:]) != whole


def test_a_purge_reaches_the_answer_about_an_example_and_about_a_collected_rewriting(bench, chat, write_texts):
    texts = write_texts(42, np.linspace(0, 1, 42))
    chat.script = lambda prompt: " ".join(prompt.upper().split()[::-1])
    bench.write("examples.jsonl", texts[2:])
    model = {"model": "writer", "endpoint": {"url": chat.url}, "prompt": "{text}"}
    sources = {
        "web": {"path": "web.jsonl", "preset": "none"},
        "again": {"preset": "none", "rephrase": {"source": "web"} | model},
        "twice": {"preset": "none", "rephrase": {"source": "again"} | model},
    }
    bench.write("web.jsonl", [{"id": str(n), "text": texts[n]} for n in (0, 1)])
    bench.recipe(sources=sources, classifiers={"edu": judge(chat, sample="examples.jsonl")})
    bench.run("labels/edu", "twice/documents")
    bench.write("web.jsonl", [{"id": "1", "text": texts[1]}])
    bench.recipe(sources=sources).run()
    bench.project().gc(True)
    before = set(subjects(store := bench.project().store))
    bench.project().takedown(texts=[texts[0], texts[2]])
    bench.project().purge(True)
    assert sorted(name.split()[0] for name in before - set(subjects(store))) == ["0", "again:0", "example"]
