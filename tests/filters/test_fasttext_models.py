import polars as pl
import pytest

from curation_assets.models.fasttext import as_lines, load_model, model_labels, predict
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
