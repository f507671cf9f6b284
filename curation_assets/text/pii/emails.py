"""E-mail addresses, also in the spellings that are meant to hide them."""

import re
from collections.abc import Iterator
from functools import cache, partial

from curation_assets.text.pii.detector import Detector, Span, follows, precedes, within
from curation_assets.text.urls import public_suffixes

# Latin, Greek and Cyrillic only: in scripts without spaces, the sentence around an address touches it.
_LETTER = "A-Za-zÀ-ÖØ-öø-ɏΆ-ӿ"
_AT_SIGNS = "@ ?", r"%40|&#0?64;|[\[({](?:at|AT|@)[\])}] ?"
_AT = f"(?:{'|'.join(_AT_SIGNS)})"
_DOT = r"(?:\.| ?[\[({](?:dot|DOT|\.)[\])}] ?)"
_COMMON_ENDING = "(?:com|org|net|edu|gov)"
_LABEL = rf"[0-9{_LETTER}][0-9{_LETTER}-]{{0,62}}"
_DOMAIN = rf"(?P<at> ?{_AT})(?P<host>(?:{_LABEL}{_DOT}){{1,8}}(?P<ending>xn--[a-z0-9]+|[{_LETTER}]{{2,24}}))"
_MAILBOX_PART = rf"[0-9{_LETTER}_%+-]++"
# It starts only where a word does, which keeps the search backwards from the @ short. Papers write {ann,bob}@host.
_MAILBOX = (
    rf"(?:(?<![0-9{_LETTER}_%+-]){_MAILBOX_PART}(?:(?:{_DOT}|'|\\_){_MAILBOX_PART}){{0,8}}\.?"
    rf"|\{{(?=[^}}]*[,|]){_MAILBOX_PART}(?:[.,|] ?{_MAILBOX_PART})+\\?\}})\Z"
)
_PROVIDER = r"(?i)(?:gmail|googlemail|yahoo|hotmail|outlook|icloud|aol|protonmail|gmx|yandex)\b"
_GLUED = rf"(.*\.(?:{_COMMON_ENDING}|[a-z]{{2}}))(?:\.?[A-Z]|\.)[A-Za-z]*"
_PRIVATE_ENDINGS = ("local", "localdomain", "internal", "lan", "corp", "example", "test", "invalid", "localhost")
_EXAMPLE_HOST = r"(?i)(?:.*\.)?(?:example\.(?:com|org|net|edu)|example|test|invalid|localhost)"
# These are top-level domains too, but far more often the ending of a file or the attribute of an array.
_FILE_OR_ATTRIBUTE = r"(?i)zip|mov|data|dot|map|target|size|py|md|sh"


@cache
def _top_level_domains() -> frozenset[str]:
    return frozenset(suffix.rpartition(".")[2] for suffix in public_suffixes().tlds).union(_PRIVATE_ENDINGS)


def _is_ending(label: str) -> bool:
    return bool(re.fullmatch(rf"(?i){_COMMON_ENDING}|xn--.*", label)) or label.lower() in _top_level_domains()


def _host_length(host: str) -> int:
    """How much of it is a host's name. A sentence may follow without a space, as in `example.org.Then`."""
    labels = list(re.finditer(rf"(?<=[. \])}}])[0-9{_LETTER}-]+", host))
    last = labels[-1][0]
    is_ending = _is_ending(last)
    if (not is_ending or last.istitle()) and (glued := re.fullmatch(_GLUED, host)):
        return glued.end(1)
    # At a well-known provider, a mistyped ending still gives the address away.
    return len(host) if is_ending or re.match(_PROVIDER, host) or re.match(_COMMON_ENDING, last) else 0


