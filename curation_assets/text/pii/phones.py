"""Telephone numbers. Digits alone prove little, so a number needs a dialling layout or a word that announces it."""

import re
from collections.abc import Iterator
from functools import cache, partial

from curation_assets.text.pii.detector import (
    Detector,
    Span,
    digits_of,
    follows,
    is_in_url,
    is_quantity,
    is_reference,
    precedes,
    within,
)

_GAP = r"[ \xa0.‑–/-]"
# Extraction often joins a number to the word before or after it: "Irving+1 800 555 0199Open daily".
_START = r"(?:(?<![0-9A-Za-z_+])(?<![0-9][.,:/–-])|(?:(?<=[a-z]{3})|(?<=[,/]))(?=\+[1-9][0-9]{0,2}[ (-]))"
_NO_MORE = r"(?:(?![0-9A-Za-z_])|(?=[A-Z][a-z]{3}|[A-Z]{5}))"
_EXTENSION = r"(?: ?(?:x|ext\.? ?)[0-9]{1,5})?"
_END = rf"{_EXTENSION}{_NO_MORE}(?![.,:–-][0-9])"
# These layouts are plain enough to be known in a list, too: 212-555-0123/212-555-0124.
_NORTH_AMERICAN = (
    r"(?:(?<![0-9A-Za-z_+])(?<![0-9][.–-])|(?=\([0-9]{3}\) [0-9]{3}-))"
    rf"(?:(?:\+|00)?1{_GAP}?)?(?:\([2-9][0-9]{{2}}\){_GAP}?[0-9]{{3}}(?: - |{_GAP})?"
    rf"|[2-9][0-9]{{2}}(?:[‑–/-][0-9]{{3}}[‑–-]|\.[0-9]{{3}}\.))[0-9]{{4}}{_EXTENSION}{_NO_MORE}(?![.–-][0-9])"
)
_GROUP = r"(?:\(\+?[0-9]{1,5}\)|[0-9]{1,15}(?![0-9]))"
_GROUPS = rf"{_START}(?P<number>(?:\+ ?)?{_GROUP}(?:(?:{_GAP}| [/–-] )?{_GROUP}){{0,7}}){_END}"
_OTHER_NUMBER = (
    r"(?:19|20)\d\d([./-])\d\d?\1\d\d?(?: .*)?|\d\d?([./-]| )\d\d?\2(?:19|20)\d\d(?: .*)?"  # dates
    r"|\d\d?([./])\d\d?\3\d\d(?: .*)?|\d\d\.\d\d ?[–-] ?\d\d\.\d\d"  # short dates, opening hours
    r"|\d+/\d+/(?:19|20)\d\d"  # the numbers of cases and files
    r"|\(?[12]\d{3}\)?(?:\D{1,3}[12]\d{3}\)?)+|(?:(?:19|20)\d\d[–/-]\d\d ?)+"  # years
    r"|(?:\+ ?)?\d+\.\d+|\+ \d+|.*\d\.\d+ .*|\+?\d{1,3}(?:\.\d{1,3}){3}"  # decimals, sums and versions
    r"|\+?[1-9]\d{0,2}(?:\D\d{3})*\D000|97[89](?:-?\d){10}|\d(?:\D+\d)+"  # round amounts, ISBNs, lists of digits
)
_LABEL = (
    r"(?:tel|ph|tlf|(?:tele|cell)?phone|t[eé]l[eé](?:f|ph)on\w*|(?:tele)?fax|mob|mobile?|m[oó]vil|cell|celular"
    r"|whatsapp|sms|hotline|helpline|landline|тел|телефон|تلفن|تماس|موبایل|همراه|هاتف|الهاتف|جوال|فون"
    r"|फ़?ोन|मोबाइल|दूरभाष|ফোন|মোবাইল|โทร(?:ศัพท์)?)"
)
_ANNOUNCED = (
    rf"(?:(?<![a-z]){_LABEL}(?:[ _]?(?:numbers?|no|nr))?(?: is| are| at| on)?"
    r"|\b(?:call|calling|dial|ring|text|contact|reach|reached)(?: \w+){0,3}? (?:at|on)"
    r"|\b(?:call|calling|dial)(?: us| me)?(?!\()|\b(?:my|our|his|her|contact) number(?: is)?"
    r"|\b(?:office|desk|home|work|direct):|(?:电话|電話|手机|手機|携帯|传真|傳真|전화)(?:号码|番号|번호)?[是は]?)[\s.:：#=\"'(*-]{0,5}\Z"
)


