"""Keys and passwords that are known by where they stand: after a name such as `api_key`, in a URL or in a command."""

import re
from collections.abc import Iterator

from curation_assets.text.pii.credentials import PLACEHOLDER
from curation_assets.text.pii.detector import Detector, Span, follows, precedes
from curation_assets.text.pii.randomness import is_random


def _in_three_cases(words: str) -> str:
    """Polars finds plain words much faster than a pattern that ignores case."""
    return "|".join(f"{word}|{word.title()}|{word.upper()}" for word in words.split())


_NAME = _in_three_cases("key token secret password passwd passphrase pass pwd credential auth")
_NAME_ENDING = (
    rf"[sS]?(?:[_.-]?(?:{_in_three_cases('base64 base value string str hex prod live dev test')}|[0-9]{{1,2}}))?"
)
_QUOTE = r"""\\?["'`]"""
_TYPE = r"(?:: ?(?:&'static |&)?(?:str|[Ss]tring)\??| As String| string|\[[0-9]{0,4}\])"
# What stands between a name and its value, in the languages and formats that people write.
_LINKS = {
    # name = v    "name": v    name: str = v    cfg["name"] = v    **name:** v    getenv("NAME") or v
    "operator": rf"(?:{_QUOTE}|\*\*)?[\])]?{_TYPE}?[ \t]{{0,40}}(?:=>|:=|\?=|<-|={{1,3}}|:|：|\|\||\?\?| or )(?:\*\*)?"
    r"(?:[ \t]{0,40}|[ (|>-]{0,3}\r?\n[ \t]{1,40})",
    # key="name" value=v    name: NAME / value: v    <key>name</key><string>v    variable "name" { default = v
    "pair": rf"(?:{_QUOTE}|</[a-zA-Z]{{3,10}}>)?[,{{\s]{{0,60}}(?:{_QUOTE}|<)?"
    rf"(?:[Vv]alue|ParameterValue|content|default|string)(?:(?:{_QUOTE})? {{0,20}}[=:] {{0,20}}|>)",
    "element": r"""["']?>\s{0,40}(?:<!\[CDATA\[)?""",
    # put("name", v)    setName(v)
    "argument": rf"{_QUOTE},\s{{0,40}}(?:default ?= ?)?|\(\s{{0,40}}",
    # #define NAME v    ENV NAME v    --name v    the name is v    | name | v |
    "space": r"(?: is:?| {1,20}\|)?[ \t]{1,40}",
}
_BARE = r"[A-Za-z0-9_+/.~!@#$%^*-]"
_VALUE = rf"""(?:[bruL@]?(?P<quote>{_QUOTE})(?P<quoted>[!#-&(-\[\]-_a-~]{{6,}})|(?P<bare>{_BARE}{{8,}}=*))"""
_ASSIGNMENT = "(?P<name>{}){}(?:{}){}".format(
    _NAME, _NAME_ENDING, "|".join(f"(?P<{link}>{pattern})" for link, pattern in _LINKS.items()), _VALUE
)

_SECRET_KEY = (
    r"(?:(?:api|access|secret|private|auth|app|account|client|consumer|licen[cs]e|master|subscription|signing"
    r"|encryption).?|[?&]|[a-z0-9][_.-]|(?-i:[a-z0-9](?=K)))key\Z"
)
_PUBLIC = (
    r"(?:public|pub|publishable|site|cache|hash|primary|foreign|sort|partition|row|object|idempotency|page|skip|next"
    r"|continuation|request|change|update|result|gpg|host|websocket)[_. -]?(?:key_?)?\Z"
)
# A template, an environment variable, a URL, a path, a pattern, a file's name, a constant or a contract's address.
_REFERENCE = re.compile(
    r"\$[{(]|\{\{|#\{|%\(|%[sd]\b|\{\w*\}|<[\w -]+>|://|\(\?:|\A(?:\$[A-Za-z_]\w*|%\w+%|[~.]{0,2}/[a-z._/-]{4}.*|arn:.*|0x(?:\w{40}|\w{1,16})"
    r"|.*\.(?:pem|key|json|txt|crt|p12|pub|png|jpg|html?|js))\Z"
)
_STAND_IN = re.compile(
    r"(?i)(?:(?:my|the|a|some|new|old|top|super|wrong|bad|db|user(?:name)?|test(?:ing)?|dummy|fake|example|sample"
    r"|foo|bar|baz|tiger|guest|pass(?:word|wd|phrase)?|pwd?|secret|token|key|x+|\*+)[_.-]?){1,4}(?:\d|12\d{0,7})?!?"
)
_DATABASE_SETTING = r"(?:server|host|source|database|dbname|catalog|user(?: ?id|name)?|uid)=[^\n]*[; &]\Z"
_FIRST_ARGUMENT = r"""[({]\s*["'][\w.:-]*\Z"""
_COMMAND_OR_DIRECTIVE = r"(?:--[\w-]*|(?-i:#define|ENV|ARG|setx?|setenv) +\w*|login \S+ |require)\Z"


def _is_stand_in(value: str) -> bool:
    return bool(PLACEHOLDER.search(value) or _REFERENCE.search(value) or _STAND_IN.fullmatch(value))


def _is_chosen_password(value: str) -> bool:
    """People choose words with digits or symbols added. Words alone are more often a label or a variable."""
    has_extras = re.search(r"[A-Za-z][\d!#$%&*]|[\d!#$%&][A-Za-z]|[A-Za-z]@[A-Za-z]|[A-Za-z][_.-]\d\d", value)
    return bool(has_extras) or is_random(value)


