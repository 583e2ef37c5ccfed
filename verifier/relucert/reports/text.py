"""Numbers and users' text, made short and safe to show."""

import decimal
import re
from collections.abc import Callable, Iterable, Sequence

from gmpy2 import mpq

EXACT_DIGITS = 12
CUT_DIGITS = 6
SHORT_FRACTION = 9

# What would break a line, reorder the text around it, or be no character in a UTF-8 or XML file.
_UNSAFE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufeff\ufffe\uffff]"
)


def printable(text: str, limit: int | None = None) -> str:
    """Spell out control characters, and cut the text at `limit` characters."""
    if limit is not None and len(text) > limit:
        text = text[: limit - 1] + "…"
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def _leading_digits(value: mpq, digits: int) -> tuple[decimal.Decimal, bool]:
    """The value cut towards zero, and whether nothing was lost."""
    context = decimal.Context(digits, decimal.ROUND_DOWN, decimal.MIN_EMIN, decimal.MAX_EMAX)
    quotient = context.divide(int(value.numerator), int(value.denominator))
    if context.flags[decimal.Inexact]:
        return quotient, False
    return context.normalize(quotient), True


def short_decimal(value: mpq) -> str:
    """Exact, or the first digits and "…". Never rounded up, so a positive lower bound stays one."""
    number, whole = _leading_digits(value, EXACT_DIGITS)
    if not whole:
        number, _ = _leading_digits(value, CUT_DIGITS)
    plain = -6 <= number.adjusted() < (EXACT_DIGITS if whole else CUT_DIGITS)
    digits, marker, exponent = format(number, "f" if plain else "e").partition("e")
    return digits + ("" if whole else "…") + marker + exponent.removeprefix("+")


def short(value: mpq | int) -> str:
    """As `short_decimal`, but with a small fraction such as 1/3 kept exact."""
    if isinstance(value, int):
        return f"{value:,}"
    text = short_decimal(value)
    return str(value) if "…" in text and len(str(value)) <= SHORT_FRACTION else text


def point_text(point: Sequence[mpq], most: int = 6) -> str:
    return f"({', '.join(map(short, point[:most]))}{', …' * (len(point) > most)})"


def decade(value: mpq) -> int:
    """The k with 10ᵏ ≤ |value| < 10ᵏ⁺¹, and 0 for 0."""
    return _leading_digits(value, 1)[0].adjusted()


def number_style(values: Iterable[mpq], places: int = CUT_DIGITS) -> Callable[[mpq], str]:
    """One notation and one count of decimals for all of a column. Digits are cut, with "…"."""
    numbers = set(values) - {0}
    sizes = list(map(abs, numbers)) or [mpq(1)]
    least, most = decade(min(sizes)), decade(max(sizes))
    plain = least >= -6 and most < EXACT_DIGITS
    limit = max(places, 2 - least) if plain else CUT_DIGITS - 1
    digits = numbers if plain else {x / mpq(10) ** decade(x) for x in numbers}
    exact = (p for p in range(limit) if all(10**p % x.denominator == 0 for x in digits))
    shown = next(exact, limit)

    def show(value: mpq) -> str:
        power = 0 if plain else decade(value)
        scaled = abs(value) * mpq(10) ** (shown - power)
        whole, decimals = divmod(int(scaled.numerator // scaled.denominator), 10**shown)
        text = ("-" if value < 0 else "") + str(whole) + (f".{decimals:0{shown}}" if shown else "")
        return text + ("" if scaled.denominator == 1 else "…") + ("" if plain else f"e{power}")

    return show


def share_of_limit(radius: mpq, separation: mpq | None) -> str:
    if separation is None:
        return "the data has no λ"
    return f"{short_decimal(200 * radius / separation)}% of λ/2"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration(seconds: float) -> str:
    rounded = float(f"{seconds:.3g}")
    return f"{rounded:,g} s" if rounded >= 1 else f"{rounded * 1000:g} ms"
