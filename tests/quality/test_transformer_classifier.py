import numpy as np
import polars as pl
import pytest

from curation_assets.models.embeddings import embedder
from curation_assets.models.transformer import TOKENS_PER_BATCH, embed, load, predict
from curation_assets.resources.errors import CurateError
from tests.embedding_model import write_embedding_model

pytestmark = pytest.mark.slow
transformers = pytest.importorskip("transformers")
torch = pytest.importorskip("torch")
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def pipeline_of(folder, **options):
    return transformers.pipeline(
        "text-classification", str(folder), device="cpu", model_kwargs={"use_kernels": False}, **options
    )


def scores(*arguments):
    return predict(*arguments)[0]


@pytest.fixture
def texts(write_texts):
    return [write_texts(1, 0.5, seed, words)[0] for seed in (0, 1) for words in (3, 13, 14, 40, 61, 200)] + [""]


@pytest.fixture
def tiny_bert(tmp_path, texts):
    def save(architecture="BertForSequenceClassification", **head):
        words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *sorted({*" ".join(texts).replace(".", " .").split()})]
        transformers.BertTokenizer(vocab={word: index for index, word in enumerate(words)}).save_pretrained(tmp_path)
        size = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
        torch.manual_seed(0)
        config = transformers.BertConfig(vocab_size=len(words), initializer_range=0.3, **size, **head)
        getattr(transformers, architecture)(config).save_pretrained(tmp_path)
        return tmp_path

    return save


@pytest.mark.parametrize(
    ("head", "function"),
    [
        ({"num_labels": 1}, "none"),
        ({"num_labels": 3}, "softmax"),
        ({"num_labels": 3, "problem_type": "multi_label_classification"}, "sigmoid"),
    ],
)
def test_scores_are_the_pipeline_s_whatever_the_batch(tiny_bert, texts, head, function, monkeypatch):
    folder = tiny_bert(**head)
    pipeline = pipeline_of(folder, top_k=None, function_to_apply=function)
    results = pipeline(texts, truncation=True, max_length=64)
    expected = [row["score"] for rows in results for row in rows if row["label"] == "LABEL_0"]

    together = scores(folder, pl.Series(texts), {"LABEL_0": 1}, 64, 1, "mean")
    assert together == pytest.approx(expected, abs=1e-4)
    assert together.tolist() == [scores(folder, pl.Series([text]), {"LABEL_0": 1}, 64, 1, "mean")[0] for text in texts]
    monkeypatch.setitem(TOKENS_PER_BATCH, "cpu", 200)
    assert scores(folder, pl.Series(texts), {"LABEL_0": 1}, 64, 1, "mean") == pytest.approx(expected, abs=1e-4)


def test_windows_read_further_into_a_document(tiny_bert, texts):
    folder, words = tiny_bert(num_labels=1), texts[5].split()
    pieces = pl.Series([" ".join(words[start : start + 30]) for start in (0, 30, 60)])
    each = scores(folder, pieces, {"LABEL_0": 1}, 32, 1, "mean")
    for pool in ("mean", "max"):
        pooled = scores(folder, pl.Series([texts[5], pieces[1]]), {"LABEL_0": 1}, 32, 3, pool)
        assert pooled == pytest.approx([getattr(np, pool)(each), each[1]])


def test_a_model_without_a_trained_head_is_refused(tiny_bert):
    with pytest.raises(CurateError, match="not a trained classifier"):
        load(tiny_bert("BertModel"))


def test_a_model_without_its_tokenizer_is_refused(tiny_bert):
    folder = tiny_bert()
    for file in folder.glob("tokenizer*"):
        file.unlink()
    with pytest.raises(CurateError, match="tokenizer"):
        load(folder)


def test_pickled_weights_are_not_read(tiny_bert):
    folder = tiny_bert()
    torch.save(
        transformers.AutoModel.from_pretrained(folder, use_kernels=False).state_dict(), folder / "pytorch_model.bin"
    )
    (folder / "model.safetensors").unlink()
    with pytest.raises(CurateError, match="safetensors"):
        load(folder)


def test_toxic_bert_from_the_hub(bench):
    bench.source(["Thank you for the lovely garden tips.", "You are a stupid, worthless idiot."], toxicity=True)
    try:
        bench.project().plan()
    except CurateError as error:
        if "cannot be fetched" not in str(error):
            raise
        pytest.skip(str(error))
    bench.run()
    assert bench.verdicts() == [None, "toxicity:toxic"]


