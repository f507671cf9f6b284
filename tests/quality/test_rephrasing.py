import json

import numpy as np
import pytest

from curation_assets.resources.errors import CurateError
from curation_assets.stages.read.rephrasing import passages


@pytest.fixture
def rephrased(bench, chat):
    def rephrased(documents, rephrase=None, web=None, **keys):
        bench.write("crawl/2024/web.jsonl", documents)
        asking = {"source": "web", "model": "writer", "endpoint": {"url": chat.url}, "prompt": "{text}"}
        web = {"path": "crawl/{snapshot}/*", "preset": "none"} | (web or {})
        return bench.recipe(
            sources={"anew": {"rephrase": asking | (rephrase or {}), "preset": "none"} | keys, "web": web}
        )

    return rephrased


def anew(bench, columns="text", view="corpus"):
    return bench.sql(f"SELECT {columns} FROM {view} WHERE source = 'anew' ORDER BY snapshot, key")


def test_chosen_final_documents_are_rewritten_and_keep_their_origin(rephrased, chat):
    documents = [
        {"id": "a", "text": "write to ann@corp.org", "url": "http://s.test/a", "grade": 1},
        {"id": "b", "text": "too good to touch", "grade": 5},
        {"id": "c", "text": "dropped", "grade": 0},
    ]
    bench = rephrased(documents, {"where": "grade < 3"}, {"drop_if": {"bad": "grade = 0"}, "pii": True})
    bench.run()
    assert len(chat.prompts) == 1 and "ann@" not in chat.prompts[0]
    origin = "id, text, parent_source, parent_id, parent_url, model, prompt"
    assert anew(bench, origin) == [
        ("anew:a", chat.prompts[0].upper(), "web", "a", "http://s.test/a", "writer", "{text}")
    ]
    assert [source.synthetic for source in bench.project().recipe_file.recipe.sources.values()] == [True, False]


@pytest.mark.parametrize(("mask", "sent"), [({}, "write to <EMAIL>"), ({"mask": False}, "write to ann@corp.org")])
def test_text_is_masked_for_the_server_even_if_its_source_is_not(rephrased, chat, mask, sent):
    rephrased(["write to ann@corp.org"], mask).run()
    assert chat.prompts == [sent]


def test_only_added_documents_are_asked_about(rephrased, chat):
    documents = [f"text {n}" for n in range(60)]
    rephrased(documents, {"share": 0.5}).run()
    assert 15 < len(chat.prompts) < 45
    bench = rephrased(documents)
    bench.run()
    bench.write("crawl/2025/web.jsonl", ["later"])
    assert not bench.run().results["anew/documents", "2024"].computed
    assert sorted(chat.prompts) == sorted([*documents, "later"])
    assert anew(bench) == [(text.upper(),) for text in [*documents, "later"]]


def test_a_document_is_rewritten_whole_or_gets_a_verdict(rephrased, chat):
    replies = {
        "chatty": "Sure! Here is the rewritten passage:\n\nTidy.",
        "list": "Here are three birds:\nowl, tit, jay",
        "long": chat.completion("Half a", "length"),
        "huge": (400, {}),
        "mute": " ",
    }
    chat.script = lambda prompt: replies.get(prompt.split()[0], prompt[:5])
    bench = rephrased(
        [*replies, "first " * 15 + "\n" + "other " * 15, "first " * 15 + "\n" + "long " * 15], {"max_characters": 100}
    )
    assert not bench.run().results["anew/documents", "2024"].artifact.manifest.checks["rewritten"].passed
    assert anew(bench) == [("Tidy.",), (replies["list"],), ("first\n\nother",)]
    reasons = [reason.removeprefix("rephrasing_") for (reason,) in anew(bench, "reason", "decisions") if reason]
    assert reasons == ["cut_short", "rejected", "empty", "cut_short"]


def test_rewritings_are_deduplicated_and_decontaminated(rephrased, chat, write_texts):
    copied, repeated, leaked = write_texts(3, 0.5)
    chat.script = {copied: copied, "one": repeated, "two": repeated, "three": leaked}.get
    bench = rephrased([copied, "one", "two", "three"], dedup={"against": ["web"]})
    bench.write("test.jsonl", json.dumps({"question": leaked}))
    bench.run(set=["decontaminate.benchmarks.quiz=test.jsonl"])
    decisions = bench.project("decontaminate.benchmarks.quiz=test.jsonl").sql(
        "FROM decisions WHERE source = 'anew' ORDER BY key"
    )
    assert decisions["stage"].to_list() == ["dedup", None, "dedup", "decontaminate"]


def test_a_server_that_rejects_everything_stops_the_run_early(rephrased, chat):
    chat.script = lambda prompt: (400, {"error": {"message": "temperature is not supported"}})
    with pytest.raises(CurateError, match=r"rejected every request.*temperature"):
        rephrased([f"text {n}" for n in range(100)]).run()
    assert len(chat.prompts) < 40


def test_choosing_nothing_gives_an_empty_source(rephrased, chat):
    bench = rephrased(["text"], {"where": "false"})
    bench.run()
    assert anew(bench) == chat.prompts == []


def test_passages_lose_nothing_and_end_at_the_best_break():
    random = np.random.default_rng(0)
    for alphabet in (["word", " ", ". ", "\n"], ["字", "。"], ["x"]):
        for length in (0, 1, 99, 100, 101, 5000):
            text = "".join(random.choice(alphabet, length))
            pieces = passages(text, 100)
            assert "".join("".join(pieces).split()) == "".join(text.split())
            assert all(0 < len(piece) <= 100 for piece in pieces)
    assert passages("One two. Three four five six.", 20) == ["One two.", "Three four five six."]