def _is_password(text: str, match: re.Match[str], value: str) -> bool:
    if match["space"] and not precedes(_COMMAND_OR_DIRECTIVE, text, match.start()):
        is_stated = match["name"].lower() != "pass" and (match["quote"] in ("'", '"') or "is" in match["space"])
        return _is_chosen_password(value) if is_stated else len(value) >= 10 and is_random(value)
    if match["quote"]:
        return _is_chosen_password(value)
    if match["operator"] == "=" and precedes(_DATABASE_SETTING, text, match.start(), 120):
        return not re.fullmatch(r"\w+\.[\w.]+", value)
    # Without quotes, code names a variable here, but a file of settings gives the password itself.
    is_setting = not match["operator"] or (match["operator"] == "=" and match["name"].isupper())
    is_variable = re.fullmatch(r"[$*@]?[A-Za-z_.]+\d?[A-Za-z_.-]*|\w+(?:[_./]\w+)+", value)
    return is_random(value) or (_is_chosen_password(value) and (is_setting or not is_variable))


def _is_given(text: str, match: re.Match[str]) -> bool:
    """Whether the value is really given to the name, and is not the next item of a list or a call's result."""
    if match["argument"]:
        is_call = match["argument"].startswith("(") or precedes(_FIRST_ARGUMENT, text, match.start(), 80)
        return is_call and bool(match["quote"])
    if match["element"]:
        return follows(r"\s*<|\]\]>", text, match.end())
    return bool(match["quote"]) or not follows(r"[(\[]", text, match.end())


def _is_secret(text: str, match: re.Match[str], value: str) -> bool:
    name, first = match["name"].lower(), match.start()
    if not _is_given(text, match) or _is_stand_in(value):
        return False
    if name.startswith("p"):
        is_other_word = match["name"] == "pass" and precedes(r"(?<!require)(?<!db)(?<!user)(?<=[a-z])\Z", text, first)
        return not is_other_word and _is_password(text, match, value)
    return (
        len(value) >= 16
        and (name != "key" or precedes(_SECRET_KEY, text, match.end("name"), 18))
        and not precedes(_PUBLIC, text, first, 18)
        and is_random(value)
    )


def _assigned(text: str, start: int, end: int) -> Iterator[Span]:
    assignment = re.compile(_ASSIGNMENT)
    # Each name in the stretch is tried, because in key="ApiKey" value="..." one name is the value of another.
    for name in re.compile(_NAME).finditer(text, start, end):
        if match := assignment.match(text, name.start()):
            value = match["quoted"] or match["bare"].rstrip(".")
            if _is_secret(text, match, value):
                first = match.start("quoted" if match["quote"] else "bare")
                yield first, first + len(value)


_USER = r"[A-Za-z0-9_.%@+-]*"
_IN_URL = rf"""://{_USER}:(?P<password>[!#-&(-.0-;=?-Z^-z~/]{{3,200}})@"""


def _url_passwords(text: str, start: int, end: int) -> Iterator[Span]:
    first = text.index(":", start + 1) + 1
    # A password may hold an @, but it ends before the path that follows the host.
    password = re.sub(r"@[^@]*[/?,].*", "", text[first : end - 1])
    is_port = re.match(r"\d{2,5}(?:[/?#,]|\Z)", password)
    if not (is_port or _is_stand_in(password)):
        yield first, first + len(password)


_WORD = r"""(?P<password>[!#-&(-_a-~]{4,})"""
_STRING = r"""["'][^"'\n]{1,80}["'], ?"""
_IN_COMMANDS = (
    rf"""curl (?:[^\n]|\\\r?\n){{0,300}}?(?:-u ?|--user[ =])["']?[^\s:"']*:{_WORD}""",
    r"""curl (?:[^\n]|\\\r?\n){0,300}?(?:-u ?|--user[ =])["']?(?P<password>[A-Za-z0-9_-]{20,}):""",
    rf"""mysql(?:dump|admin)?(?: [^\n]{{0,120}}?)? -p["']?{_WORD}""",
    rf"""(?:sshpass|docker login[^\n]{{0,120}}?) -p ?["']?{_WORD}""",
    rf"""(?:IDENTIFIED BY|identified by) ["']{_WORD}""",
    rf"""(?:auth ?= ?|Auth|Credentials?|login|authenticate)\({_STRING}["']{_WORD}""",
    rf"""(?:getConnection|mysqli?_connect|mysqli|PDO)\((?:{_STRING}|[$\w]{{1,40}}, ?){{2}}["']{_WORD}""",
)
_COMMAND = (
    r"curl |mysql(?:dump|admin)? -|sshpass |docker login|IDENTIFIED BY|identified by"
    r"""|(?:auth ?= ?|Auth|Credentials?|login|authenticate)\(["']|(?:getConnection|mysqli?_connect|mysqli|PDO)\("""
)


def _command_passwords(text: str, start: int, end: int) -> Iterator[Span]:
    for pattern in _IN_COMMANDS:
        match = re.compile(pattern).match(text, start)
        if match and not _is_stand_in(match["password"]) and _is_chosen_password(match["password"]):
            yield match.span("password")


ASSIGNED = Detector("secret", _ASSIGNMENT, _assigned)
URL_PASSWORD = Detector("secret", _IN_URL, _url_passwords)
COMMAND_PASSWORD = Detector("secret", _COMMAND, _command_passwords)
