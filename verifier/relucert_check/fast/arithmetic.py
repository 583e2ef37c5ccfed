"""The builder's arithmetic: in integers while they fit, and past that in words, if it has any."""

import math

from relucert_check.fast import words
from relucert_check.fast.kernels import LONG, call_item, inlined, inner
from relucert_check.parsing import Array

# The first counters of a pool: the `id` of the words' list, where its passing slots stop, which is
# 0 if words are not to be used, and the next free one.
WORDS, PASSING, FREE = range(3)
RESULTS = 23  # From here it has PASSING recent operations, each with its operands and its result.
INFINITE = 2**62  # As the end of a range. Every other word is smaller.


class TooLong(Exception):
    """A number does not fit, and there are no words."""


@inlined
def mixed(digest: int, word: int) -> int:
    digest = ((digest ^ word ^ word >> 32) & 0xFFFFFFFF) * 0x61C88647
    return digest ^ digest >> 29


@inner
def _result(pool: Array, operation: int, a: int, b: int) -> int:
    """Of an operation on two positive words."""
    items, slot = pool[WORDS], pool[FREE]
    if operation >= words.ABOVE:
        return int(call_item(items, operation, a, b, 0))
    if max(a, b) < LONG:  # Two integers would not give a rational.
        call_item(items, words.RATIO, a, 1, slot)
        a = LONG + slot
    sign = 1
    if operation == words.MINUS and not call_item(items, words.ABOVE, a, b, 0):
        a, b, sign = b, a, -call_item(items, words.ABOVE, b, a, 0)
    if sign:
        call_item(items, operation, a, b, slot)
        if slot + 1 == pool[PASSING]:  # The last slot stays free.
            return sign * int(call_item(items, words.LAST, LONG + slot, 0, 0))
        pool[FREE] += 1
    return sign * int(LONG + slot)


@inner
def ask(pool: Array, operation: int, a: int, b: int) -> int:
    """As `_result`, which is often remembered."""
    if not pool[PASSING]:
        raise TooLong
    # Several places are tried: a result that is lost has another word the next time, so all that
    # followed from it is lost too.
    digest = mixed(mixed(operation, a), b)
    for i in range(digest, digest + 8):
        at = RESULTS + 4 * (i & pool[PASSING] - 1)
        if pool[at + 1] == a and pool[at + 2] == b and pool[at] == operation:
            return int(pool[at + 3])
        if not pool[at + 1]:
            break
    pool[at + 3] = _result(pool, operation, a, b)
    pool[at], pool[at + 1], pool[at + 2] = operation, a, b
    return int(pool[at + 3])


@inner
def free_slots(pool: Array) -> None:
    """For a moment when no passing word is in use."""
    if 2 * pool[FREE] > pool[PASSING]:
        pool[FREE] = words.OPERATIONS
        for i in range(RESULTS, RESULTS + 4 * pool[PASSING]):
            pool[i] = 0


@inner
def lasting(pool: Array, a: int) -> int:
    if LONG <= abs(a) < LONG + pool[PASSING]:
        return ask(pool, words.LAST, abs(a), 1) * (1 if a > 0 else -1)
    return a


@inner
def scaled(pool: Array, operation: int, a: int, b: int) -> int:
    """a times b, or a over b."""
    if abs(a) == (abs(b) if operation == words.OVER else 1):
        return a // b if operation == words.OVER else a * b
    size = abs(a) if abs(b) == 1 or not a else ask(pool, operation, abs(a), abs(b))
    return size if (a > 0) == (b > 0) else -size


@inlined
def product(pool: Array, a: int, b: int) -> int:
    fits = abs(float(a) * float(b)) < LONG - 2**12  # By more than the floats' error.
    return a * b if fits else scaled(pool, words.TIMES, a, b)


@inner
def _added(pool: Array, a: int, b: int) -> int:
    if not (a and b and a + b):
        return a + b
    total = ask(pool, words.PLUS if (a > 0) == (b > 0) else words.MINUS, abs(a), abs(b))
    return total if a > 0 else -total


@inlined
def sum_of(pool: Array, a: int, b: int) -> int:
    return a + b if abs(a) + abs(b) < LONG else _added(pool, a, b)


@inlined
def gcd(a: int, b: int) -> int:
    return 1 if a == 1 or b == 1 else math.gcd(a, b)


@inlined
def lcm(pool: Array, a: int, b: int) -> int:
    return a if a == b else product(pool, a // gcd(a, b), b)


@inner
def end_times(pool: Array, end: int, k: int) -> int:
    return product(pool, end, k) if abs(end) < INFINITE else end if k > 0 else -end


@inner
def end_plus(pool: Array, a: int, b: int) -> int:
    return a if abs(a) == INFINITE else b if abs(b) == INFINITE else sum_of(pool, a, b)


@inner
def larger(pool: Array, a: int, b: int) -> int:
    """Of two ends. Words are in order unless both have one sign and one is long."""
    in_order = (a > 0) != (b > 0) or not LONG <= max(abs(a), abs(b)) < INFINITE
    return max(a, b) if in_order else a if sum_of(pool, a, -b) > 0 else b
