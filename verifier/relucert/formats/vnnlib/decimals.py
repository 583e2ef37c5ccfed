"""Rationals as plain decimals, with no exponent, which every tool reads."""

from gmpy2 import mpq, mpz, remove

SIGNIFICANT_DIGITS = 40


def exact_decimal(value: mpq) -> str | None:
    """None if the decimal does not end."""
    odd, twos = remove(value.denominator, 2)
    rest, fives = remove(odd, 5)
    return _with_places(value, max(twos, fives, 1)) if rest == 1 else None


def close_decimal(value: mpq) -> str:
    """Exact if the decimal ends, and otherwise rounded far below any float's precision."""
    zeros = max(value.denominator.num_digits() - value.numerator.num_digits(), 0)
    return exact_decimal(value) or _with_places(value, zeros + SIGNIFICANT_DIGITS + 1)


def _with_places(value: mpq, places: int) -> str:
    digits = str(round(abs(value) * mpz(10) ** places)).rjust(places + 1, "0")
    return f"{'-' * (value < 0)}{digits[:-places]}.{digits[-places:]}"
