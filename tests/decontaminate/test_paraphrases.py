import json

import pytest

from curation_assets.engine.asset import Node
from curation_assets.stages.decontaminate import paraphrases
from tests.embedding_model import write_embedding_model
from tests.prose import prose

QUESTION = (
    "Mira's ferry carries 120 passengers across the strait every morning. Half of them return before noon. "
    "How many passengers stay on the isle?"
)
REWORDED = (
    "Each morning, 120 travellers cross the strait on Mira’s ferry. Before midday, half of them return. "
    "How many travellers remain on the isle?"
)
SYNONYMS = {"each": "every", "travellers": "passengers", "cross": "across", "midday": "noon", "remain": "stay"}
OTHER = (
    "Mira's ferry crosses the strait every morning, and its passengers admire dolphins, cliffs, gulls and lighthouses."
)
CAUGHT = "decontaminate:paraphrases_quiz"


@pytest.fixture
def run(bench, tmp_path):
    def run(items, documents, **settings):
        bench.write("quiz.jsonl", [{"question": item} for item in items])
        decontaminate = {"benchmarks": {"quiz": "quiz.jsonl"}, "paraphrases": True} | settings
        model = write_embedding_model(tmp_path / "model", [*items, *documents], SYNONYMS)
        return bench.source(documents, {"decontaminate": decontaminate, "embeddings": model}).run()

    return run


def test_a_rewording_inside_a_paragraph_is_found_and_shown_beside_its_item(bench, run):
    documents = [f"Ünïcode. {prose(1)} {passage} {prose(2)}" for passage in (REWORDED, OTHER, QUESTION)]
    result = run([prose(3, 2), QUESTION], [*documents, REWORDED, "", "?"])
    assert bench.verdicts()[:4] == [CAUGHT, None, "decontaminate:overlaps_quiz", CAUGHT]

    signals = bench.project().sql("FROM signals ORDER BY key").row(0, named=True)
    shown = paraphrases.paraphrase_of(signals, documents[0], result.results[Node("benchmark_index/quiz")].artifact)
    assert (shown["item"], shown["question"], shown["passage"]) == ("quiz.jsonl item 2", QUESTION, REWORDED)
    lists = result.results[Node("benchmark_items")].artifact
    assert lists.stats["benchmarks"]["quiz"] == {
        "items": 2,
        "clean": 1,
        "contaminated": 1,
        "skipped": 0,
        "documents": 3,
    }
    assert json.loads((lists.folder / "quiz.contaminated.jsonl").read_text())["contamination"]["similarity"] == 1


def test_a_new_threshold_or_benchmark_embeds_no_passage_again(bench, run, monkeypatch):
    run([QUESTION], [REWORDED, prose(1)])
    scanned, matches = [], paraphrases._matches
    monkeypatch.setattr(paraphrases, "_matches", lambda *arguments: scanned.append(1) or matches(*arguments))
    strict = run([QUESTION], [REWORDED, prose(1)], paraphrases={"min_similarity": 0.999})
    assert "web/paraphrases" in strict.reused and bench.verdicts() == [None, None]
    assert strict.results[Node("benchmark_items")].artifact.stats["benchmarks"]["quiz"]["clean"] == 1
    bench.write("other.jsonl", [{"question": prose(5, 2)}])
    run([QUESTION], [REWORDED, prose(1)], benchmarks={"quiz": "quiz.jsonl", "other": "other.jsonl"})
    assert len(scanned) == 1 and bench.verdicts() == [CAUGHT, None]


def test_an_instruction_that_items_share_is_no_rewording_of_them(bench, run):
    instruction = f"{QUESTION} Explain your reasoning carefully, and give the answer as a whole number."
    run(
        [f"{instruction} Shape {word}." for word in ("one", "two", "three", "four", "five", "six")],
        [REWORDED, prose(1)],
    )
    assert bench.verdicts() == [None, None]