def _is_valid(number: str, region: str | None, loosely: bool = False) -> bool:
    import phonenumbers

    try:
        parsed = phonenumbers.parse(number, region)
    except phonenumbers.NumberParseException:
        return False
    possible = phonenumbers.is_possible_number_with_reason(parsed) == phonenumbers.ValidationResult.IS_POSSIBLE
    return possible and (loosely or phonenumbers.is_valid_number(parsed))


def _grouping(number: str) -> tuple[int, ...]:
    return tuple(map(len, re.findall(r"[0-9]+", number)))


@cache
def _groupings_without_zero(region: str) -> set[tuple[int, ...]]:
    """Where no leading 0 marks a number, as in Spain or Brazil, only the country's way of grouping it does."""
    from phonenumbers import PhoneNumberFormat, PhoneNumberType, example_number_for_type, format_number

    examples = (example_number_for_type(region, kind) for kind in (PhoneNumberType.FIXED_LINE, PhoneNumberType.MOBILE))
    written = (format_number(example, PhoneNumberFormat.NATIONAL) for example in examples if example)
    return {_grouping(number) for number in written if not re.fullmatch(r"\(?0.*|\d+", number)}


def _is_draw(number: str) -> bool:
    """Lottery numbers look like a French telephone number, but rise and stay low."""
    pairs = re.split(r"[ -]", number)
    return {*map(len, pairs)} == {2} and (len(pairs) > 5 or (pairs == sorted(set(pairs)) and pairs[-1] < "50"))


def _dialled_length(number: str, regions: tuple[str, ...]) -> int:
    """How much of a run of digit groups is a number as dialled from abroad, or with its trunk prefix at home."""
    if re.match(r"\(?\+", number):
        ends = [group.end() for group in re.finditer(r"[0-9]+", number) if group.end() >= 8][::-1]
        for loosely in (False, True) if len(ends) > 1 else (False,):
            for end in ends:
                if _is_valid(number[:end], None, loosely):
                    return end
    elif re.match(r"00 ?[1-9]\d{0,2}\D", number):
        return len(number) if _is_valid(f"+{number[2:]}", None) else 0
    elif re.fullmatch(r"\(?0[0-9]{1,4}(?:\D{1,3}[0-9]{2,8})+(?:-[0-9])?", number) and len(digits_of(number)) >= 9:
        return len(number) if not _is_draw(number) and any(_is_valid(number, region) for region in regions) else 0
    elif re.fullmatch(r"(?:1 )?[2-9]\d\d[ -][2-9]\d\d[ -]\d{4}", number):
        return len(number) if _is_valid(number, "US") else 0
    grouping = _grouping(number)
    is_local = any(grouping in _groupings_without_zero(region) and _is_valid(number, region) for region in regions)
    return len(number) if is_local else 0


def _is_other_id(text: str, start: int) -> bool:
    return (
        is_reference(text, start)
        or precedes(r"(?:isbn|issn|doi)[\W\d]{0,6}\Z", text, start, 12)
        or (is_in_url(text, start) and text[start] != "+" and not precedes(_ANNOUNCED, text, start))
    )


def _phones(regions: tuple[str, ...], text: str, start: int, end: int) -> Iterator[Span]:
    for match in within(_NORTH_AMERICAN, text, start, end):
        if not (is_quantity(text, *match.span()) or _is_other_id(text, match.start())):
            yield match.span()
    for match in within(_GROUPS, text, start, end):
        number, (first, last) = match["number"], match.span()
        digits = len(digits_of(number))
        if digits < 7 or re.fullmatch(_OTHER_NUMBER, number) or is_quantity(text, first, last):
            continue
        if length := _dialled_length(number, regions):
            is_zip_code = re.fullmatch(r"\d{5}-\d{4}", number) and not precedes(_ANNOUNCED, text, first)
            if not (is_zip_code or _is_other_id(text, first)):
                yield first, last if length == len(number) else first + length
        elif digits <= 15 and (
            precedes(_ANNOUNCED, text, first)
            or follows(rf"[ (-]{{1,2}}(?:{_LABEL}|office)(?: ?[^\w :.]|$)", text, last)
        ):
            yield first, last


def phone_detector(regions: tuple[str, ...]) -> Detector:
    """Numbers without a country code are checked against the numbering plans of `regions`."""
    return Detector("phone", r"\(?(?:\+ ?)?\(?[0-9](?:[ \xa0.‑–/()+-]{0,3}[0-9]){6,}", partial(_phones, regions))
