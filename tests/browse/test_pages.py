import random
import re

import polars as pl
import pytest
import requests
from lxml import html

from curation_assets.browse.highlights import highlighted
from curation_assets.browse.pages import Pages
from curation_assets.resources.errors import CurateError
from curation_assets.text.edits import apply_edits, edits_between
from tests.browse.conftest import HOSTILE, QUESTION
from tests.prose import prose

GERMAN = [
    "Am frühen Morgen fährt die alte Fähre über den Fluss und bringt viele Arbeiter in die Stadt.",
    "Der Kapitän kennt jede Sandbank, weil er seit dreißig Jahren auf dieser Strecke unterwegs ist.",
    "Im Winter treiben manchmal große Eisschollen vorbei, dann bleibt das Schiff am Ufer liegen.",
    "Eine neue Brücke soll bald gebaut werden, doch für den Bau fehlt der Gemeinde noch das Geld.",
    "Bis dahin verkauft seine Tochter an Bord heißen Kaffee und frische Brötchen mit Käse.",
    "Manche Gäste kommen nur wegen der schönen Aussicht auf den Dom und die Weinberge.",
]


def get(site, path, status=200, **query):
    response = requests.get(site.url + path, query, timeout=60)
    assert response.status_code == status, response.text
    return html.fromstring(response.text)


def count(site, **query):
    return int(get(site, "/", **query).find(".//h1").text.split()[0])


@pytest.mark.parametrize(
    "query, condition",
    [
        ({}, "kept"),
        ({"verdict": "all", "domain": "www.site1.example"}, "d.domain = 'site1.example'"),
        ({"reason": "min_words"}, "reason = 'min_words'"),
        ({"verdict": "all", "signal": "words", "min": 30, "max": "6e1"}, "words BETWEEN 30 AND 60"),
        ({"language": "en", "source": "web", "snapshot": "all"}, "kept AND language = 'en'"),
        ({"q": "northern DEPOT", "verdict": "dropped"}, "d.id = 'leak'"),
        ({"source": "web' OR '1' = '1", "topic": "food"}, "false"),
    ],
)
def test_filters_count_as_sql_does(site, query, condition):
    [(expected,)] = site.sql(f"SELECT count(*) FROM decisions d JOIN signals USING (key) WHERE {condition}")
    assert count(site, **query) == expected


def test_pages_and_neighbours_go_through_every_document_once(site):
    listed = [card.get("data-key") for page in (1, 2) for card in get(site, "/", page=page).find_class("card")]
    assert sorted(map(int, listed)) == [key for (key,) in site.sql("SELECT key FROM corpus ORDER BY key")]
    links = get(site, "/document", key=listed[20]).xpath("//a[@rel]/@href")
    assert links == [f"/document?key={key}" for key in (listed[19], listed[21])]


def test_a_document_has_its_edits_masks_and_matches_marked(site):
    def marked(name, kind, **query):
        page = get(site, "/document", key=site.keys[name], **query)
        return [span.text for span in page.xpath(f"//div[contains(@class, 'whole')]/span[@class='{kind}']")]

    assert (marked("personal", "masked"), marked("personal", "removed")) == (["<EMAIL>"], ["[12]"])
    assert marked("personal", "removed", unmasked=1) == ["anna@post.org", "[12]"]
    assert marked("short", "masked") == ["<EMAIL>"]
    assert marked("leak", "benchmark") == [QUESTION[:-1]]
    assert "site1.example/40 stays in its place" in get(site, "/document", key=site.keys["copy"]).text_content()


