import json

import pytest

from curation_assets.stages.privacy.licences import expression, is_allowed
from curation_assets.stages.privacy.opt_outs import says_noai

ARTICLE = "<p>" + "The harbour was quiet that morning, and the boats lay still on the water. " * 8 + "</p>"


def response(url, body, *headers, kind="text/html"):
    head = "".join(f"{line}\r\n" for line in ("HTTP/1.1 200 OK", f"Content-Type: {kind}", *headers))
    block = f"{head}\r\n{body}".encode()
    fields = {
        "WARC-Type": "response",
        "WARC-Record-ID": f"<urn:test:{url}>",
        "WARC-Date": "2024-05-01T00:00:00Z",
        "WARC-Target-URI": url,
        "Content-Type": "application/http; msgtype=response",
        "Content-Length": len(block),
    }
    return (
        "".join(["WARC/1.0\r\n", *(f"{k}: {v}\r\n" for k, v in fields.items()), "\r\n"]).encode() + block + b"\r\n\r\n"
    )


def page(url, *headers, head="", foot=""):
    return response(url, f"<html><head>{head}</head><body><article>{ARTICLE}</article>{foot}</body></html>", *headers)


def reasons(bench, pages, policies=(), **keys):
    bench.write("crawl/pages.warc", b"".join(pages))
    if policies:
        bench.write("crawl/robots.warc", b"".join(policies))
    bench.recipe(sources={"web": {"path": "crawl", "preset": "none"} | keys}).run()
    return [reason for (reason,) in bench.sql("SELECT reason FROM decisions ORDER BY key")]


POLICIES = [
    response("https://a.example/robots.txt", "User-agent: GPTBot\nDisallow: /\nAllow: /open\n", kind="text/plain"),
    response(
        "https://b.example/robots.txt",
        "User-agent: OtherBot\nDisallow: /\n\nUser-agent: *\nDisallow: /*.php$",
        kind="text/plain",
    ),
    response("https://c.example/ai.txt", "User-Agent: *\nDisallow: *.txt\nAllow: *.png\nAllow: /\n", kind="text/plain"),
    response("https://d.example/ai.txt", "User-Agent: *\nDisallow: *.png\nAllow: *.txt\n", kind="text/plain"),
    response(
        "https://e.example/.well-known/tdmrep.json",
        '[{"location": "/paid/", "tdm-reservation": 1}]',
        kind="application/json",
    ),
    response("https://f.example/.well-known/tdmrep.json", '{"location": ', kind="application/json"),
]
PAGES = {
    page("https://x.example/1", head='<meta name="ROBOTS" content="index, NoAI">'): "noai",
    page("https://x.example/2", "X-Robots-Tag: noai"): "noai",
    page("https://x.example/3", head='<meta name="robots" content="noimageai">'): None,
    page("https://x.example/4", head='<meta name="tdm-reservation" content="1">'): "tdm_reservation",
    page("https://x.example/5", "TDM-Reservation: 1"): "tdm_reservation",
    page("https://www.A.example/news"): "robots_txt",
    page("https://a.example/open/news"): None,
    page("https://blog.a.example/news"): None,
    page("https://b.example/news"): None,
    page("https://b.example/index.php"): "robots_txt",
    page("https://c.example/news?page=2"): "ai_txt",
    page("https://d.example/news"): None,
    page("https://e.example/paid/1"): "tdm_reservation",
    page("https://e.example/paid/2", "TDM-Reservation: 0"): None,
    page("https://e.example/free/1"): None,
    page("https://f.example/"): None,
}


def test_every_means_of_opting_out(bench):
    assert reasons(bench, PAGES, POLICIES, opt_out=True) == list(PAGES.values())


def test_the_first_tdm_rule_that_matches_decides(bench):
    rules = [("/open/", 0), ("/*.pdf$", 0), ("/", 1), ("/open/paid/", 1), ("/news/free/", 0)]
    body = json.dumps([{"note": "no rule"}, *({"location": at, "tdm-reservation": value} for at, value in rules)])
    policy = response("https://a.example/.well-known/tdmrep.json", body, kind="application/json")
    pages = [page(f"https://a.example/{path}") for path in ("open/paid/1", "a/b.pdf", "news/free/1", "")]
    assert reasons(bench, pages, [policy], opt_out=True) == [None, None, "tdm_reservation", "tdm_reservation"]


