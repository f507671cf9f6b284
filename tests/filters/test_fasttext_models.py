import random

import fasttext
import polars as pl
import pytest

from curation_assets.models.fasttext import as_lines, load_model, model_labels, predict
from curation_assets.models.subwords import likeliest
from curation_assets.resources.errors import CurateError


def test_text_after_line_breaks_and_end_markers_is_read(language_model):
    texts = pl.Series(["\nder die das", "</s> der die das", "__label__eng_Latn der die das"])
    assert predict(language_model, texts)["labels"].to_list() == [["deu_Latn"]] * 3
    assert not as_lines(texts).str.contains("__label__").any()


def test_labels_are_read_without_loading(language_model):
    assert [f"__label__{label}" for label in model_labels(language_model)] == load_model(language_model).get_labels()


@pytest.mark.parametrize(("length", "message"), [(0, "not a fastText"), (100, "cut short"), (-1, "cut short")])
def test_a_partial_download_is_refused(language_model, tmp_path, length, message):
    (tmp_path / "cut.bin").write_bytes(language_model.read_bytes()[:length])
    with pytest.raises(CurateError, match=message):
        predict(tmp_path / "cut.bin", pl.Series(["text"]))


@pytest.mark.parametrize(
    ("training", "quantising"),
    [
        ({"loss": "softmax", "minn": 2, "maxn": 5}, None),
        ({"loss": "hs", "minn": 1, "maxn": 3}, None),
        ({"loss": "hs", "minn": 2, "maxn": 4}, {"cutoff": 400, "qnorm": True, "dsub": 4}),
        ({"loss": "softmax", "minn": 3, "maxn": 3}, {"cutoff": 400}),
        ({"loss": "ova", "minn": 2, "maxn": 4}, None),
        ({"loss": "softmax", "minn": 2, "maxn": 4, "wordNgrams": 2}, None),
    ],
)
def test_the_fast_identifier_agrees_with_fasttext(tmp_path, training, quantising):
    chance, alphabets = random.Random(0), ["abcde", "cdéfg", "абвгд", "世界中文", "aб世😀", "xyz", "xya"]

    def text(alphabet, words):
        return " ".join("".join(chance.choices(alphabet, k=chance.randint(1, 7))) for _ in range(words))

    # Some labels are equally common, which leaves the shape of the tree to its rule for ties.
    lines = [f"__label__{n} {text(own, 8)}\n" for n, own in enumerate(alphabets) for _ in range(20 * (1 + n // 2))]
    chance.shuffle(lines)
    (tmp_path / "train.txt").write_text("".join(lines))
    model = fasttext.train_supervised(
        str(tmp_path / "train.txt"), dim=10, bucket=3000, epoch=10, lr=0.5, thread=1, verbose=0, **training
    )
    if quantising:
        model.quantize(**quantising)
    model.save_model(str(path := tmp_path / "model"))

    mixed = [text(chance.choice(alphabets) + chance.choice(alphabets), chance.randint(1, 9)) for _ in range(300)]
    texts = pl.Series([*mixed, "", None, "a\tb\0c\r\nd", "</s> абв", "__label__0 xyz", "é" * 5000])
    labels, scores = likeliest(path, texts)
    expected = predict(path, texts).select(pl.all().list.first())
    assert labels.equals(expected["labels"])
    assert labels.n_unique() > 3
    assert (scores - expected["scores"]).abs().max() < 1e-4
    assert likeliest(path, texts[100:101])[1].item() == scores[100]

    whole = path.read_bytes()
    (tmp_path / "holed").write_bytes(whole[:200] + whole[300:])
    if "wordNgrams" not in training and training["loss"] != "ova":
        with pytest.raises(CurateError, match=r"the fastText model .*holed"):
            likeliest(tmp_path / "holed", texts)
