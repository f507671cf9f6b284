import numpy as np
import polars as pl
import pytest

from curation_assets.resources.errors import CurateError

KEY = "sk-test-0123456789abcdef"


def grade(prompt):
    shopping = sum(prompt.count(word) for word in ("cart", "sale", "coupon", "price", "order", "brand", "gift"))
    return f"It sells {shopping} things.\nScore: {max(0, 5 - shopping // 3)}"


@pytest.fixture
def judged(bench, chat, write_texts, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    chat.script = grade
    documents = write_texts(120, np.linspace(0, 1, 120))

    def judged(examples=60, **endpoint):
        model = {"kind": "llm", "model": "judge", "endpoint": {"url": chat.url, **endpoint}, "sample": "web"}
        classifiers = {"edu": model | {"examples": examples}}
        return bench.source(documents, {"classifiers": classifiers}, quality={"classifier": "edu", "min_score": 3})

    return judged


def built(run, asset):
    return run.results[asset, None].artifact


def test_grades_are_distilled_and_none_is_asked_for_twice(judged, chat):
    bench = judged()
    assert built(bench.run(), "classifiers/edu").stats["held_out_spearman"] > 0.8
    assert not any(bench.verdicts()[-20:]) and all(bench.verdicts()[:20])
    assert judged(concurrency=2).run().computed == []
    assert built(judged(80).run(), "labels/edu").stats["asked"] == len(chat.prompts) == 80
    assert not [path for path in bench.path.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]


def test_nothing_unmasked_is_sent_even_where_the_cut_parts_it(bench, chat, write_texts):
    texts = [f"{text[:80]:80} ann{n}@mailhost.org {text}" for n, text in enumerate(write_texts(40, 0.5))]
    bench.write("more.jsonl", texts[20:])
    model = {"kind": "llm", "model": "judge", "endpoint": {"url": chat.url}, "max_characters": 95, "prompt": "{text}"}
    bench.source(texts[:20], {"classifiers": {"edu": model | {"sample": ["web", "more.jsonl"]}}}).run("labels/edu")
    assert len(chat.prompts) == 40 and all("<EMAIL>" in prompt and "@" not in prompt for prompt in chat.prompts)


def test_a_language_model_s_classes_are_distilled(bench, chat, write_texts):
    chat.script = lambda prompt: "Class: " + ("Science" if int(grade(prompt)[-1]) > 3 else "Shop")
    model = {"kind": "llm", "model": "judge", "endpoint": {"url": chat.url}, "sample": "web", "examples": 50}
    classes = {"classes": {"science": "cells and stars", "shop": "things for sale"}}
    texts = write_texts(80, np.arange(80) % 2)
    bench.source(texts, {"classifiers": {"subject": model | classes}}, classify="subject").run()
    assert bench.sql("SELECT subject_class FROM signals ORDER BY key") == [("shop",), ("science",)] * 40
    assert "science: cells and stars" in chat.prompts[0]


def test_an_interrupted_job_resumes(judged, chat):
    chat.script = lambda prompt: grade(prompt) if len(chat.prompts) <= 25 else (503, {})
    with pytest.raises(CurateError, match="run again"):
        judged(retries=0).run()
    chat.script, chat.prompts = grade, []
    judged().run()
    assert len(chat.prompts) == 60 - 25


def test_answers_without_a_grade_are_recorded_and_not_learnt_from(judged, chat):
    faults = ["I would say 4.", "Score: 9", chat.completion("Score: 1", "length"), (400, {"error": "too long"})] * 2
    chat.script = lambda prompt: faults.pop() if faults else grade(prompt)
    run = judged(100).run()
    labels = built(run, "labels/edu")
    assert labels.stats["problems"] == {"unparsable": 4, "cut_short": 2, "rejected": 2}
    recorded = pl.read_parquet(labels.folder / "labels.parquet", glob=False).filter(problem="unparsable")
    assert set(recorded.select("answer", "grade").rows()) == {("I would say 4.", None), ("Score: 9", None)}
    assert recorded["id"].count() == 4 and recorded["text"].count() == 0
    assert built(run, "classifiers/edu").stats["examples"] == 92


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ("Score: 3", "learnt nothing"),
        ("Lovely.", "only 0 answers held one"),
        ((400, {"error": {"message": "max_tokens is not supported"}}), "rejected every request.*max_tokens"),
    ],
)
def test_a_useless_judge_stops_the_run(judged, chat, reply, message):
    chat.script = lambda prompt: reply
    with pytest.raises(CurateError, match=message):
        judged(40).run()