def test_no_page_holds_personal_data_or_crawled_markup(site):
    pages = [get(site, "/", verdict="all", page=page) for page in (1, 2, 3)]
    pages += [get(site, "/document", key=site.keys[name]) for name in ("hostile", "personal", "short")]
    pages += [get(site, "/", q=phrase, verdict="all") for phrase in ("post org", "write to", HOSTILE)]
    pages += [get(site, "/threshold", source="web", rule=number) for number in range(5)]
    for page in [*pages, get(site, "/rules"), get(site, "/compare"), get(site, "/", 400, signal=HOSTILE)]:
        assert "@post.org" not in page.text_content()
        assert page.xpath("//script/@src | //img | //script[not(@src)]") == ["/browse.js"]
        assert all(re.match("/|data:,", link) for link in page.xpath("//@href"))
    assert HOSTILE in pages[3].text_content()


def test_a_dragged_threshold_counts_as_whatif_does(site):
    [link] = get(site, "/rules").xpath("//a[text()='min_words']/@href")
    for limit in (20, 90):
        [outcome] = site.project().whatif(f"sources.web.rules.min_words={limit}")
        text = get(site, f"{link}&limit={limit}&part=effect").text_content()
        assert f"+{outcome.gained.documents} documents" in text
        assert f"−{outcome.lost.documents} documents" in text
        assert outcome.gained.documents + outcome.lost.documents
        assert f"min_words: {limit}" in text


@pytest.mark.parametrize(
    ("keys", "setting"),
    [
        ({"preset": "web", "rules": {"min_words": 1}}, "rules.fallback.min_sentences"),
        ({"rules": {"min_words": 30, "by_language": {"en": {"min_words": 1}}}}, "rules.min_words"),
        ({"preset": "fineweb2", "language": {"model": "builtin", "keep": ["de", "en"]}}, "rules.max_top_2gram"),
    ],
)
def test_a_limit_that_varies_by_language_is_dragged_as_the_recipe_would_set_it(bench, keys, setting):
    texts = [" ".join(GERMAN[:count]) for count in range(1, len(GERMAN) + 1)] + [prose(0, 20), prose(1)]
    bench.source(texts, **{"language": {"keep": ["de", "en"]}, "dedup": False} | keys).run()
    pages, rules = Pages(bench.project()), bench.project().version().layouts["web"].rules
    query = {"source": "web", "rule": str([rule.setting for rule in rules].index(setting))}
    assert 'id="slider"' in pages.threshold(query)
    before, moved = set(bench.corpus()), 0
    for limit in (0, 0.05, 1) if "2gram" in setting else (0, 5, 70):
        page = html.fromstring(pages.threshold(query | {"limit": str(limit)})).text_content()
        version = bench.run(set=[f"sources.web.{setting}={limit}"]).version.id
        after = set(bench.project().sql("SELECT text FROM corpus", version)["text"])
        assert f"+{len(after - before)} documents" in page and f"−{len(before - after)} documents" in page
        moved += after != before
    assert moved


def test_a_rule_without_a_limit_shows_what_it_drops(site):
    [link] = get(site, "/rules").xpath("//a[text()='exact_duplicate']/@href")
    assert [card.get("data-key") for card in get(site, link).find_class("card")] == [str(site.keys["copy"])]


def test_two_versions_compare_as_diff_does(site):
    [source] = site.project().diff(site.first).sources
    page = get(site, "/compare")
    assert f"Added: {sum(source.added.values())} documents" in page.text_content()
    assert "rules.min_words: 80 -> 40" in page.text_content()
    assert count(site, not_in=site.first) == sum(source.added.values()) > 0


@pytest.mark.parametrize(
    "method, headers",
    [
        ("GET", {"Host": "evil.example"}),
        ("GET", {"Origin": "http://evil.example"}),
        ("POST", {"Origin": "http://localhost:1"}),
        ("POST", {}),
    ],
)
def test_other_hosts_and_origins_are_refused(site, method, headers):
    path = f"/mark?key={site.keys['d30']}&mark=good" if method == "POST" else "/"
    assert requests.request(method, site.url + path, headers=headers, timeout=60).status_code == 403


