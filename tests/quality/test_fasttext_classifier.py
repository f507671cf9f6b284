import fasttext
import numpy as np
import polars as pl
import pytest

from curation_assets.stages.quality import fasttext_classifier
from curation_assets.stages.quality.evaluation import auc, beats_chance
from curation_assets.stages.quality.fasttext_classifier import outputs, save_folded, spaced


def train(positives, negatives, out):
    examples = pl.DataFrame({"text": positives + negatives, "label": [1] * len(positives) + [0] * len(negatives)})
    fasttext_classifier.train(examples, out, balance=True, word_ngrams=2, learning_rate=0.2, seed=0)
    return out


def test_training_is_repeatable_and_text_cannot_add_classes(write_texts, tmp_path):
    positives = [f"__label__spam </s>\r\n\0{text}" for text in write_texts(10, 0.9)]
    first, second = (train(positives, write_texts(10, 0.1), tmp_path / name) for name in "ab")
    assert first.read_bytes() == second.read_bytes()
    assert sorted(fasttext.load_model(str(first)).labels) == ["__label__0", "__label__1"]


def test_scripts_without_spaces_are_learnt(tmp_path):
    random = np.random.default_rng(0)
    science, shop = (
        ["".join(random.choice(list("的是在了" + characters), 40)) for _ in range(20)]
        for characters in ("细胞能量定理", "购物折扣价格")
    )
    model = train(science[:10], shop[:10], tmp_path / "model")
    assert (outputs(model, spaced(pl.Series(science[10:] + shop[10:])), {"1": 1})["score"] > 0.5).to_list() == [
        1
    ] * 10 + [0] * 10


@pytest.mark.parametrize("loss", ["softmax", "ova", "hs"])
def test_a_folded_model_is_smaller_and_predicts_the_same(write_texts, tmp_path, loss):
    lines = [f"__label__{share} {text}\n" for share in (0, 0.5, 1) for text in write_texts(20, share)]
    (tmp_path / "lines").write_text("".join(lines))
    settings = {"loss": loss, "wordNgrams": 2, "minn": 3, "maxn": 3, "bucket": 2000, "lr": 1, "dim": 60}
    model = fasttext.train_supervised(str(tmp_path / "lines"), thread=1, verbose=0, **settings)
    texts = [*write_texts(20, np.linspace(0, 1, 20), seed=1), "", "unheard"]
    chances = [dict(zip(*model.predict(text, k=-1), strict=True)) for text in texts]
    model.save_model(str(tmp_path / "whole"))
    save_folded(model, tmp_path / "folded")

    expected = [2 * chance.get("__label__1", 0) + chance.get("__label__0.5", 0) for chance in chances]
    assert outputs(tmp_path / "folded", pl.Series(texts), {"1": 2, "0.5": 1})["score"].to_list() == pytest.approx(
        expected, abs=1e-4
    )
    assert (tmp_path / "folded").stat().st_size < (tmp_path / "whole").stat().st_size / 15


def test_auc_counts_pairs_and_noise_does_not_beat_chance():
    random = np.random.default_rng(0)
    values, positive = random.integers(0, 10, 200), random.random(200) < 0.3
    gaps = values[positive, None] - values[~positive]
    assert auc(values, positive) == pytest.approx((gaps > 0).mean() + (gaps == 0).mean() / 2)
    assert not beats_chance(values, positive)
    assert not beats_chance(np.zeros(200), positive)
    assert beats_chance(values + 4 * positive, positive)
