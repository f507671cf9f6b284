"""A real ONNX model, small enough for any test: a text's embedding is the mean of a random vector for each word."""

import json
import re

import numpy as np
import pytest


def write_embedding_model(folder, texts, synonyms=None):
    """A model of the words in `texts`, with synonyms sharing a vector. Returns the recipe's block `embeddings`."""
    pytest.importorskip("onnxruntime")
    onnx = pytest.importorskip("onnx")

    synonyms = synonyms or {}
    found = {word for text in [*texts, *synonyms, *synonyms.values()] for word in re.findall(r"\w+", text.lower())}
    vocabulary = {word: number for number, word in enumerate(["[UNK]", "[CLS]", "[SEP]", *sorted(found)])}
    table = np.random.default_rng(0).normal(size=(len(vocabulary), 128)).astype(np.float32)
    table[:3] *= 0.01
    for word, meaning in synonyms.items():
        table[vocabulary[word]] = table[vocabulary[meaning]]

    graph = onnx.helper.make_graph(
        [onnx.helper.make_node("Gather", ["table", "input_ids"], ["tokens"])],
        "words",
        [onnx.helper.make_tensor_value_info("input_ids", onnx.TensorProto.INT64, ["texts", "length"])],
        [onnx.helper.make_tensor_value_info("tokens", onnx.TensorProto.FLOAT, ["texts", "length", 128])],
        [onnx.numpy_helper.from_array(table, "table")],
    )
    folder.mkdir(parents=True, exist_ok=True)
    model = onnx.helper.make_model(graph, ir_version=8, opset_imports=[onnx.helper.make_opsetid("", 13)])
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    pieces = {"unk_token": "[UNK]", "continuing_subword_prefix": "##", "max_input_chars_per_word": 100}
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "normalizer": {"type": "Lowercase"},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "sep": ["[SEP]", 2], "cls": ["[CLS]", 1]},
        "model": {"type": "WordPiece", "vocab": vocabulary, **pieces},
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return {"model": str(folder), "file": "model.onnx"}