def test_a_content_signal_refuses_training_for_its_group_and_path(bench):
    sites = {
        "User-Agent: *\r\nContent-Signal: search=yes,ai-train=no\r\nAllow: /\r\n": True,
        "content-signal: AI-Train = no\nUser-agent: *\nDisallow:": True,
        "User-agent: CCBot\nAllow: /\n\nUser-agent: *\nContent-Signal: ai-train=no": True,
        "User-agent: OtherBot\nUser-agent: CCBot\nContent-Signal: /blog/ ai-train=no": True,
        "User-agent: *\nContent-Signal: /shop/ ai-train=no": False,
        "User-agent: *\nContent-Signal: ai-train=no\nContent-Signal: /blog/ ai-train=yes": False,
        "User-agent: CCBot\nAllow: /\nUser-agent: OtherBot\nContent-Signal: ai-train=no": False,
        "# Content-Signal: ai-train=no\nUser-agent: *\nContent-Signal: search=no, ai-input=no": False,
    }
    policies = [response(f"https://s{n}.example/robots.txt", body, kind="text/plain") for n, body in enumerate(sites)]
    pages = [page(f"https://s{n}.example/blog/1") for n in range(len(sites))]
    expected = ["content_signal" if refuses else None for refuses in sites.values()]
    assert reasons(bench, pages, policies, opt_out={"agents": ["CCBot"]}) == expected


def test_only_the_chosen_means_count(bench):
    found = reasons(bench, PAGES, POLICIES, opt_out={"honour": ["robots_txt"], "agents": ["OtherBot"]})
    assert [place for place, reason in enumerate(found) if reason] == [8, 9]


def test_a_source_that_is_no_crawl_has_no_opt_outs(bench):
    bench.source(["Some text.", {"text": "More.", "url": "https://a.example"}], opt_out=True).run()
    assert bench.verdicts() == [None, None]


@pytest.mark.parametrize(
    ("value", "refuses"),
    [
        ("ccbot: noindex, noai", True),
        ("otherbot: noindex, noai", False),
        ("max-snippet:-1, noai", True),
        ("unavailable_after: 25 jun 2030 15:00:00 pst, noai", True),
        ("noaix", False),
    ],
)
def test_noai_counts_for_whom_it_is_meant(value, refuses):
    assert says_noai(value, ["CCBot"]) is refuses


@pytest.mark.parametrize(
    ("stated", "allowed"),
    [
        ("mit", True),
        ("MIT-CMU", False),
        ("Apache 2.0", True),
        ("Apache-1.1", False),
        ("Apache-2.0 WITH LLVM-exception", True),
        ("CC BY 4.0", True),
        ("CC-BY-NC-4.0", False),
        ("http://creativecommons.org/licenses/by/3.0/de/", True),
        ("https://creativecommons.org/licenses/by-sa/4.0/", False),
        ("https://creativecommons.org/publicdomain/zero/1.0/", True),
        ("GPL-3.0-or-later OR MIT", True),
        ("(GPL-2.0 OR MIT) AND Apache-2.0", True),
        ("(MIT OR Apache-2.0) AND GPL-2.0", False),
        (["MIT", "GPL-3.0"], False),
        (["MIT", "GPL-3.0 OR CC0-1.0"], True),
    ],
)
def test_licence_expressions(stated, allowed):
    assert is_allowed(expression(stated), ["MIT", "Apache-2.0", "CC-BY", "CC0"]) is allowed


@pytest.mark.parametrize(("unknown", "last"), [("drop", "url:no_licence"), ("keep", None)])
def test_licences_from_a_field(bench, unknown, last):
    documents = [{"text": "Some text.", "repo": {"terms": terms}} for terms in ("MIT", "GPL-3.0", "")]
    bench.source(documents, licences={"allow": ["MIT"], "field": "repo.terms", "unknown": unknown}).run()
    assert bench.verdicts() == [None, "url:licence_not_allowed", last]


def test_licences_from_links(bench):
    link = '<footer><a rel="license" href="https://creativecommons.org/licenses/{}/4.0/">Licence</a></footer>'
    pages = [
        page(f"https://x.example/{n}", foot=foot)
        for n, foot in enumerate([link.format("by"), link.format("by-nc"), ""])
    ]
    assert reasons(bench, pages, licences={"allow": ["CC-BY"]}) == [None, "licence_not_allowed", "no_licence"]
