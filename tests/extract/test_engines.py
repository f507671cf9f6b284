import hashlib

import pytest

from curation_assets.io.extractors import EXTRACTORS, Extracted, Extractor, Page, extract_pages
from curation_assets.recipe.extract import Extract
from curation_assets.stages.extract.engines import ENGINES, MAX_BYTES, fingerprint


@pytest.fixture(params=ENGINES)
def engine(request):
    return request.param


@pytest.fixture
def extract(engine):
    def one(html, content_type=None):
        page = Page(html.encode() if isinstance(html, str) else html, content_type)
        return extract_pages([page], Extract(engine=engine))[0]

    return one


@pytest.mark.parametrize("language", ["en", "zh", "ja", "th"])
def test_the_article_is_kept_and_the_furniture_is_not(extract, site, paragraphs, language):
    text = extract(site("".join(f"<p>{paragraph}</p>" for paragraph in paragraphs[language]))).text
    assert [line for line in text.splitlines() if line] == paragraphs[language]


def test_a_page_gives_the_same_text_every_time_and_in_any_company(engine, site):
    page, other = Page(site().encode()), Page(b"<p>Another page altogether.</p>")
    results = extract_pages([page] * 5 + [other, page], Extract(engine=engine))
    assert results[0].text
    assert results[:5] + results[6:] == [results[0]] * 6


@pytest.mark.parametrize(
    ("encoding", "head", "content_type"),
    [
        ("utf-8", "", None),
        ("utf-8-sig", '<meta charset="koi8-r">', "text/html; charset=iso-8859-1"),
        ("utf-16", "", None),
        ("cp1252", "", None),
        ("cp1252", "", "text/html; charset=iso-8859-1"),
        ("cp1252", '<meta charset="utf-8">', 'text/html;Charset="Windows-1252"'),
        ("gb18030", '<meta http-equiv="Content-Type" content="text/html; charset=gb2312">', "text/html"),
        ("gb18030", f"<!--{' ' * 2000}--><meta charset=gbk>", "text/html; charset=nonsense"),
        ("utf-8", "", "text/html; charset=\0"),
    ],
)
def test_pages_are_decoded_as_a_browser_would(extract, site, paragraphs, encoding, head, content_type):
    sentence = "The café by the quay charged €2 for “the usual”, and was full of masons from morning until night."
    html = site("".join(f"<p>{paragraph}</p>" for paragraph in [sentence, *paragraphs["en"]]), head)
    assert sentence in extract(html.encode(encoding), content_type).text


@pytest.mark.parametrize("html", ["", " \n", "<html><body><script>start()</script></body></html>", "<frameset>"])
def test_a_page_without_text_is_refused(extract, html):
    assert extract(html)[:2] == (None, "no_text")


@pytest.mark.parametrize(
    ("html", "refusal"),
    [
        pytest.param(lambda: "x" * (MAX_BYTES + 1), "too_large", id="bytes"),
        pytest.param(lambda: "<div>" * 60_000 + "Deep.", "too_deep", id="nesting"),
        pytest.param(lambda: "<table>" + "<tr><td>1<td>2<td>3<td>4<td>5<td>6" * 50_000, "too_many_nodes", id="table"),
    ],
)
def test_a_page_past_a_limit_is_refused_and_the_next_is_kept(extract, site, html, refusal):
    assert extract(html())[:2] == (None, refusal)
    assert extract(site()).text


def test_nothing_is_lost_just_within_the_limit_on_depth(extract, engine, site, paragraphs):
    def nested(depth):
        wrappers = depth - len(["html", "body", "main", "article", "p"])
        return site("<div>" * wrappers + "".join(f"<p>{text}</p>" for text in paragraphs["en"]) + "</div>" * wrappers)

    assert paragraphs["en"][-1] in extract(nested(ENGINES[engine].max_depth)).text
    assert extract(nested(ENGINES[engine].max_depth + 1)).refusal == "too_deep"


@pytest.mark.parametrize(
    ("tag", "content_type"),
    [('<noscript><iframe src="/count"/></noscript>', None), ('<script src="a.js"/>', "application/xhtml+xml")],
)
def test_a_self_closed_tag_does_not_swallow_the_page(extract, site, tag, content_type):
    assert extract(site().replace("<body>", f"<body>{tag}"), content_type).text == extract(site()).text


def test_other_text_needs_another_version(extract, engine, site, paragraphs):
    """If this fails, raise the engine's version so that stores extract again, and record the new digest."""
    content = f"<h2>Stone</h2><p>{'<p>'.join(paragraphs['en'])}<ul><li>granite<li>slate</ul><pre>lift()\n  set()</pre>"
    digest = hashlib.sha256(extract(site(content)).text.encode()).hexdigest()[:8]
    assert (ENGINES[engine].version, digest) == {
        "blocks": (8, "030cf6a9"),
        "trafilatura": (4, "8acfb0b1"),
        "resiliparse": (3, "3e408cc1"),
    }[engine]


def test_the_fingerprint_follows_the_model(monkeypatch, tmp_path):
    before = fingerprint(Extract())
    (tmp_path / "model.npz").write_bytes(b"another model")
    monkeypatch.setitem(ENGINES, "blocks", ENGINES["blocks"]._replace(model=tmp_path / "model.npz"))
    assert fingerprint(Extract()) != before


def test_resiliparse_keeps_alt_texts_on_request(site, paragraphs):
    page = Page(site(f'<p>{paragraphs["en"][0]}<img alt="The wall at dawn">').encode())
    texts = [extract_pages([page], Extract(engine="resiliparse", alt_texts=keep))[0].text for keep in (True, False)]
    assert ["The wall at dawn" in text for text in texts] == [True, False]


def test_a_recipe_can_name_any_registered_extractor(bench, monkeypatch):
    shouting = Extractor(lambda page, settings: Extracted(page.html.decode().upper(), None), lambda settings: {})
    monkeypatch.setitem(EXTRACTORS._entries, "shouting", shouting)
    bench.write("page.html", "<p>quiet")
    bench.recipe(sources={"web": {"path": "page.html", "preset": "none", "extract": {"engine": "shouting"}}}).run()
    assert bench.corpus() == ["<P>QUIET"]


def test_an_unknown_extractor_is_refused_with_its_key(bench):
    result = bench.source(["text"], extract={"engine": "trafilatur"}).cli("plan")
    assert result.exit_code
    assert "extract.engine" in result.stderr
    assert "'trafilatura'" in result.stderr
