import polars as pl
import pytest

from curation_assets.text.urls import normalise_urls


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://example.org/a", "example.org/a"),
        (" <HTTP://user:pw@WWW.Example.ORG.:80/a/> ", "example.org/a"),
        ("example.org/a#section", "example.org/a"),
        ("//example.org:443", "example.org"),
        ("https://example.org:8080/A", "example.org:8080/A"),
        ("https://example.org/?utm_source=x&b=2&a=9&a=1&fbclid=y&", "example.org?a=9&a=1&b=2"),
        ("https://example.org/a?utm_source=x", "example.org/a"),
        ("https://example.org/#!/post/1", "example.org#!/post/1"),
        ("https://example.org/%7eme/%2f/caf%c3%a9", "example.org/~me/%2F/caf%C3%A9"),
        ("https://Bücher.example/café au lait", "xn--bcher-kva.example/caf%C3%A9%20au%20lait"),
        ("https://example.org/mail?to=a@b.example", "example.org/mail?to=a@b.example"),
        ("http://[2001:DB8::1]:80/a", "[2001:db8::1]/a"),
        ("ftp://example.org/a", "ftp://example.org/a"),
        ("urn:isbn:123", "urn:isbn:123"),
        ("doi:10.1000/182", "doi:10.1000/182"),
        ("", None),
        (None, None),
    ],
)
def test_each_spelling_gets_the_one_form(url, expected):
    assert normalise_urls(pl.Series([url], dtype=pl.String)).to_list() == [expected]


def test_no_urls():
    assert normalise_urls(pl.Series([], dtype=pl.String)).to_list() == []
