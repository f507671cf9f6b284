"""One spelling for each language, whether a model or a user writes `en`, `eng`, `en-GB` or `eng_Latn`."""

import re
from collections.abc import Collection, Mapping
from difflib import get_close_matches
from functools import cache
from typing import NamedTuple, TypeVar

from curation_assets.resources.errors import RecipeError

T = TypeVar("T")

UNDETERMINED, ANY_LANGUAGE = "und", "*"
_TAG = re.compile(r"([a-z]{2,3})(?:[_-]([a-z]{4}))?(?:[_-](?:[a-z]{2}|\d{3}))?", re.IGNORECASE | re.ASCII)
_ALIASES = {"iw": "he", "jw": "jv", "nb": "no", "nob": "no", "fil": "tl", "tgl": "tl", "hbs": "sh", "un": UNDETERMINED}
_ALIASES |= {"pbt": "ps", "xx": UNDETERMINED, "xxx": UNDETERMINED}
# What the models write where Unicode's likely script is only one of several.
_USUAL_SCRIPTS = {"Hani", "Hang"}


class Tag(NamedTuple):
    language: str
    """ISO 639-1 where there is such a code, else ISO 639-3. A label that is neither stays as it is."""
    script: str | None = None


@cache
def parse_tag(code: str) -> Tag:
    if not (match := _TAG.fullmatch(code)):
        return Tag(code)
    language, script = match[1].lower(), match[2] and match[2].title()
    # Bare `als` is Wikipedia's name for Alemannic in lid.176, not ISO's for Tosk Albanian.
    if len(language) == 3 and language not in _ALIASES and code != "als":
        from langcodes import Language

        language = Language.get(language).prefer_macrolanguage().language or language
    return Tag(_ALIASES.get(language, language), script)


def resolve(code: str, labels: Collection[str], key: str) -> Tag:
    """The tag to look for among a model's answers. Refuses one that the model can never give."""
    if code in labels:  # The usual case spares planning the import of langcodes.
        return parse_tag(code)
    wanted, known = parse_tag(code), {parse_tag(label) for label in labels}
    scripts = {tag.script for tag in known if tag.language == wanted.language}
    if not scripts:
        names = sorted({tag.language for tag in known})
        nearest = get_close_matches(code.lower()[:3], names, n=3, cutoff=0.5)
        hint = f"; its nearest codes are {', '.join(nearest)}" if nearest else ""
        raise RecipeError(f"the language model does not know {code!r}{hint}", key)
    if wanted.script is None or wanted.script in scripts:
        return wanted
    from langcodes import Language

    if wanted.script in _USUAL_SCRIPTS:
        return Tag(wanted.language)
    if None in scripts and wanted.script == Language.make(wanted.language).maximize().script:
        return wanted
    raise RecipeError(f"the language model cannot single out {code!r}; write {wanted.language!r} for all scripts", key)


def by_language(values: Mapping[str, T], key: str) -> dict[str, T]:
    """A recipe's mapping, keyed as the signal `language` is. Of two spellings of one language, the later wins."""
    for code in values:
        from langcodes import tag_is_valid

        if code != ANY_LANGUAGE and not (_TAG.fullmatch(code) and tag_is_valid(parse_tag(code).language)):
            raise RecipeError(f"{code!r} is not a language code such as en, eng or eng_Latn", key)
    return {parse_tag(code).language: value for code, value in values.items()}