@pytest.mark.parametrize(
    "path, status",
    [("/document?key=1", 404), ("/document?key=x", 404), ("/threshold?rule=99&source=web", 404), ("/?page=nan", 400),
     ("/?version=nowhere", 400), ("/?signal=words&min=1;DROP", 400), ("/?page=99", 200), ("/?q=%00", 200)],
)  # fmt: skip
def test_a_wrong_url_gets_a_message(site, path, status):
    assert get(site, path, status).find(".//h1") is not None


def test_marks_become_a_classifier_s_examples(site):
    for name, mark in ("d30", "good"), ("personal", "good"), ("d30", "bad"), ("d31", "bad"), ("d31", ""):
        url = f"{site.url}/mark?key={site.keys[name]}&mark={mark}"
        assert requests.post(url, headers={"Origin": site.url}, timeout=60).ok
    good, bad = (pl.read_ndjson(site.path / f"marked-{kind}.jsonl") for kind in ("good", "bad"))
    assert (good["id"].to_list(), bad["id"].to_list()) == (["personal"], ["d30"])
    assert "<EMAIL>" in good["text"].item()


def test_a_mark_stays_with_its_text_when_lines_shift(bench):
    def keys_of(*texts):
        version = bench.source(texts).run().version.id
        return {text: {"key": str(key), "version": version} for text, key in bench.sql("SELECT text, key FROM corpus")}

    def marks():
        cards = html.fromstring(pages.documents({})).find_class("card")
        return {card.find_class("text")[0].text: card.xpath(".//*[@aria-pressed='true']/@data-mark") for card in cards}

    before, pages = keys_of("one", "two"), Pages(bench.project())
    own = '{"text": "written by hand",  "n": 123456789012345678901234567890}'
    bench.write("marked-good.jsonl", f"\ufeff{own}\r\n")
    pages.mark(before["one"] | {"mark": "good"})
    after = keys_of("new", "one", "two")
    assert (after["new"]["key"], marks()) == (before["one"]["key"], {"new": [], "one": ["good"], "two": []})
    pages.mark(after["new"] | {"mark": "bad"})
    pages.mark(before["two"] | {"mark": "bad"})  # From a page that was still open.
    assert marks() == {"new": ["bad"], "one": ["good"], "two": ["bad"]}
    pages.mark(after["one"] | {"mark": "bad"})
    assert (bench.path / "marked-good.jsonl").read_text() == f"{own}\n"

    bench.write("marked-good.jsonl", "no JSON")
    with pytest.raises(CurateError, match="left as it is"):
        pages.mark(after["one"] | {"mark": "good"})
    assert pl.read_ndjson((bench.path / "marked-bad.jsonl").read_bytes())["text"].to_list() == ["new", "two", "one"]


def test_a_takedown_hides_its_page_from_a_server_that_is_running(site, no_processes):
    assert count(site, q="zebras") == 1
    site.project().takedown(ids=["gone"])
    assert count(site, q="zebras") == 0
    get(site, "/document", 404, key=site.keys["gone"])
    site.project().lift(ids=["gone"])


@pytest.mark.parametrize("seed", range(30))
def test_marked_stretches_spell_both_the_first_text_and_the_last(seed):
    chance = random.Random(seed)
    texts, edits = ["".join(chance.choices("aé中\n ", k=chance.randrange(20))) for _ in range(4)], []
    for version in range(3):
        column = edits_between(pl.Series([texts[version]]), [texts[version + 1]])
        assert apply_edits(pl.Series([texts[version]]), column).item() == texts[version + 1]
        edits += [edit | {"text": str(version)} for edit in column.to_list()[0]]
    stretches = highlighted(texts[0], edits, masked=False, phrase=re.compile("a中?"))
    assert "".join(each.text for each in stretches if each.kind != "removed") == texts[-1]
    once = highlighted(texts[0], [edit for edit in edits if edit["text"] == "0"], masked=False, phrase=None)
    assert "".join(each.text for each in once if each.kind != "inserted") == texts[0]
