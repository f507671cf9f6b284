"""The templates that hold numbers: measures, fractions and dates. The number is given as written, and not converted."""

import re

Arguments = list[str]
Named = dict[str, str]

MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
_NUMBER = re.compile(r"[-+−]?[\d.,]*\d[\d.,+/e−-]*")
_RANGES = {"-": "–", "–": "–", "to(-)": " to ", "and(-)": " and ", "x": " × ", "×": " × ", "+/-": " ± ", "±": " ± "}
_RANGES |= {word: f" {word} " for word in ("to", "and", "or", "by", "+")} | {",": ", ", "&ndash;": "–"}
_UNITS = {"C": "°C", "F": "°F", "C-change": "°C", "F-change": "°F", "kph": "km/h", "oilbbl": "barrels", "acre": "acres"}
_MULTIPLES = {"e3": "thousand", "e6": "million", "e9": "billion", "e12": "trillion"}
_OIL_MULTIPLES = {"k": "thousand", "M": "million", "G": "billion", "T": "trillion"}


def convert(arguments: Arguments, named: Named) -> str:
    """`5|to|7|km|mi` is "5 to 7 km", and `6|ft|2|in|m` is "6 ft 2 in"."""
    text, rest = "", arguments
    while len(rest) > 1 and (not text or _NUMBER.fullmatch(rest[0])):
        number = re.sub(r"(?<=\d)\+(?=\d+/)", " ", rest[0])
        # After a unit, a number begins another only if a unit follows it. Otherwise it is the precision.
        if text.endswith(" ") and _NUMBER.fullmatch(rest[1]):
            break
        text += number + _RANGES[rest[1]] if rest[1] in _RANGES else f"{number} {_unit(rest[1])} "
        rest = rest[2:]
    return text.strip() or " ".join(arguments)


def _unit(code: str) -> str:
    if code[:2] in _MULTIPLES or code[:3] in _MULTIPLES:
        size = 3 if code[:3] in _MULTIPLES else 2
        return f"{_MULTIPLES[code[:size]]} {_unit(code[size : size + 20])}"
    if code[:1] in _OIL_MULTIPLES and code[1:].startswith(("oilbbl", "cuft", "USgal")):
        return f"{_OIL_MULTIPLES[code[0]]} {_unit(code[1:])}"
    code = re.sub(r"^(sq|cu)(?=\w)", r"\1 ", re.sub(r"^PD(?=/)", "inhabitants", code)).replace("oilbbl", "barrels")
    return _UNITS.get(code) or re.sub(r"(?<=[a-z])([23])\b", lambda power: "²³"[int(power[1]) - 2], code)


def value(arguments: Arguments, named: Named) -> str:
    """`1.5|0.2|e=3|u=m` is "(1.5±0.2)×10^3 m"."""
    number, *errors = arguments or [""]
    number += "".join(error if error[:1] in "(+-−" else f"±{error}" for error in errors)
    if power := named.get("e"):
        number = f"{f'({number})' if '±' in number else number}{'×' if number else ''}10<sup>{power}</sup>"
    per = named.get("up") or named.get("upl")
    unit = (named.get("u") or named.get("ul") or "") + (f"/{per}" if per else "")
    return f"{named.get('p', '')}{number}{named.get('s', '')} {unit}".strip()


def fraction(arguments: Arguments, named: Named) -> str:
    """It begins with a space, since a whole part often stands before the template, and 1 1/2 is not 11/2."""
    *whole, above, below = arguments if len(arguments) > 1 else ["1", *(arguments or [""])]
    above, below = (f"({part})" if re.search(r"[ +−-]", part) else part for part in (above, below))
    return " ".join(["", *filter(None, whole), f"{above}/{below}"])


def date(arguments: Arguments, named: Named) -> str:
    """From a year, a month and a day, of which the last two may be missing. Further dates only give an age."""
    year, month, day = [*arguments, "", "", ""][:3]
    if re.fullmatch("0?[1-9]|1[0-2]", month):
        month = MONTHS[int(month) - 1]
    elif month.isdecimal():
        month = day = ""
    return " ".join(filter(None, [day.lstrip("0"), month, year]))


def coordinates(arguments: Arguments, named: Named) -> str:
    if named.get("display") in ("title", "t"):
        return ""
    marks, text = iter("°′″"), ""
    for argument in arguments:
        if argument in ("N", "S", "E", "W"):
            marks, text = iter("°′″"), f"{text}{argument} "
        elif _NUMBER.fullmatch(argument):
            text += argument + (next(marks, "") if {"N", "S"}.intersection(arguments[:4]) else "° ")
    return text.strip()
