from datetime import datetime

import polars as pl
import pytest

from curation_assets.stages.dedup.equal import instants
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
        ("https://example.org/C%2b%2B_%28book%29%3F%2528", "example.org/C++_(book)%3F%2528"),
        ("https://example.org/?q=C%2B%2B%26%3D%2C%2F", "example.org?q=C%2B%2B%26%3D,/"),
        ("https://example.org/a%3Bb#!q=c%2B%2B%26", "example.org/a%3Bb#!q=c%2B%2B%26"),
        ("https://example.org/?f%5Ba%5D=1&f1=3", "example.org?f1=3&f[a]=1"),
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


def test_each_spelling_of_a_date_gives_its_instant():
    ten = [
        *("2024-03-01T10:00:00Z", "2024-03-01 10:00", "20240301100000", "20240301T113000+0130", " 2024/03/01 10:00:00"),
        *("2024-03-01 05:00:00.000-05", "2024-02-29T23:00:00 -1100", "2024-03-01 12:00:00 GMT+2", "2024-03-01T10Z"),
        *("Fri, 01 Mar 2024 10:00:00 GMT", "Fri, 1 Mar 2024 11:00:00 +0100"),
        *("1709287200", "1709287200.0", "1709287200000", "1709287200000000", "1709287200000000000"),
    ]
    cases = dict.fromkeys(ten, "2024-03-01T10") | dict.fromkeys(["2024-03", "2024-03-01", "20240301"], "2024-03-01T00")
    cases |= {"2024-03-01T10:00:00.25Z": "2024-03-01T10:00:00.25", "999999999": "2001-09-09T01:46:39"}
    expected = {text: datetime.fromisoformat(f"{moment}Z").timestamp() * 1e6 for text, moment in cases.items()}
    expected |= dict.fromkeys([None, "", "unknown", "2024-13-45", "7", "9" * 30, "٢٠٢٤-٠٣-٠١"])
    assert dict(zip(expected, instants(pl.Series(list(expected))), strict=True)) == expected
    assert instants(pl.Series([], dtype=pl.String)).is_empty()
