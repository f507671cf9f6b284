import csv
import io

import numpy as np
import polars as pl
import pytest

from curation_assets.experiments import evaluation_sets
from curation_assets.experiments.trials import encode, score
from curation_assets.models.tokenizer import BYTES, Tokenizer
from curation_assets.resources.errors import CurateError
from tests.prose import prose

QUESTIONS = [(prose(seed, 1)[:-1] + "?", ["2", "one, or none", "1"], seed % 3) for seed in range(3)]


def as_csv(rows, **options):
    csv.writer(text := io.StringIO(), **options).writerows(rows)
    return text.getvalue()


def read(study, name, content, **keys):
    study.bench.write(name, content)
    study.recipe(evaluate={"set": {"path": name} | keys}).trained_on()
    return study.trainer.sets["set"].table("texts")


LETTERED = [[question, *choices, "ABC"[answer]] for question, choices, answer in QUESTIONS]
LAYOUTS = {
    "gold.jsonl": [{"query": q, "choices": c, "gold": a} for q, c, a in QUESTIONS],
    "from_one.jsonl": [{"question": q, "options": c, "answer": a + 1} for q, c, a in QUESTIONS],
    "text.jsonl": [{"question": q, "options": c, "answer": c[a]} for q, c, a in QUESTIONS],
    "hellaswag.jsonl": [{"ctx": q, "endings": c, "label": str(a)} for q, c, a in QUESTIONS],
    "arc.jsonl": [
        {"question": q, "choices": {"text": c, "label": list(labels)}, "answerKey": labels[a]}
        for (q, c, a), labels in zip(QUESTIONS, ["ABC", "123", "ABC"], strict=True)
    ],
    "mmlu.csv": as_csv(LETTERED),
    "excel.csv": "\ufeff" + as_csv([["Question", "A", "B", "C", "Answer"], *LETTERED], delimiter=";"),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_every_layout_gives_the_same_questions(study, name):
    expected = [(n, q, choice, i == a) for n, (q, c, a) in enumerate(QUESTIONS) for i, choice in enumerate(c)]
    assert read(study, name, LAYOUTS[name]).rows() == expected


def test_without_an_answer_the_first_named_choice_is_right(study):
    texts = read(
        study,
        "q.csv",
        as_csv([["Q", "Bad", "Good"], [prose(0, 2), "no", "yes"], [prose(1, 2), "no", "yes"]]),
        question="Q",
        choices=["Good", "Bad"],
    )
    assert texts["text", "correct"].rows() == [("yes", True), ("no", False)] * 2


def test_texts_come_from_any_field_and_short_ones_are_not_scored(study):
    records = [{"problem": prose(1), "solution": prose(2)}, {"problem": "Why?", "solution": "No."}]
    records.append({"problem": prose(3), "solution": prose(4)})
    assert read(study, "a.jsonl", records, text="solution")["text"].to_list() == [prose(2), prose(4)]
    assert study.trainer.sets["set"].stats["skipped"] == 1
    assert read(study, "a.jsonl", records, text=["problem", "solution"])["text"][0] == f"{prose(1)}\n{prose(2)}"


def test_a_lone_text_is_scored_in_passages(study):
    texts = read(study, "a[1].txt", prose(0, 500))["text"]
    assert len(texts) > 10 and " ".join(texts).split() == prose(0, 500).split()


@pytest.mark.parametrize(
    ("content", "keys", "message"),
    [
        ("", {}, "is empty"),
        (["too short"], {}, "has 8 words"),
        ([{"body": prose(1)}], {}, "Name the fields to score.* it has body"),
        ([prose(1, 3)], {}, "one item to score"),
        ('{"text": "cut', {}, "it is truncated"),
        ([*LAYOUTS["gold.jsonl"], {"query": "Why?", "choices": ["a", "b"], "gold": -1}], {}, "item 4 .* none of its"),
        ([*LAYOUTS["gold.jsonl"], {"query": "Why?", "choices": ["a"], "gold": 0}], {}, "item 4 .* two or more"),
        (LAYOUTS["gold.jsonl"], {"answer": "gould"}, "did you mean 'gold'"),
        ([{"query": "Why?", "choices": ["a", "b"]}], {"choices": "choices"}, "that holds the answer"),
    ],
)
def test_a_faulty_set_is_refused_before_the_corpus_is_read(study, content, keys, message):
    with pytest.raises(CurateError, match=message):
        read(study, "set.jsonl", content, **keys)
    assert study.bench.project().plan(["documents"])[-1].status == "will run"


def test_a_set_over_the_limit_is_refused(study, monkeypatch):
    monkeypatch.setattr(evaluation_sets, "MAX_BYTES", 1000)
    with pytest.raises(CurateError, match=r"experiments.evaluate.set: an evaluation set may have"):
        read(study, "set.jsonl", [prose(1, 40)])


class Costs:
    """A proxy for which `z` costs 1 bit, and every other byte 3."""

    tokenizer = Tokenizer(BYTES)

    def bits(self, symbols, offsets):
        return np.where(symbols == self.tokenizer.encode(pl.Series(["z"]))[0][0], 1, 3)

    def score(self, rows):
        return score(self, *encode(pl.DataFrame(rows, evaluation_sets.TEXTS, orient="row"), self.tokenizer))


def test_bits_are_those_of_the_text_s_bytes_alone():
    scored = Costs().score([(0, "", "zzé", True), (1, "a question", "z", True), (1, "a question", "wrong", False)])
    assert (scored["bits"], scored["bytes"]) == ([8, 4], [4, 2])


def test_a_long_choice_is_not_at_a_disadvantage_and_ties_share_the_credit():
    rows = [(0, "q", "a", False), (0, "q", "zzzzzzzz", True), (1, "q", "z", False), (1, "q", "a", True)]
    assert Costs().score([*rows, (2, "q", "a", True), (2, "q", "bb", False)])["correct"] == [1, 0, 0.5]
