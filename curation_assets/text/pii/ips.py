"""Public IP addresses."""

import ipaddress
import re
from collections.abc import Iterator
from functools import partial

from curation_assets.text.pii.detector import Detector, Span, follows, is_in_url, precedes, within

_IPV4 = r"(?<![0-9A-Za-z_])(?<![0-9A-Za-z]\.)(?:[0-9]{1,3}\.){3}[0-9]{1,3}(?![0-9A-Za-z_]|\.[0-9])"
_VERSION_BEFORE = (
    r"(?:(?:version\w*|\b(?:ver|v\d?|rev|revision|build|firmware|section|sec|chapter|clause|paragraph|figure|ec|oid))"
    r"\W{0,4}(?:(?:is|to|number)\W{1,3})?|§ ?)\Z"
)
_MAYBE_VERSION_BEFORE = r"(?:\b(?:release|patch|update|driver|table)\W{0,4}|(?<!ip)[=~<>]=|(?<![/.\w])[a-z]\w*/)\Z"
_NETWORK_WORD = (
    r"(?<![a-z])(?:ips?|ipv4|inet|addr|address\w*|host\w*|(?:name)?server\w*|dns|ping|proxy|gateway|sshd?"
    r"|log(?:ged.)?in|connect\w*|requests?|traffic)(?![a-z])[^\n]*\n?[^\n\w]*\Z|//\Z"
)
# The arcs of X.500 and of the common algorithms, which fill code for certificates.
_OBJECT_IDENTIFIER = r"2\.5\.(?:[1-8]|1[3-8]|2[019])\.|1\.3\.(?:6|14|36|101|13[23])\.|2\.23\.(?:42|133|140)\."
_CURRENCY = r"[$€£¥₫]|\b(?:euros?|eur|usd|dollars?|rp|rupiah|vnd|đồng|pesos|lire|kr|tl)\b"
_GOOGLE_NAME_SERVERS = ("8.8.8.8", "8.8.4.4")
# Public name servers, and the numbers that people type when any address will do.
_EXAMPLES = {
    *_GOOGLE_NAME_SERVERS,
    *("1.0.0.1", "208.67.222.222", "208.67.220.220", "2001:4860:4860::8888", "2001:4860:4860::8844"),
    *("2606:4700:4700::1111", "1.2.3.4", "4.3.2.1", "5.6.7.8", "11.22.33.44", "12.34.56.78", "123.123.123.123"),
    *(".".join(digit * 4) for digit in "123456789"),
}


def _is_public(address: str, examples: bool) -> bool:
    try:
        parsed = ipaddress.ip_address(address)
    except ValueError:
        return False
    return parsed.is_global and not parsed.is_multicast and (examples or address not in _EXAMPLES)


def _looks_like_version(parts: list[int]) -> bool:
    """Versions, section numbers and object identifiers have small parts, which few addresses have."""
    first, second, third, fourth = parts
    small = sum(part < 20 for part in parts)
    return small >= 3 or (second == 0 and third < 20) or (first < 20 and fourth == 0) or (first <= 2 and second < 40)


def _is_other_number(text: str, match: re.Match[str], parts: list[int]) -> bool:
    """Whether the words or signs around it make it a network, a version, a heading's number or an amount."""
    start, end = match.span()
    is_network = parts[3] == 0 and (parts[1:3] == [0, 0] or follows(r"/\d", text, end))
    if is_network or re.match(_OBJECT_IDENTIFIER, match[0]) or precedes(_VERSION_BEFORE, text, start, 24):
        return True
    if re.fullmatch(r"\d+(?:\.\d{3}){3}", match[0]):
        return follows(rf" ?(?:{_CURRENCY})", text, end) or precedes(rf"(?:{_CURRENCY}) ?\Z", text, start, 8)
    return sum(part > 30 for part in parts) < 3 and (
        precedes(_MAYBE_VERSION_BEFORE, text, start, 24)
        or follows(r"[-+~][a-z]|\.(?:jar|zip|tar|exe|dll)|\]? [-(] ?\d{4}-\d\d-\d\d", text, end)
        or (precedes(r"(?m)^[#\s]*\Z", text, start, 8) and follows(r"\. ", text, end))
    )


def _ipv4(examples: bool, text: str, start: int, end: int) -> Iterator[Span]:
    for match in within(_IPV4, text, start, end):
        parts, first = [int(part) for part in match[0].split(".")], match.start()
        if not _is_public(match[0], examples) or _is_other_number(text, match, parts):
            continue
        # A word on its line announces it, or a port follows it, or the rest of a line of an access log.
        in_context = precedes(_NETWORK_WORD, text, first) or follows(r":\d\d| - -", text, match.end())
        is_doubtful = _looks_like_version(parts) or (is_in_url(text, first) and min(parts[:3]) < 20)
        if in_context or not is_doubtful or match[0] in _GOOGLE_NAME_SERVERS:
            yield match.span()


# Public addresses lie in 2000::/3, which rules out slices (a[1::2]), times and C++ scopes.
_IPV6 = r"[23][0-9A-Fa-f]{3}:[0-9A-Fa-f]{1,4}(?::[0-9A-Fa-f]{0,4}){2,7}"


def _ipv6(examples: bool, text: str, start: int, end: int) -> Iterator[Span]:
    for match in within(rf"(?<![0-9A-Za-z]){_IPV6}(?![0-9A-Za-z])", text, start, end):
        address = match[0] if match[0].endswith("::") else match[0].rstrip(":")
        if _is_public(address, examples):
            yield match.start(), match.start() + len(address)


def ip_detectors(examples: bool) -> tuple[Detector, ...]:
    return (
        Detector("ip", r"[0-9]+(?:\.[0-9]+){3,}", partial(_ipv4, examples)),
        Detector("ip", _IPV6, partial(_ipv6, examples)),
    )
