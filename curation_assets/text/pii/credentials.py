"""Credentials that are known by their own form: private keys, and the tokens of well-known services."""

import re
from collections.abc import Iterator

from curation_assets.text.pii.detector import Detector, Span, precedes
from curation_assets.text.pii.randomness import is_random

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


_TOKENS = (
    r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}|LTAI[A-Za-z0-9]{12,20}|AKID[A-Za-z0-9]{32}",  # AWS, Alibaba, Tencent
    r"gh[pousr]_[A-Za-z0-9]{30,}|github_pat_[A-Za-z0-9_]{40,}",  # GitHub
    r"gl(?:pat|dt|rt|ptt|oas|sa)[_-][A-Za-z0-9_-]{20,}|glc_[A-Za-z0-9+/]{32,}=*",  # GitLab, Grafana
    r"(?:xox[abeoprs]|xapp)-[A-Za-z0-9-]{20,}|hooks\.slack\.com/services/[A-Za-z0-9/]{30,}",  # Slack
    r"discord(?:app)?\.com/api/webhooks/[0-9]{17,}/[A-Za-z0-9_-]{60,}",  # Discord
    r"[sr]k_(?:live|test|prod)_[A-Za-z0-9]{16,}|whsec_[A-Za-z0-9]{24,}",  # Stripe
    r"sq0(?:atp|csp)-[A-Za-z0-9_-]{22,}|shp(?:at|ss|ca|pa)_[A-Fa-f0-9]{32}",  # Square, Shopify
    r"sk-(?:(?:proj|ant|svcacct|admin|or)-[A-Za-z0-9_-]{32,}|[A-Za-z0-9]{32,})",  # OpenAI, Anthropic
    r"(?:gsk_|xai-|pplx-|r8_|hf_|api_org_|nvapi-|tvly-)[A-Za-z0-9]{30,}",  # Other hosts of models
    r"AIza[A-Za-z0-9_-]{35}|GOCSPX-[A-Za-z0-9_-]{28}|ya29\.[A-Za-z0-9_-]{30,}",  # Google
    r"npm_[A-Za-z0-9]{36}|pypi-Ag[A-Za-z0-9_-]{50,}|rubygems_[a-f0-9]{48}|dckr_pat_[A-Za-z0-9_-]{27}",  # Registries
    r"SG\.[A-Za-z0-9_-]{22}\.[A-Za-z0-9_-]{43}|xkeysib-[a-f0-9]{64}-[A-Za-z0-9]{16}",  # SendGrid, Brevo
    r"key-[a-f0-9]{32}|SK[a-f0-9]{32}",  # Mailgun, Twilio
    r"do[opr]_v1_[a-f0-9]{64}|dapi[a-f0-9]{32}|sbp_[a-f0-9]{40}",  # DigitalOcean, Databricks, Supabase
    r"hv[sbr]\.[A-Za-z0-9_-]{24,}|dp\.(?:pt|st|ct)\.[A-Za-z0-9_.-]{40,}",  # Vault, Doppler
    r"ATATT3[A-Za-z0-9_=-]{100,}|PMAK-[a-f0-9]{24}-[a-f0-9]{34}",  # Atlassian, Postman
    r"(?:lin_api|ntn|sntry[su])_[A-Za-z0-9+/=_]{40,}|NRAK-[A-Z0-9]{27}",  # Linear, Notion, Sentry, New Relic
    r"AGE-SECRET-KEY-1[A-Z0-9]{58}",  # age
    r"eyJ[A-Za-z0-9_-]{10,}\.eyJ[A-Za-z0-9_-]{10,}\.[A-Za-z0-9_-]{10,}",  # JSON web tokens
)
PLACEHOLDER = re.compile(
    r"(?i)x{6}|\*{3}|\.{3}|your.?(?:api|key|token|secret|pass)|placeholder|change.?(?:me|it|this)|redacted"
)


def _tokens(text: str, start: int, end: int) -> Iterator[Span]:
    # A letter or digit before it means that the prefix is chance, unless that ends an escape such as \n or %20.
    is_inside_word = precedes(r"[0-9a-z]\Z", text, start, 1) and not precedes(r"(?:\\.|%..)\Z", text, start, 3)
    if not (is_inside_word or PLACEHOLDER.search(text, start, end)):
        yield start, end


def _telegram_tokens(text: str, start: int, end: int) -> Iterator[Span]:
    """The bot's number comes first, but a scan that starts at the colon is much faster."""
    if number := re.compile(r"(?<![0-9])[0-9]{8,10}\Z").search(text, max(start - 11, 0), start):
        yield number.start(), end


def _authorizations(text: str, start: int, end: int) -> Iterator[Span]:
    first = text.rindex(" ", start, end) + 1
    if is_random(text[first:end]) and not PLACEHOLDER.search(text, first, end):
        yield first, end


PRIVATE_KEY = Detector("secret", _KEY_HEADER, _private_keys)
# Polars skips ahead to a pattern's first letters only while there are few of them, so five scans beat one.
TOKENS = [Detector("secret", "|".join(_TOKENS[first::5]), _tokens) for first in range(5)]
TELEGRAM_TOKEN = Detector("secret", r":AA[A-Za-z0-9_-]{33}", _telegram_tokens)
AUTHORIZATION = Detector("secret", r"(?:Bearer|bearer|Basic|OAuth|SSWS) [A-Za-z0-9_+/.~-]{16,}=*", _authorizations)
