"""E-mail addresses and public IP addresses."""

import ipaddress
import re
from collections.abc import Iterator

from curation_assets.text.pii.detector import Detector, Span, follows, precedes, within

# Latin, Greek and Cyrillic only: in scripts without spaces, the sentence around an address touches it.
_LETTER = "A-Za-zÀ-ÖØ-öø-ɏΆ-ӿ"
_AT = r"(?:@|＠|%40|&#0?64;| @ | ?[\[({](?:at|AT|@)[\])}] ?)"
_DOT = r"(?:\.| ?[\[({](?:dot|DOT|\.)[\])}] ?)"
_COMMON_ENDING = "(?:com|org|net|edu|gov)"
_LABEL = rf"[0-9{_LETTER}][0-9{_LETTER}-]{{0,62}}"
_DOMAIN = rf"(?P<at>{_AT})(?P<host>(?:{_LABEL}{_DOT}){{1,8}}(?P<ending>xn--[a-z0-9]+|[{_LETTER}]{{2,24}}))"
_MAILBOX_PART = rf"[0-9{_LETTER}_%+-]++"
# It starts only where a word does, which keeps the search backwards from the @ short. Papers write {ann,bob}@host.
_MAILBOX = (
    rf"(?:(?<![0-9{_LETTER}_%+-]){_MAILBOX_PART}(?:(?:{_DOT}|'|\\_){_MAILBOX_PART}){{0,8}}\.?"
    rf"|\{{(?=[^}}]*[,|]){_MAILBOX_PART}(?:[.,|] ?{_MAILBOX_PART})+\\?\}})\Z"
)
_FILE_OR_UNIT = r"(?i)png|jpe?g|gif|svg|webp|avif|pdf|js|css|json|ya?ml|service|weight|shape|data"


def _is_host(text: str, domain: re.Match[str]) -> bool:
    """Not an image for dense screens (logo@2x.png), a systemd unit or a matrix product (x@self.weight)."""
    host, ending = domain["host"], domain["ending"]
    if re.fullmatch(_COMMON_ENDING, ending, re.IGNORECASE):
        return True
    if ending == "mT" or re.fullmatch(_FILE_OR_UNIT, ending) or re.fullmatch(r"\d\d?\.[ap]m", host):
        return False
    if len(ending) == 2 and ending.islower() and not (domain["at"] == " @ " and "." not in host[:-3]):
        return True
    is_code = domain["at"] == " @ " or host.startswith(("self.", "np.", "torch.", "jnp."))
    return not (is_code or follows(r"[(_]", text, domain.end()))


def _emails(text: str, start: int, end: int) -> Iterator[Span]:
    for domain in within(_DOMAIN, text, start, end):
        mailbox = _is_host(text, domain) and re.search(_MAILBOX, text[max(domain.start() - 128, 0) : domain.start()])
        if mailbox and mailbox[0] != "git":  # git@host is a repository's address.
            first = domain.start() - len(mailbox[0])
            # In b'x@y.org' the quote opens a string, and in \nx@y.org the n ends a line.
            prefix = re.match(r"[nrt](?=.)" if text[first - 1 : first] == "\\" else r"[bfru]{1,2}'", mailbox[0])
            yield first + (prefix.end() if prefix else 0), domain.end()


_IN_WORDS = rf" (?:at|AT) (?:[A-Za-z0-9-]+ (?:dot|DOT) )+(?:{_COMMON_ENDING}|COM|ORG|NET|EDU|uk|de|fr|ca|au|io)"


def _emails_in_words(text: str, start: int, end: int) -> Iterator[Span]:
    """`ann at example dot org`. Sites are read out in the same way, but after a word such as "us"."""
    mailbox = re.search(
        r"(?<![\w.+-])[\w.+-]++(?: (?:dot|DOT) [\w+-]++)*\Z", before := text[max(start - 64, 0) : start]
    )
    is_prose = mailbox and re.fullmatch(
        r"(?i)us|me|it|them|more|out|online|website|look\w*|found|available", mailbox[0]
    )
    if mailbox and not (is_prose or text.startswith(" at the ", start) or follows(r"\w", text, end)):
        yield start - len(before) + mailbox.start(), end


_IPV4 = r"(?<![0-9A-Za-z_])(?<![0-9A-Za-z]\.)(?:[0-9]{1,3}\.){3}[0-9]{1,3}(?![0-9A-Za-z_]|\.[0-9])"
_VERSION_BEFORE = (
    r"(?:(?:version\w*|\b(?:ver|v|rev|build|firmware|section|sec|chapter|clause|paragraph|figure|ec|oid))"
    r"\W{0,4}(?:(?:is|to|number)\W{1,3})?|§ ?)\Z"
)
_MAYBE_VERSION_BEFORE = r"(?:\b(?:release|patch|update|driver|table)\W{0,4}|(?<!ip)[=~<>]=|(?<![/.\w])[a-z]\w*/)\Z"
_NETWORK_WORD = (
    r"(?<![a-z])(?:ips?|ipv4|inet|addr|address\w*|host\w*|(?:name)?server\w*|dns|ping|proxy|gateway|sshd?"
    r"|log(?:ged.)?in|connect\w*|requests?|traffic)(?![a-z])|//\Z"
)


def _is_public(address: str) -> bool:
    try:
        parsed = ipaddress.ip_address(address)
    except ValueError:
        return False
    return parsed.is_global and not parsed.is_multicast


def _looks_like_version(parts: list[int]) -> bool:
    """Versions and section numbers have small parts, which few addresses have."""
    first, second, third, fourth = parts
    if first == second == 8 and third == fourth:  # Google's name servers.
        return False
    return max(first, second, third) < 20 or (second == 0 and third < 20) or (first < 40 and max(parts[1:]) < 10)


def _ipv4(text: str, start: int, end: int) -> Iterator[Span]:
    for match in within(_IPV4, text, start, end):
        if not _is_public(match[0]) or precedes(_VERSION_BEFORE, text, match.start(), 24):
            continue
        parts = [int(part) for part in match[0].split(".")]
        if sum(part > 30 for part in parts) < 3 and precedes(_MAYBE_VERSION_BEFORE, text, match.start(), 24):
            continue
        # A port follows it, or the rest of a line of an access log.
        in_context = precedes(_NETWORK_WORD, text, match.start()) or follows(r":\d\d| - -", text, match.end())
        if in_context or not _looks_like_version(parts):
            yield match.span()


# Public addresses lie in 2000::/3, which rules out slices (a[1::2]), times and C++ scopes.
_IPV6 = r"[23][0-9A-Fa-f]{3}:[0-9A-Fa-f]{1,4}(?::[0-9A-Fa-f]{0,4}){2,7}"


def _ipv6(text: str, start: int, end: int) -> Iterator[Span]:
    for match in within(rf"(?<![0-9A-Za-z]){_IPV6}(?![0-9A-Za-z])", text, start, end):
        address = match[0] if match[0].endswith("::") else match[0].rstrip(":")
        if _is_public(address):
            yield match.start(), match.start() + len(address)


EMAIL = Detector("email", rf"{_AT}(?:[0-9{_LETTER}-]+{_DOT})+[0-9{_LETTER}-]+", _emails)
EMAIL_IN_WORDS = Detector("email", _IN_WORDS, _emails_in_words)
IPV4 = Detector("ip", r"[0-9]+(?:\.[0-9]+){3,}", _ipv4)
IPV6 = Detector("ip", _IPV6, _ipv6)
