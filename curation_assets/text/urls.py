"""One spelling for all the URLs of a page, and the domain that it belongs to."""

import re
import string
import unicodedata
from functools import cache
from typing import TYPE_CHECKING
from urllib.parse import quote

import polars as pl

if TYPE_CHECKING:
    from tldextract import TLDExtract

_PARTS = (
    r"(?s)^(?:(?<scheme>[A-Za-z][A-Za-z0-9+.-]*)://|//)?(?:[^/?#]*@)?(?<host>[^/?#]*?)(?::(?<port>\d*))?"
    r"(?<path>/[^?#]*)?(?:\?(?<query>[^#]*))?(?:(?<route>#[!/].*)|#.*)?$"
)
_HOST = r"^[\s<]*(?:[A-Za-z][A-Za-z0-9+.-]*://|//)?(?:[^/?#]*@)?(\[[^\]/]*\]|[^/?#:\s>]*)"
_TRACKING = r"(?i)^(?:utm_\w+|fbclid|gclid|dclid|msclkid|yclid|igshid|mc_cid|mc_eid|phpsessid|jsessionid)=|^$"
_UNRESERVED = string.ascii_letters + string.digits + "-._~"
# Servers read these alike whether they are escaped or not, and links have them both ways.
_PLAIN_IN_PATH, _PLAIN_IN_QUERY = "!$&'(),*:+=@[]|", "!$'()*,/:?@[]|"
_UNPRINTABLE = r"[^!-~]"


def normalise_urls(urls: pl.Series) -> pl.Series:
    """Each URL as `host/path?query`, or null where there is none.

    Gone are `http(s)://`, credentials, `www.`, a default port, a final slash, tracking parameters and the fragment
    (unless it is a route, `#!` or `#/`). The host is lower-case punycode, parameters are in order of name, and
    percent-escapes have one form. The case of the path is kept.
    """
    scheme, port = pl.col("scheme").str.to_lowercase(), pl.col("port")
    parameter = pl.element().filter(~pl.element().str.contains(_TRACKING))
    query = pl.col("query").str.split("&").list.eval(parameter)
    query = query.list.eval(pl.element().sort_by(pl.element().str.extract("^[^=]*", 0), maintain_order=True))
    query = query.list.join("&")
    plain = with_plain_punctuation(urls.cast(pl.String).str.strip_chars(string.whitespace + "<>"))
    parts = plain.str.extract_groups(_PARTS).struct.unnest()
    pieces = parts.select(
        scheme=pl.when(~scheme.is_in(["http", "https"])).then(scheme + "://").otherwise(pl.lit("")),
        host=pl.col("host").str.to_lowercase().str.strip_chars_end(".").str.strip_prefix("www."),
        rest=pl.concat_str(
            pl.when(~port.is_in(["", "80", "443"])).then(":" + port),
            pl.col("path").str.strip_chars_end("/"),
            pl.when(query != "").then("?" + query),
            "route",
            ignore_nulls=True,
        ),
    )
    escapes = {f"%{code:02X}": chr(code) if chr(code) in _UNRESERVED else f"%{code:02X}" for code in range(256)}
    host, rest = pieces["host"], pieces["rest"].str.replace_many(escapes, ascii_case_insensitive=True)
    host = host.replace({name: _punycode(name) for name in _unprintable(host)})
    rest = rest.replace({path: quote(path, safe=string.punctuation) for path in _unprintable(rest)})
    return (pieces["scheme"] + host + rest).replace("", None).alias(urls.name)


def with_plain_punctuation(urls: pl.Series) -> pl.Series:
    """`C%2B%2B_%28book%29` as `C++_(book)`. An escape stays where it matters, as `%26` does in a query."""
    pieces = urls.str.extract_groups(r"(?s)^([^?#]*)(.*)").struct.unnest()
    path, query = (
        piece.str.replace_many({f"%{ord(mark):02X}": mark for mark in marks}, ascii_case_insensitive=True)
        for piece, marks in zip(pieces, (_PLAIN_IN_PATH, _PLAIN_IN_QUERY), strict=True)
    )
    return path + query


def _unprintable(values: pl.Series) -> pl.Series:
    return values.filter(values.str.contains(_UNPRINTABLE)).unique()


def _punycode(host: str) -> str:
    host = unicodedata.normalize("NFC", host)
    return re.sub(r"[^.]+", lambda m: m[0] if m[0].isascii() else "xn--" + m[0].encode("punycode").decode(), host)


@cache
def public_suffixes() -> "TLDExtract":
    """The public suffix list as it comes with tldextract. Nothing is fetched, so it changes only with that package."""
    from tldextract import TLDExtract

    return TLDExtract(cache_dir=None, suffix_list_urls=(), include_psl_private_domains=True)


def registered_domains(urls: pl.Series) -> pl.Series:
    """Each URL's `domain`: its public suffix and one label more, such as `bbc.co.uk` or `ann.github.io`.

    It is in lower-case punycode. An IP address or a host of one label stands for itself, and no URL gives null.
    """
    hosts = urls.cast(pl.String).str.extract(_HOST).str.to_lowercase().str.strip_chars_end(".").replace("", None)
    domains = {host: _registered(_punycode(host)) for host in hosts.drop_nulls().unique()}
    return hosts.replace(domains).alias("domain")


def _registered(host: str) -> str:
    parts = public_suffixes().extract_str(host)
    if parts.ipv4 or host.startswith("["):
        return host
    # An ending that the list does not know is a suffix of one label.
    return ".".join(host.split(".")[-parts.suffix.count(".") - 2 :])
