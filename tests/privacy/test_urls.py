import gzip

import polars as pl
import pytest

from curation_assets.resources.errors import CurateError
from curation_assets.text.urls import registered_domains

HOSTS = """\ufeff# Hosts\r
127.0.0.1 localhost localhost.localdomain\r
::1 ip6-localhost\r
0.0.0.0 0.0.0.0\r
0.0.0.0\tBets.example odds.example  # both\r
\r
0.0.0.0 www.blogs.example\r
"""
PLAIN = "! Mixed\n||ads.example^\n*.spam\nhttps://www.forum.example/u/Troll/\nbücher.example\n203.0.113.9\n"
VERDICTS = {
    "https://bets.example/": "blocked_domain",
    "http://user@WWW.live.ODDS.example.:8080/a?b#c": "blocked_domain",
    "https://nobets.example/": None,
    "https://bets.example.org/bets.example": None,
    "https://blogs.example/about": "blocked_url",
    "https://ann.blogs.example/": None,
    "https://x.ads.example/": "blocked_domain",
    "https://cheap.spam/": "blocked_domain",
    "http://forum.example/u/troll?page=2": "blocked_url",
    "http://forum.example/u/trolley": None,
    "https://xn--bcher-kva.example/": "blocked_domain",
    "http://203.0.113.9/": "blocked_domain",
    "https://hearts.example/": "blocked_domain",
    "https://news.example/dating/tips": "blocked_url",
    "https://news.example/": None,
    "https://help.bets.example/quit": None,
    "https://a.example/Casino%20night": "url_word",
    "https://a.example/casinos": None,
    "https://a.example/free-spins": "url_soft_words",
    "https://a.example/free/free": None,
    "https://a.example/getjack-potnow": "url_substring",
    "http://localhost/": None,
    "https://a.example" + "/" * 5000: None,
    "not a url": None,
    None: None,
}


def test_lists_of_every_format(bench):
    bench.write("hosts", HOSTS)
    bench.write("plain.txt.gz", gzip.compress(PLAIN.encode()))
    bench.write("ut1/dating/domains", "hearts.example\n")
    bench.write("ut1/dating/urls", "news.example/dating/\n")
    bench.write("ut1/dating/usage", "black\n")
    bench.write("soft.txt", "# Together only\nfree\nSpins\n")
    urls = {
        "blocklists": ["hosts", "plain.txt.gz", "ut1"],
        "allow": ["help.bets.example"],
        "words": ["casino"],
        "soft_words": "soft.txt",
        "substrings": ["jackpot"],
    }
    bench.source([{"text": "Some text.", "url": url} for url in VERDICTS], urls=urls).run()
    assert dict(bench.sql("SELECT url, reason FROM decisions")) == VERDICTS
    listed = bench.sql("SELECT blocked_domain, blocklist FROM signals WHERE url = 'https://hearts.example/'")
    assert listed == [("hearts.example", "dating/domains")]


@pytest.mark.parametrize("urls", [{"domains": ["bets.example"]}, {"words": ["bets"]}])
def test_entries_in_the_recipe(bench, urls):
    bench.source(
        [{"text": "Some text.", "url": f"https://{name}.example"} for name in ("bets", "pets")], urls=urls
    ).run()
    assert bench.sql("SELECT stage FROM decisions ORDER BY key") == [("url",), (None,)]


def test_documents_without_urls_pass(bench):
    bench.source(["Some text."], urls={"domains": ["bets.example"], "substrings": ["bets"]}).run()
    assert bench.verdicts() == [None]


def test_sources_share_one_blocklist_and_notice_an_edit(bench):
    bench.write("web.jsonl", [{"text": "Some text.", "url": "https://bets.example"}])
    bench.write("list.txt", "odds.example\n")
    source = {"path": "web.jsonl", "preset": "none", "urls": {"blocklists": "list.txt"}}
    result = bench.recipe(sources={"a": source, "b": source}).run()
    assert [name for name in result.computed if name.endswith("blocklist")] == ["a/blocklist"]
    bench.write("list.txt", "bets.example\n")
    bench.run()
    assert bench.verdicts() == ["url:blocked_domain"] * 2


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("# Nothing yet\n", "no entries"),
        ("domain,kind\nbets.example,gambling\n", "neither a domain nor a URL"),
        ("bets.example\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_list_that_would_block_nothing_is_an_error(bench, content, message):
    bench.write("list.txt", content)
    with pytest.raises(CurateError, match=message):
        bench.source(["Some text."], urls={"blocklists": ["list.txt"]}).run()


def test_a_domain_is_the_public_suffix_and_one_label():
    domains = {
        "https://ann:x@WWW.News.BBC.co.uk.:8080/a?b=c.d": "bbc.co.uk",
        "ann.github.io/blog": "ann.github.io",
        "http://a.b.example": "b.example",
        "https://shop.bücher.de/": "xn--bcher-kva.de",
        "http://93.184.216.34/": "93.184.216.34",
        "http://[2001:db8::1]:80/": "[2001:db8::1]",
        "http://localhost": "localhost",
        "file:///home/ann": None,
        None: None,
    }
    assert registered_domains(pl.Series(list(domains))).to_list() == list(domains.values())
