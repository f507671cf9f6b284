import numpy as np
import polars as pl

from curation_assets.io.extractors import Page, extract_pages
from curation_assets.recipe.extract import Extract
from curation_assets.stages.extract.blocks.model import load_model
from curation_assets.stages.extract.blocks.outline import outline
from curation_assets.stages.extract.engines import BLOCKS_MODEL
from curation_assets.stages.extract.pages import parse
from training.blocks import train
from training.boosting import as_forest, grow
from training.examples import read_examples, site_of
from training.labels import from_snippets, from_text


def test_the_model_is_under_two_megabytes():
    assert BLOCKS_MODEL.stat().st_size < 2_000_000


def test_forum_posts_are_content(site, paragraphs):
    posts = "".join(
        f"""<div class="post"><div class="postprofile"><a href="/u/{number}">mason{number}</a><dl><dd>Posts: 12</dd>
        <dd>Joined: May 2019</dd></dl></div><div class="postbody"><div class="content">{post}</div>
        <ul class="post-buttons"><li><a href="/quote">Quote</a><li><a href="/report">Report</a></ul></div></div>"""
        for number, post in enumerate(paragraphs["en"])
    )
    page = Page(site(posts).encode(), url="https://example.org/forum/viewtopic.php?t=1")
    assert extract_pages([page], Extract())[0].text == "\n\n".join(paragraphs["en"])


def test_a_forest_predicts_what_lightgbm_does():
    random = np.random.default_rng(0)
    features = random.integers(0, 256, (8, 3001), np.uint8)
    features[1] &= 1
    labels = (features[0] > 100) ^ (features[1] > 0) & (features[2] > random.integers(0, 256, 3001))
    boosters = grow(features, labels.astype(float), np.ones(3001))
    odds = [booster.predict(features.T.astype(np.float32), raw_score=True, num_threads=1) for booster in boosters]
    expected = 1 / (1 + np.exp(-np.mean(odds, axis=0)))
    assert expected.std() > 0.1
    np.testing.assert_allclose(as_forest(boosters).chances(features), expected, atol=1e-4)


def test_of_two_copies_the_one_within_the_main_text_is_labelled(paragraphs):
    first, second, third, _ = paragraphs["en"]
    blocks = [second, "Home", "Log in to read more of our stories", first, "Stone", second, third]
    labels, _ = from_text(blocks, "\n".join([first, "Stone", second, third]))
    assert labels.tolist() == [0, 0, 0, 1, 1, 1, 1]


def test_snippets_overrule_the_teacher(paragraphs):
    first, second, third, _ = blocks = paragraphs["en"]
    labels, _ = from_snippets(blocks, f"{first}\n{second}", wanted=[third[:30]], unwanted=[second[:30]])
    assert labels.tolist() == [1, 0, 1, 0]


def test_a_site_is_one_site_under_all_its_names():
    assert site_of("https://news.example.co.uk/a") == site_of("http://example.com") != site_of("http://sample.co.uk")


def test_training_is_reproducible_and_learns_what_the_labels_say(tmp_path, site, paragraphs):
    """The labels here call the divs content and the paragraphs boilerplate, as the shipped model never would."""

    def html(number):
        return site(f"<div class=wanted>{paragraphs['en'][number % 4]}</div><p>{paragraphs['en'][~number % 4]}</p>" * 3)

    rows = [(f"https://site{n}.example", html(n).encode(), "\n".join([paragraphs["en"][n % 4]] * 3)) for n in range(60)]
    pl.DataFrame(rows, ["url", "html", "gold_text"], orient="row").write_parquet(tmp_path / "pages.parquet")
    for name in "first.npz", "second.npz":
        train(read_examples(tmp_path / "pages.parquet")).save(tmp_path / name)
    assert (tmp_path / "first.npz").read_bytes() == (tmp_path / "second.npz").read_bytes()
    text = load_model(tmp_path / "first.npz").main_text(outline(parse(Page(html(1).encode())), None))
    assert text == paragraphs["en"][1]