def test_a_transformer_names_classes_and_its_device_is_in_the_address(make_bench, tiny_bert, texts):
    bench, folder = make_bench(), tiny_bert(id2label={0: "law", 1: "sport", 2: "food"})
    classifiers = {"subject": {"kind": "transformer", "model": str(folder), "device": "cpu", "max_tokens": 64}}
    bench.source(texts[:-1], {"classifiers": classifiers}, classify="subject").run()
    expected = pipeline_of(folder)(texts[:-1], truncation=True, max_length=64)
    assert bench.sql("SELECT subject_class, subject_class_score FROM signals ORDER BY key") == [
        (row["label"], pytest.approx(row["score"], abs=1e-4)) for row in expected
    ]
    if not torch.cuda.is_available():
        with pytest.raises(CurateError, match="has no GPU"):
            bench.run(set=["classifiers.subject.device=cuda"])


def test_a_regression_head_ranks_documents(make_bench, tiny_bert, texts):
    """FineWeb-Edu's classifier has one."""
    bench, folder = make_bench(), tiny_bert(num_labels=1)
    classifiers = {"edu": {"kind": "transformer", "model": str(folder), "max_tokens": 64}}
    bench.source(texts[:-1], {"classifiers": classifiers}, quality={"classifier": "edu", "keep_top": 0.5}).run()
    expected = pipeline_of(folder, function_to_apply="none")(texts[:-1], truncation=True, max_length=64)
    found = [score for (score,) in bench.sql("SELECT edu_score FROM signals ORDER BY key")]
    assert found == pytest.approx([row["score"] for row in expected], abs=0.03)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
def test_an_encoder_s_vectors_are_pooled_without_padding_and_alike_in_any_company(tiny_bert, texts, device):
    folder = tiny_bert("BertModel")
    sequences = transformers.AutoTokenizer.from_pretrained(folder)(texts, truncation=True, max_length=64)["input_ids"]
    model = transformers.AutoModel.from_pretrained(folder, use_kernels=False)
    tokens = [model(torch.tensor([ids])).last_hidden_state[0].detach().numpy() for ids in sequences]
    for pooling, expected in {"mean": [own.mean(0) for own in tokens], "first": [own[0] for own in tokens]}.items():
        together = embed(folder, sequences, 64, pooling, device)
        assert together == pytest.approx(np.array(expected), abs=1e-4 if device == "cpu" else 0.03)
        assert together.tolist() == [embed(folder, [ids], 64, pooling, device)[0].tolist() for ids in sequences]
    with pytest.raises(CurateError, match="at most 512 tokens"):
        embed(folder, sequences, 513, "mean", device)


def test_embeddings_go_to_a_gpu_if_there_is_one_and_the_model_has_safetensors(bench, tiny_bert, texts, monkeypatch):
    def chosen(**settings):
        return embedder(bench.source(["a"], {"embeddings": settings}).project().planner().graph, "").device

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda card: "A100")
    onnx_only = write_embedding_model(bench.path / "onnx_only", texts)
    assert chosen(model=str(tiny_bert("BertModel"))) == "A100"
    assert chosen(**onnx_only) == "cpu"
    with pytest.raises(CurateError, match="needs safetensors"):
        chosen(**onnx_only, device="cuda")


@needs_gpu
def test_a_gpu_scores_nearly_as_a_cpu_does_and_exactly_alike_in_any_company(tiny_bert, texts):
    folder, reading = tiny_bert(num_labels=3), ({"LABEL_0": 1}, 64, 2, "max")
    together = scores(folder, pl.Series(texts * 100), *reading, "cuda")
    assert together[: len(texts)] == pytest.approx(scores(folder, pl.Series(texts), *reading, "cpu"), abs=0.01)
    assert together.tolist() == [scores(folder, pl.Series([text]), *reading, "cuda")[0] for text in texts] * 100
    with pytest.raises(CurateError, match="has no Another Card"):
        load(folder, "Another Card")


@needs_gpu
def test_what_overflows_in_16_bits_is_scored_in_32(tiny_bert, texts):
    folder = tiny_bert(num_labels=1)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder, use_kernels=False)
    model.bert.encoder.layer[0].intermediate.dense.weight.data *= 1e5
    model.save_pretrained(folder)
    cpu, gpu = (scores(folder, pl.Series(texts), {"LABEL_0": 1}, 64, 1, "mean", device) for device in ("cpu", "cuda"))
    assert gpu == pytest.approx(cpu, abs=1e-3)


@needs_gpu
def test_a_full_gpu_is_explained_and_leaves_the_worker_usable(tiny_bert, texts, monkeypatch):
    arguments = tiny_bert(num_labels=1), pl.Series(texts), {"LABEL_0": 1}, 64, 1, "mean", "cuda"
    before = scores(*arguments)
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(1e-3)
    try:
        with monkeypatch.context() as patch, pytest.raises(CurateError, match="fewer --workers"):
            patch.setitem(TOKENS_PER_BATCH, "cuda", 2**21)
            scores(*arguments)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert (scores(*arguments) == before).all()
