"""Numbers and users' text, made short and safe to show."""

import decimal

from gmpy2 import mpq

EXACT_DIGITS = 12
CUT_DIGITS = 6
SHORT_FRACTION = 9


def printable(text: str, limit: int | None = None) -> str:
    """Spell out control and invisible characters, and cut the text at `limit` characters."""
    if limit is not None and len(text) > limit:
        text = text[: limit - 1] + "…"
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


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


def share_of_limit(radius: mpq, separation: mpq) -> str:
    return f"{short_decimal(200 * radius / separation)}% of λ/2"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration(seconds: float) -> str:
    rounded = float(f"{seconds:.3g}")
    return f"{rounded:,g} s" if rounded >= 1 else f"{rounded * 1000:g} ms"
