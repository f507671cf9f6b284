import json

import numpy as np
import polars as pl
import pytest

from curation_assets.models.bpe import WORDS, train_bpe
from curation_assets.models.tokenizer import BYTES, Tokenizer, special_tokens, token_columns
from curation_assets.resources.errors import CurateError, RecipeError
from tests.prose import prose

TEXTS = ["plain", "", " a <|endoftext|> b<|endoftext|>", "é日本語 🎈\x00\r\n\t ", "x" * 5000]

ODD_PART = BYTES.read_bytes().replace(b"ByteLevel", b"Odd")


def added(id, content, special=True, **flags):
    off = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    return off | {"id": id, "content": content, "special": special} | flags


@pytest.fixture
def tokenizer(tmp_path):
    def make(end_of_text=None, **changes):
        path = tmp_path / "tokenizer.json"
        path.write_text(json.dumps(json.loads(BYTES.read_text()) | changes))
        return Tokenizer(path, end_of_text)

    return make


def encoded(tokenizer, texts):
    columns = token_columns(*tokenizer.encode(pl.Series(texts, dtype=pl.String)))
    documents = [np.frombuffer(ids, tokenizer.dtype) for ids in columns["token_ids"]]
    assert columns["tokens"].to_list() == [len(ids) for ids in documents]
    assert all(np.flatnonzero(ids == tokenizer.end_id).tolist() == [len(ids) - 1] for ids in documents)
    return [ids[:-1] for ids in documents]


def assert_round_trip(tokenizer, texts):
    assert [tokenizer.decode(ids) for ids in encoded(tokenizer, texts)] == texts


@pytest.mark.parametrize("texts", [TEXTS * 60, []])
def test_texts_come_back(texts):
    assert_round_trip(Tokenizer(BYTES), texts)


def test_saved_truncation_and_padding_are_ignored(tokenizer):
    truncation = {"direction": "Right", "max_length": 8, "strategy": "LongestFirst", "stride": 0}
    padding = {"strategy": {"Fixed": 64}, "direction": "Right", "pad_id": 0, "pad_type_id": 0, "pad_token": "Ā"}
    assert_round_trip(tokenizer(truncation=truncation, padding=padding), TEXTS)


def test_an_end_of_text_token_that_is_not_marked_special_stays_text(tokenizer):
    tokens = [added(256, "<stop>", special=False, lstrip=True)]
    assert_round_trip(tokenizer("<stop>", added_tokens=tokens), ["a <stop> b"])


def test_special_pieces_of_a_unigram_model_stay_text(tokenizer):
    vocabulary = [["<unk>", 0.0], ["</s>", 0.0], ["<s>", 0.0], *([c, -3.0] for c in "</s>ab ")]
    unigram = tokenizer(
        model={"type": "Unigram", "unk_id": 0, "vocab": vocabulary},
        added_tokens=[added(0, "<unk>"), added(1, "</s>"), added(2, "<s>")],
        pre_tokenizer=None,
        decoder={"type": "Fuse"},
    )
    assert_round_trip(unigram, ["a", "a</s> <s>b</s>"])
    assert encoded(unigram, ["<s>"])[0].tolist() == [3, 5, 6]
    assert encoded(unigram, ["z"])[0].tolist() == [0]


def test_an_end_of_text_token_with_no_other_spelling_is_an_error(tokenizer):
    with pytest.raises(CurateError, match="only write as a special token"):
        encoded(tokenizer("$"), ["costs $5"])


@pytest.mark.parametrize(("last", "width"), [(65_535, 2), (65_536, 4)])
def test_the_width_follows_the_largest_id(tokenizer, last, width):
    model = json.loads(BYTES.read_text())["model"]
    model["vocab"] |= {f"unused{id}": id for id in range(256, last - 1)}
    wide = tokenizer(model=model, added_tokens=[added(last - 1, "<|endoftext|>"), added(last, "rare", special=False)])
    assert wide.dtype.itemsize == width
    assert encoded(wide, ["arare"])[0].tolist() == [97, last]


def test_the_end_of_text_token_is_found_or_named(tokenizer):
    assert tokenizer(added_tokens=[added(256, "</s>", special=False), added(257, "<eos>")]).end_id == 257
    assert tokenizer("<fin>", added_tokens=[added(256, "<fin>")]).end_id == 256
    for name in (None, "<finn>"):
        with pytest.raises(RecipeError, match=r"end_of_text.*'<fin>'"):
            tokenizer(name, added_tokens=[added(256, "<fin>")])


@pytest.mark.parametrize("content", [b"", b"[]", b"\x80\x04", pytest.param(ODD_PART, id="odd part")])
def test_other_files_are_refused(tmp_path, content):
    (tmp_path / "t.json").write_bytes(content)
    with pytest.raises(RecipeError, match=r"t\.json is not a tokenizer\.json"):
        special_tokens(tmp_path / "t.json")


@pytest.mark.parametrize("token", ["<|fim_prefix|>", "<tool_call>", "</think>", "[INST]", "<｜User｜>"])
def test_control_tokens_stay_text_even_if_they_are_not_marked_special(tokenizer, token):
    marked = tokenizer(added_tokens=[added(256, "<|endoftext|>"), added(257, token, special=False)])
    assert bytes(encoded(marked, [f"a{token}b"])[0].tolist()).decode() == f"a{token}b"


@pytest.mark.parametrize("token", ["    ", "<table>", "|||EMAIL_ADDRESS|||"])
def test_added_words_are_still_single_tokens(tokenizer, token):
    extended = tokenizer(added_tokens=[added(256, "<|endoftext|>"), added(257, token, special=False)])
    assert encoded(extended, [f"a{token}b"])[0].tolist() == [97, 257, 98]


@pytest.mark.parametrize("prefix", [None, {"type": "Prepend", "prepend": "^"}])
def test_a_long_text_is_encoded_in_pieces_to_the_same_ids(tokenizer, monkeypatch, prefix):
    texts = [prose(1, 100), "short", prose(2, 100).replace(" ", "  \n"), "x" * 9000]
    trained = tokenizer(**train_bpe(texts, 600, ["<|endoftext|>"]) | {"normalizer": prefix})
    whole = [ids.tolist() for ids in encoded(trained, texts)]
    monkeypatch.setattr("curation_assets.models.tokenizer._BATCH_BYTES", 1000)
    assert [ids.tolist() for ids in encoded(trained, texts)] == whole
    assert (trained._seam(texts[0], 1000) is None) == bool(prefix)


def test_a_trained_tokenizer_splits_text_as_its_trainer_does(tokenizer):
    import rustbpe

    texts, trainer = [prose(seed) + " हिन्दी 12345 aaaa\n\n" for seed in range(30)], rustbpe.Tokenizer()
    trainer.train_from_iterator(iter(texts), 499, pattern=WORDS)
    trained, unseen = tokenizer(**train_bpe(texts, 500, ["<|endoftext|>"])), [prose(99), "हिन्दी aaaaaaa"]
    assert (trained.vocabulary_size, trained.end_id) == (500, 499)
    assert [ids.tolist() for ids in encoded(trained, unseen)] == trainer.batch_encode(unseen)
    assert_round_trip(trained, TEXTS)