def _is_look_alike(text: str, mailbox: str, domain: re.Match[str]) -> bool:
    """A product of matrices (x@self.weight), a Kotlin label (this@Gauge.name), an image (logo@2x.png) or a site."""
    host, ending = domain["host"], domain["ending"]
    # `%@gmail.com` is a pattern of SQL, and `aes256-gcm@openssh.com` one of SSH's algorithms.
    if not re.search(r"[^\W_]", mailbox) or ("-" in mailbox and host in ("openssh.com", "libssh.org")):
        return True
    if domain["at"] in (" @", "@ ") or (domain["at"] == " @ " and host.startswith("www.")):
        # "Follow @bbc.co.uk" and "find us @ www.bbc.co.uk" name sites.
        return host.startswith("www.") or not precedes(r"mail\b.*\w\Z(?<!\b(?:us|me))", text, domain.start(), 60)
    if re.search(rf"(?i)\W{_COMMON_ENDING}\b", host) or re.match(_PROVIDER, host):
        return False
    return bool(
        mailbox in ("this", "super", "return", "break", "continue")
        or re.fullmatch(r"\d+x?\.\w+|(?:self|np|torch|jnp)\.\w+|.*\.mT", host)
        or (re.fullmatch(_FILE_OR_ATTRIBUTE, ending) and not precedes(_WRITING, text, domain.start(), 60))
        or (domain["at"] == " @ " and not (len(ending) == 2 and host.count(".") > 1))
        or follows(r"[(_\[]", text, domain.end())
        or (len(ending) > 2 and min(len(mailbox), host.find(".")) == 1 and ending not in _PRIVATE_ENDINGS)
    )


def _emails(examples: bool, text: str, start: int, end: int) -> Iterator[Span]:
    for domain in within(_DOMAIN, text, max(start - 1, 0), end):
        mailbox = re.search(_MAILBOX, text[max(domain.start() - 128, 0) : domain.start()])
        if (
            not mailbox or mailbox[0] == "git" or _is_look_alike(text, mailbox[0], domain)
        ):  # git@host names a repository.
            continue
        first, length = domain.start() - len(mailbox[0]), _host_length(domain["host"])
        is_password = precedes(r"://[^\s/:]*:[^\s/]*\Z", text, first, 100)
        if length and not is_password and (examples or not re.fullmatch(_EXAMPLE_HOST, domain["host"][:length])):
            # In b'x@y.org' the quote opens a string, and in \nx@y.org the n ends a line.
            prefix = re.match(r"[nrt](?=.)" if text[first - 1 : first] == "\\" else r"[bfru]{1,2}'", mailbox[0])
            yield first + (prefix.end() if prefix else 0), domain.start("host") + length


_IN_WORDS = rf" (?:at|AT) (?:[A-Za-z0-9-]+ (?:dot|DOT) )+(?:{_COMMON_ENDING}|COM|ORG|NET|EDU|uk|de|fr|ca|au|io)"
_WRITING = r"mail|\b(?:contact\w*|write|reach\w*|send\w*|address|authors?|questions?|enquiries|inquiries)\b"
_PROSE = (
    r"(?i)us|me|it|them|him|her|more|out|up|now|here|online|(?:web)?site|page|blog|store|found|available|sold|bought"
    r"|work|job|shop|buy|look|is|are|was|were|\w{3,}(?:ed|ing)"
)


def _emails_in_words(text: str, start: int, end: int) -> Iterator[Span]:
    """`ann at example dot org`. Sites are read out in the same way, so something else must speak for an address."""
    before, host = text[max(start - 64, 0) : start], text[start + len(" at ") : end]
    mailbox = re.search(r"(?<![\w.+-])[\w.+-]++(?: (?:dot|DOT) [\w+-]++)*\Z", before)
    if not mailbox or re.match(r"(?:an?|the|www) ", host) or follows(r"\w", text, end):
        return
    first = start - len(before) + mailbox.start()
    is_certain = text.startswith(" AT", start) or re.search(r"\w[._\d]\w|\D\d+\Z| dot ", mailbox[0])
    is_likely = (
        re.match(_PROVIDER, host)
        or host.count(" dot ") > 1
        or precedes(_WRITING, text, first, 60)
        or (mailbox[0].islower() and host.islower() and not precedes(r"(?<!\bto)(?<=\w) \Z", text, first, 1))
    )
    if is_certain or (is_likely and not re.fullmatch(_PROSE, mailbox[0])):
        yield first, end


def email_detectors(examples: bool) -> tuple[Detector, ...]:
    """A hint for the sign and one for its disguises scan ten times faster than one for both."""
    host, find = rf"(?:[0-9{_LETTER}-]+{_DOT})+[0-9{_LETTER}-]+", partial(_emails, examples)
    written = (Detector("email", f"(?:{sign}){host}", find) for sign in _AT_SIGNS)
    return *written, Detector("email", _IN_WORDS, _emails_in_words)
