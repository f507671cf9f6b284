"""Token counts as people write them: 2B, 15.6T, 5e8."""

from collections.abc import Callable
from decimal import Decimal, DecimalException
from math import floor, log10
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

_POWERS = {"K": 3, "M": 6, "B": 9, "G": 9, "T": 12}


def parse_amount(value: Any) -> int:
    text = str(value).strip().upper()
    power = _POWERS.get(text[-1:], 0)
    try:
        number = Decimal(text[:-1] if power else text).scaleb(power)
        if 0 <= number < 10**18 and number == int(number):
            return int(number)
    except DecimalException:
        pass
    raise ValueError(f"{value!r} is not a whole amount such as 500000, 300M, 2B or 15.6T")


Amount = Annotated[int, Field(gt=0), BeforeValidator(parse_amount)]


def amount(count: float, rounding: Callable[[float], int] = round) -> str:
    """Four significant digits, which `parse_amount` reads back."""
    step = 10 ** max(floor(log10(max(count, 1))) - 3, 0)
    count = rounding(round(count / step, 6)) * step
    for suffix in "TBMK":
        if count >= 10 ** _POWERS[suffix]:
            return f"{count / 10 ** _POWERS[suffix]:g}{suffix}"
    return str(count)
