"""Private keys, API tokens and passwords, as they leak in code."""

import re
from collections.abc import Iterator

from curation_assets.text.pii.detector import Detector, Span, follows, precedes, within

_KEY_HEADER = r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
# What stands between lines of a key, also where a program holds it in string literals or comments.
_LINE_BREAK = r"(?:\\[nr]|[\s\"'`,+#>*\\]){0,80}"
_KEY_BODY = (
    rf"(?:{_LINE_BREAK}(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]{{1,80}}){{0,4}}"
    rf"(?:{_LINE_BREAK}[A-Za-z0-9/][A-Za-z0-9+/=]{{19,}})+"
    rf"(?:(?:{_LINE_BREAK}[A-Za-z0-9/=][A-Za-z0-9+/=]{{0,18}}(?![A-Za-z0-9+/=])){{0,2}}"
    rf"{_LINE_BREAK}-----END [A-Z0-9 ]{{0,20}}PRIVATE KEY(?: BLOCK)?-----)?"
)


def _private_keys(text: str, start: int, end: int) -> Iterator[Span]:
    """A header with no key after it is a parser's constant, and stays."""
    if body := re.compile(_KEY_BODY).match(text, end):
        yield start, body.end()


_TOKEN = "|".join(
    (
        r"(?:AKIA|ASIA)[A-Z0-9]{16}",  # AWS
        r"gh[pousr]_[A-Za-z0-9]{30,}|github_pat_[A-Za-z0-9_]{40,}|glpat-[A-Za-z0-9_-]{20,}",  # GitHub, GitLab
        r"xox[abeprs]-[A-Za-z0-9-]{20,}|hooks\.slack\.com/services/[A-Za-z0-9/]{30,}",  # Slack
        r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}|whsec_[A-Za-z0-9]{24,}",  # Stripe
        r"sk-(?:(?:proj|ant|svcacct|admin|or)-[A-Za-z0-9_-]{32,}|[A-Za-z0-9]{32,})",  # OpenAI, Anthropic
        r"AIza[A-Za-z0-9_-]{35}|GOCSPX-[A-Za-z0-9_-]{28}|ya29\.[A-Za-z0-9_-]{30,}",  # Google
        r"hf_[A-Za-z0-9]{30,}|npm_[A-Za-z0-9]{36}|pypi-AgE[A-Za-z0-9_-]{50,}",  # Hugging Face, npm, PyPI
        r"SG\.[A-Za-z0-9_-]{22}\.[A-Za-z0-9_-]{43}|shp(?:at|ss)_[a-f0-9]{32}",  # SendGrid, Shopify
        r"gsk_[A-Za-z0-9]{48,}|do[opr]_v1_[a-f0-9]{64}|[0-9]{8,10}:AA[A-Za-z0-9_-]{33}",  # Groq, DigitalOcean, Telegram
        r"eyJ[A-Za-z0-9_-]{10,}\.eyJ[A-Za-z0-9_-]{10,}\.[A-Za-z0-9_-]{10,}",  # JSON web tokens
    )
)
_PLACEHOLDER = r"(?i)x{6}|\*{3}|your.?(?:api|key|token|secret|pass)|placeholder|change.?me"


def _tokens(text: str, start: int, end: int) -> Iterator[Span]:
    if not precedes(r"(?<!\\)(?<!bo)[0-9a-z]\Z", text, start, 1) and not re.search(_PLACEHOLDER, text[start:end]):
        yield start, end


# Spelt out by case: the engine finds plain words much faster than case-blind ones.
_NAMES = "|".join(
    f"{word}|{word.title()}|{word.upper()}" for word in ("key", "token", "secret", "password", "passwd", "pass", "pwd")
)
# `name = `, `"name": `, `name: str = `, `('NAME', `, `<name>` and `--name `.
_GIVEN = r"""(?:(?:\\?["'])?\]?(?:: ?(?:str|[Ss]tring))? {0,20}(?:=>|:=|=|:) {0,20}|["'], ?|>| )"""
_BARE = r"[A-Za-z0-9_+/.~!@#$%^*-]"
_ASSIGNMENT = rf"""({_NAMES})({_GIVEN})(?:\\?(["'`])((?:{_BARE}|[&()=?]){{8,}})|({_BARE}{{8,}}=*))"""
_KEY_OF_SERVICE = (
    r"(?:(?:api|access|secret|private|auth|app|account|client|consumer|license|master|subscription|signing|encryption)"
    r".?|[?&]|(?-i:[A-Z]_))\Z"
)
_NOT_SECRET = r"(?:public|pub|publishable|site|cache|hash)_?(?:key_?)?\Z"


def _is_random(value: str, least_turns: int) -> bool:
    """It keeps turning between letters, digits and capitals, and is not made of words."""
    turns = len(re.findall(r"[A-Za-z][0-9]|[0-9][A-Za-z]|[a-z][A-Z](?![a-z]{2})", value))
    is_name = least_turns > 1 and 2 * len("".join(re.findall(r"[A-Z]?[a-z]{4,}", value))) > len(value)
    return (turns >= least_turns and not is_name) or bool(re.fullmatch(r"(?=.*[a-f])(?=.*\d)[0-9a-f]{32,}", value))


def _assigned(text: str, start: int, end: int) -> Iterator[Span]:
    """A random-looking value given to a name such as `api_key`. Variables, calls and paths stay."""
    for match in within(_ASSIGNMENT, text, start, end):
        name, given, quote, first = match[1].lower(), match[2], match[3], match.start()
        value = match[4] or match[5]
        if (
            (name == "key" and not precedes(_KEY_OF_SERVICE, text, first, 14))
            or (match[1] == "pass" and precedes(r"[a-z]\Z", text, first, 1))
            or precedes(_NOT_SECRET, text, first, 16)
            or (given == " " and not precedes(r"--[\w-]*\Z", text, first, 24))
            or ("," in given and not (quote and match[1].isupper()))
            or re.search(_PLACEHOLDER, value)
            or follows(r"[(\[]", text, match.end())
        ):
            continue
        is_password = name.startswith("p") and (quote or not re.search(r"[_./]", value))
        if _is_random(value, 1 if quote else 2) if is_password else len(value) >= 16 and _is_random(value, 4):
            yield match.end() - len(value), match.end()


def _authorizations(text: str, start: int, end: int) -> Iterator[Span]:
    first = text.rindex(" ", start, end) + 1
    if _is_random(text[first:end], 4) and not re.search(_PLACEHOLDER, text[first:end]):
        yield first, end


def _url_passwords(text: str, start: int, end: int) -> Iterator[Span]:
    first = text.index(":", start + 1) + 1
    if not re.fullmatch(r"(?i)pass(?:word|wd)?|pwd?|secret|\d{2,5}(?:/.*)?|[$%].*|\*+|x+", text[first : end - 1]):
        yield first, end - 1


PRIVATE_KEY = Detector("secret", _KEY_HEADER, _private_keys)
TOKEN = Detector("secret", _TOKEN, _tokens)
ASSIGNED = Detector("secret", _ASSIGNMENT, _assigned)
AUTHORIZATION = Detector(
    "secret", r"(?:Bearer|Basic|Authorization: [Tt]oken) [A-Za-z0-9_+/.~-]{16,}=*", _authorizations
)
URL_PASSWORD = Detector("secret", r"://[A-Za-z0-9_.%-]*:[A-Za-z0-9_.%!$&*+=~^#/-]{3,}@", _url_passwords)
