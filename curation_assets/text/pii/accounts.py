"""Payment cards, IBANs and US social security numbers."""

import re
from collections.abc import Iterator

from curation_assets.text.pii.detector import (
    Detector,
    Span,
    digits_of,
    is_in_url,
    is_quantity,
    is_reference,
    precedes,
    within,
)

_ALONE = r"(?<![0-9A-Za-z_])(?<![0-9][.-])(?<!\b0,)(?:{})(?![0-9A-Za-z_]|[.-][0-9])"

_CARD_LAYOUTS = (
    r"[0-9]{12,19}|[0-9]{4}(?P<gap>[ \xa0.–-]|  | - )(?:[0-9]{6}(?P=gap)[0-9]{4,5}"
    r"|[0-9]{4}(?P=gap)[0-9]{4}(?P=gap)(?:[0-9]{4}(?P<tail>(?P=gap)[0-9]{3})?|[0-9]{1,3}))"
)
# Visa, Mastercard, Mir, American Express, Diners Club, JCB, Discover and UnionPay, at their usual lengths.
_ISSUED = (
    r"4\d{15}|(?:5[1-5]\d\d|2[2-6]\d\d|27[01]\d|2720)\d{12}|3[47]\d{13}|3(?:0[0-5]|[689]\d)\d{11}"
    r"|(?:35[2-8]\d|6011|64[4-9]\d|6[25]\d\d)\d{12}"
)
_CARD_WORD = r"(?<![a-z])(?:cards?|cc|ccn|visa|mastercard|maestro|amex|\w*karte\w*|carte|tarjeta|cartão)(?![a-z])|卡"


def _cards(text: str, start: int, end: int) -> Iterator[Span]:
    from stdnum import luhn

    # A look-ahead, so that a refused reading ("2019 4111 1111 1111") does not hide the one that overlaps it.
    for match in within(f"(?={_ALONE.format(f'(?P<number>{_CARD_LAYOUTS})')})", text, start, end):
        first, last = match.span("number")
        # Three more digits belong to a long number, or are the security code.
        for stop in (last, match.start("tail")) if match["tail"] else (last,):
            digits = digits_of(text[first:stop])
            is_isbn_or_round = re.fullmatch(r"97[89]\d{10}|(?:\d\d00)+|(\d)\1+", digits)
            is_issued = re.fullmatch(_ISSUED, digits) and match["gap"] != "." and not is_in_url(text, first)
            if (
                (is_issued or precedes(_CARD_WORD, text, first))
                and luhn.is_valid(digits)
                and not (is_isbn_or_round or is_quantity(text, first, stop))
            ):
                yield first, stop
                break


# Banks of some countries group it by its meaning. In lower case, that would be any sentence with a number.
_IBAN = (
    r"[A-Z]{2} ?[0-9]{2}(?:[ \xa0.-]?[0-9A-Z]){11,30}"
    r"|[A-Za-z]{2}[0-9]{2}(?:[ \xa0-]?[0-9A-Za-z]{4}){2,7} ?[0-9A-Za-z]{1,4}"
)


def _ibans(text: str, start: int, end: int) -> Iterator[Span]:
    from stdnum import iban
    from stdnum.iso7064 import mod_97_10

    for match in within(rf"(?:(?<![0-9A-Za-z])|(?<=IBAN))(?=({_IBAN}))", text, start, end):
        # Words after the number look like further groups, so each group's end is tried.
        for group in re.finditer(r"[0-9A-Za-z]+", match[1]):
            number, stop = re.sub(r"\W", "", match[1][: group.end()]).upper(), match.start() + group.end()
            if (
                len(number) >= 15
                and mod_97_10.is_valid(number[4:] + number[:4])
                and iban.is_valid(number, check_country=False)
            ):
                yield match.start(), stop
                break


_SSN = r"(?!000|666|9)[0-9]{3}(?P<gap>[ .‑–-]?)(?!00)[0-9]{2}(?P=gap)(?!0000)[0-9]{4}"
_SSN_WORD = r"(?<![a-z])(?:ssn|ss ?(?:#|no)|social.security)"


def _social_security_numbers(text: str, start: int, end: int) -> Iterator[Span]:
    for match in within(_ALONE.format(_SSN), text, start, end):
        if precedes(_SSN_WORD, text, match.start()) or (
            match["gap"] in tuple("-‑–")
            and not (is_quantity(text, *match.span()) or is_reference(text, match.start()))
            and not is_in_url(text, match.start())
        ):
            yield match.span()


CARD = Detector("card", r"[0-9]{4}(?:[ \xa0.–-]{0,3}[0-9]){8,}", _cards)
IBAN = Detector("iban", f"(?:{_IBAN})[0-9A-Za-z]*", _ibans)
SSN = Detector("ssn", r"[0-9]{3}[ .‑–-]?[0-9]{2}[ .‑–-]?[0-9]{4,}", _social_security_numbers)
