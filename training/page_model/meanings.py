"""A vector for the meaning of each word, so that the model can weigh words that its few examples hardly use."""

import numpy as np
from numpy.typing import NDArray

MODEL = "Xenova/all-MiniLM-L6-v2"
_BATCH = 256
_known: dict[str, NDArray[np.float32]] = {}


def embed(words: list[str]) -> NDArray[np.float32]:
    """Unit vectors from all-MiniLM-L6-v2, remembered for the next fold."""
    if missing := [word for word in words if word not in _known]:
        _known.update(zip(missing, _embed(missing), strict=True))
    return np.array([_known[word] for word in words])


def _embed(texts: list[str]) -> NDArray[np.float32]:
    """Texts of one length go together, which needs no padding."""
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json")).compile()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model_quantized.onnx"), options)
    tokens = [encoding.ids for encoding in tokenizer.encode_batch(texts, padding=None)]
    lengths, vectors = np.array([len(ids) for ids in tokens]), np.empty((len(texts), 384), np.float32)
    for length in np.unique(lengths):
        rows = np.flatnonzero(lengths == length)
        for batch in np.split(rows, range(_BATCH, len(rows), _BATCH)):
            ids = np.array([tokens[row] for row in batch], np.int64)
            inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
            vectors[batch] = session.run(None, inputs)[0].mean(axis=1)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
