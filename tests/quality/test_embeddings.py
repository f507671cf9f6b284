import numpy as np
import polars as pl
import pytest

from curation_assets.engine.graph import Graph
from curation_assets.models import embeddings
from curation_assets.models.embeddings import embedder, vectors
from curation_assets.resources.errors import CurateError, RecipeError
from tests.embedding_model import write_embedding_model

TEXTS = ["The kids bought apples.", "The children bought apples!", "Rain is due on Friday.", ""]


def model_of(bench, **settings):
    project = bench.source(["text"], {"embeddings": settings}).project()
    return embedder(Graph(project.recipe_file, project.store), "dedup.semantic")


@pytest.fixture
def toy(tmp_path):
    return write_embedding_model(tmp_path / "model", TEXTS, {"kids": "children"})


def test_a_text_has_one_vector_in_any_company_and_it_survives_storing(bench, toy):
    model = model_of(bench, **toy)
    together = model.embed(pl.Series(TEXTS))
    assert together.tolist() == [model.embed(pl.Series([text]))[0].tolist() for text in TEXTS]
    assert (together @ together[0])[:3] == pytest.approx([1, 1, 0], abs=0.2)
    assert model.embed(pl.Series([], dtype=str)).shape == (0, 128)
    stored = embeddings.embeddings(pl.DataFrame({"text": TEXTS}), model)["embedding"]
    assert vectors(stored) == pytest.approx(together, abs=1e-3)


def test_only_the_start_of_a_text_is_embedded(bench, toy):
    long = pl.Series(["rain " * 6 + ending for ending in ("apples", "friday")])
    assert np.ptp(model_of(bench, **toy, max_tokens=8).embed(long), axis=0).max() == 0
    assert np.ptp(model_of(bench, **toy, max_tokens=9).embed(long), axis=0).max() > 0


def test_a_missing_extra_and_a_wrong_file_are_named(bench, toy, monkeypatch):
    with pytest.raises(CurateError, match="cannot load the ONNX model"):
        model_of(bench, **toy | {"file": "tokenizer.json"}).embed(pl.Series(TEXTS))
    monkeypatch.setattr(embeddings.transformer, "is_installed", lambda: False)
    with pytest.raises(RecipeError, match=r'pip install "\.\[transformers\]"'):
        model_of(bench, **toy, device="cuda")
    monkeypatch.setattr(embeddings, "find_spec", lambda name: None)
    with pytest.raises(RecipeError, match=r'pip install "\.\[embeddings\]"'):
        model_of(bench, **toy)


@pytest.mark.slow
def test_the_default_model_from_the_hub_knows_a_rewording(bench):
    pytest.importorskip("onnxruntime")
    try:
        model = model_of(bench)
    except CurateError as error:
        pytest.skip(str(error))
    found = model.embed(pl.Series(TEXTS))
    assert found[0] @ found[1] > 0.9 and found[0] @ found[2] < 0.2
