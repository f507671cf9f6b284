import numpy as np
import polars as pl
import pytest

from curation_assets.models.embeddings import embedder
from tests.embedding_model import write_embedding_model


@pytest.fixture
def semantic(bench):
    """Runs a source of these texts, with a model to which word order means nothing."""

    def run(documents, model={}, others={}, **dedup):  # noqa: B006
        known = [*documents, *(text for texts in others.values() for text in texts)]
        sources = {}
        for name, own in {"web": documents, **others}.items():
            bench.write(f"{name}.jsonl", [{"id": f"{name}{n}", "text": text} for n, text in enumerate(own)])
            sources[name] = {"path": f"{name}.jsonl", "preset": "none"}
        sources["web"]["dedup"] = {"near": False, "semantic": True, **dedup}
        embeddings = write_embedding_model(bench.path / "model", known, {"kids": "children"}) | model
        return bench.recipe(sources=sources, embeddings=embeddings).run()

    return run


def test_verdicts_equal_brute_force_and_never_chain(bench, semantic, texts):
    series = [texts.words(120) for _ in range(4)]
    documents = [" ".join(words[start : start + 60]) for words in series for start in range(0, 60, 2)]
    semantic(documents, semantic={"threshold": 0.9})
    vectors = embedder(bench.project().planner().graph, "").embed(pl.Series(documents))
    cosines, survivors = vectors @ vectors.T, []
    query = "SELECT reason, duplicate_of, d.similarity FROM decisions d ORDER BY record"
    for row, (reason, original, similarity) in enumerate(bench.sql(query)):
        if reason:
            assert reason == "semantic_duplicate" and int(original[3:]) in survivors
            assert 0.9 <= similarity == pytest.approx(cosines[row, int(original[3:])], abs=0.003)
        else:
            assert np.all(cosines[row, survivors] < 0.903)
            survivors.append(row)
    assert 20 < len(survivors) < 60
    run = bench.run(set=["sources.web.dedup.semantic.threshold=0.99"])
    assert run.computed == ["web/semantic_duplicates", "web/trimmed"]


def test_long_texts_that_only_open_alike_both_stay(bench, semantic, texts):
    opening, one, other = texts.text(20), texts.text(60), texts.text(60)
    semantic([f"{opening} {one}", f"{opening} {other}", f"{opening} {texts.varied(one, 9)}", "?!"], {"max_tokens": 16})
    assert bench.verdicts() == [None, None, "dedup:semantic_duplicate", None]


def test_against_another_source(bench, semantic):
    semantic(["the kids play", "dogs bark"], others={"wiki": ["the children play"]}, against=["wiki"])
    assert bench.sql("SELECT id, duplicate_of FROM decisions WHERE NOT kept") == [("web0", "wiki0")]
