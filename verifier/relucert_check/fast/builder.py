"""The rules of the graph, compiled.

A form is a place in `pool`, which holds integers over one denominator, in lowest terms. A number
that does not fit raises TooLong. If the pool has slots for PASSING results, then instead every
denominator is 1, and each integer is the word of a rational. A stored number has its lasting word.

A step that is not valid raises Unfit, and the plain rules go on from that neuron. A neuron that is
begun again finds the nodes that it had made, so no work needs undoing.
"""

from relucert_check.fast import words
from relucert_check.fast.arithmetic import (
    INFINITE,
    PASSING,
    WORDS,
    ask,
    end_plus,
    end_times,
    free_slots,
    gcd,
    larger,
    lasting,
    lcm,
    mixed,
    product,
    scaled,
    sum_of,
)
from relucert_check.fast.kernels import LONG, call_item, inlined, inner, uncounted
from relucert_check.fast.tables import Unfit
from relucert_check.parsing import Array

# After the arithmetic's counters, the pool has these, two constant forms, the arithmetic's results,
# the hash chains, the recent steps, the stored forms up to LIMIT, and one neuron's scratch forms.
TOP, LIMIT, SCRATCH, HEADS, CHAINS, RECENT, COUNT, EPOCH, ROW, STEP = range(3, 13)
NOTHING, UNIT = 13, 18
KEY = 16  # A recent step has so many places for its words, and as many for what replaced its node.
# A form. Its terms are pairs of a variable and a weight. A stored T has what was kept as its VALUE.
NEXT, VALUE, SIZE, DENOMINATOR, CONSTANT, TERMS = range(6)
# A row of `nodes`. A is 0 if it is no node. The hull range is [LOW, HIGH]/SCALE.
A, B, GAP, LOW, HIGH, SCALE, SLOT = range(7)
# The code of a rewrite. A lift is LIFT, its first steps, MIDDLE, its second steps and END.
LIFT, MIDDLE, END, RAISE, NAME, OPEN, LATTICE, RECALL, DONE = range(9)
# The words of LIFT, RAISE and RECALL, after that and any node. A raise has its side as the factor.
# The form is a constant, and then each variable and its weight. A number is two words.
LENGTH, FACTOR, FORM = 2, 3, 5
# NAME and LATTICE have the count of their variables, and those. LATTICE goes on with x and y, the
# numbers of each group, which are its size and its planes, and the word 0.
# Above its first place, a chain's head has a mark for each of its forms, which spares most walks.
PLACE_BITS = 31
FEW, MANY = 48, 512
SPENT = 1024  # So much scratch space is worth a copy to free it.


class Full(Exception):
    """An array must grow."""


@inlined
def stop(pool: Array, f: int) -> int:
    return f + TERMS + 2 * int(pool[f + SIZE])


@inner
def _begin(pool: Array, spare: int) -> int:
    """A scratch form 0, with room for `spare` terms. No other is begun until it is finished."""
    f: int = pool[SCRATCH]
    if f + TERMS + 2 * spare > len(pool):
        raise Full
    pool[f + SIZE], pool[f + DENOMINATOR], pool[f + CONSTANT] = 0, 1, 0
    return f


@inlined
def _slot(pool: Array, nodes: Array, f: int, v: int) -> int:
    """The place of v's weight in the unfinished f, or 0."""
    i = nodes[v, SLOT]
    return f + TERMS + 2 * i + 1 if i < pool[f + SIZE] and pool[f + TERMS + 2 * i] == v else 0


@inlined
def _over(a: int, b: int) -> int:
    """A division takes long, and most are by 1."""
    return a if b == 1 else a // b


@inner
def _multipliers(pool: Array, f: int, g: int, n: int, d: int) -> tuple[int, int, int]:
    """k, m and c, such that f + n/d·g is k·f + m·g/c in integers, over k times f's denominator."""
    if pool[PASSING]:
        return 1, scaled(pool, words.OVER, n, d), 1
    common, content, t = gcd(n, pool[g + DENOMINATOR]), abs(d), g + CONSTANT
    while content > 1 and t < stop(pool, g):
        content, t = gcd(content, pool[t]), t + 2
    n = _over(n if d > 0 else -n, common)
    d = product(pool, _over(abs(d), content), _over(pool[g + DENOMINATOR], common))
    common = d if d == pool[f + DENOMINATOR] else gcd(d, pool[f + DENOMINATOR])
    return _over(d, common), product(pool, n, _over(pool[f + DENOMINATOR], common)), content


@inner
def _add(pool: Array, nodes: Array, f: int, g: int, n: int, d: int) -> None:
    """Adds n/d times g to the unfinished f."""
    if stop(pool, f) + 2 * pool[g + SIZE] > len(pool):
        raise Full
    factor, n, content = _multipliers(pool, f, g, n, d)
    if factor > 1:
        pool[f + DENOMINATOR] = product(pool, pool[f + DENOMINATOR], factor)
        for t in range(f + CONSTANT, stop(pool, f), 2):
            pool[t] = product(pool, pool[t], factor)
    for t in range(g + CONSTANT, stop(pool, g), 2):
        v = pool[t - 1]
        slot = f + CONSTANT if t == g + CONSTANT else _slot(pool, nodes, f, v)
        if not slot:
            slot, nodes[v, SLOT] = stop(pool, f) + 1, pool[f + SIZE]
            pool[slot - 1], pool[slot] = v, 0
            pool[f + SIZE] += 1
        pool[slot] = sum_of(pool, pool[slot], product(pool, n, _over(pool[t], content)))


@inner
def _sort(pool: Array, first: int, end: int) -> None:
    """The terms of the last scratch form: by insertion if few, and else a byte at a time."""
    if end - first <= 2 * FEW:
        for t in range(first + 2, end, 2):
            v, w, i = pool[t], pool[t + 1], t
            while i > first and pool[i - 2] > v:
                pool[i], pool[i + 1] = pool[i - 2], pool[i - 1]
                i -= 2
            pool[i], pool[i + 1] = v, w
        return
    shift, starts = 0, 2 * end - first  # A copy of the terms lies between them and the starts.
    if starts + 257 > len(pool):
        raise Full
    while pool[COUNT] >> shift:
        for i in range(257):
            pool[starts + i] = 0
        for t in range(first, end, 2):
            pool[t + end - first], pool[t + end - first + 1] = pool[t], pool[t + 1]
            pool[starts + 1 + (pool[t] >> shift & 255)] += 2
        for i in range(256):
            pool[starts + i + 1] += pool[starts + i]
        for t in range(end, starts, 2):
            bucket = starts + (pool[t] >> shift & 255)
            pool[first + pool[bucket]], pool[first + pool[bucket] + 1] = pool[t], pool[t + 1]
            pool[bucket] += 2
        shift += 8


@inner
def _cancelled(pool: Array, f: int, end: int) -> int:
    """Finishes f, whose terms are tidy and stop at `end`."""
    pool[f + SIZE], pool[SCRATCH] = (end - f - TERMS) >> 1, end
    common, t = pool[f + DENOMINATOR], end - 1  # The newest terms tend to be the finest.
    while common > 1 and t >= f + CONSTANT:
        common, t = gcd(common, pool[t]), t - 2
    if common > 1:
        pool[f + DENOMINATOR] //= common
        for t in range(f + CONSTANT, end, 2):
            pool[t] //= common
    return f


@inner
def _finish(pool: Array, f: int) -> int:
    """Drops the weights 0, sorts the terms and cancels."""
    first = end = f + TERMS
    rising = True
    for t in range(first, stop(pool, f), 2):
        if pool[t + 1]:
            rising &= end == first or pool[end - 2] < pool[t]
            pool[end], pool[end + 1] = pool[t], pool[t + 1]
            end += 2
    if not rising:
        _sort(pool, first, end)
    return _cancelled(pool, f, end)


@inlined
def place_of(pool: Array, first: int, end: int, v: int) -> int:
    """Among the terms between two places, of the first whose variable is at least v."""
    while first < end:
        middle = first + ((end - first) >> 2 << 1)
        first, end = (middle + 2, end) if pool[middle] < v else (first, middle)
    return first


@inlined
def _move(pool: Array, first: int, end: int, to: int) -> int:
    """Returns where the copy stops. It must not begin inside the original."""
    source, target = pool[first:end], pool[to:]
    for i in range(len(source)):
        target[i] = source[i]
    return to + end - first


@inner
def _plus(pool: Array, f: int, g: int, n: int, d: int) -> int:
    """f + n/d·g, by a merge."""
    new = _begin(pool, pool[f + SIZE] + pool[g + SIZE])
    factor, n, content = _multipliers(pool, f, g, n, d)
    pool[new + DENOMINATOR] = product(pool, pool[f + DENOMINATOR], factor)
    constant = product(pool, n, _over(pool[g + CONSTANT], content))
    pool[new + CONSTANT] = sum_of(pool, product(pool, pool[f + CONSTANT], factor), constant)
    i, last, end = f + TERMS, stop(pool, f), new + TERMS
    for t in range(g + TERMS, stop(pool, g) + 2, 2):
        j = place_of(pool, i, last, pool[t]) if t < stop(pool, g) else last
        if i < j:
            moved, end, i = end, _move(pool, i, j, end), j
            for k in range(moved + 1, end if factor > 1 else 0, 2):
                pool[k] = product(pool, pool[k], factor)
        if t < stop(pool, g):
            w = product(pool, n, _over(pool[t + 1], content))
            if i < last and pool[i] == pool[t]:
                w, i = sum_of(pool, w, product(pool, pool[i + 1], factor)), i + 2
            if w:
                pool[end], pool[end + 1], end = pool[t], w, end + 2
    return _cancelled(pool, new, end)


@inner
def weight_of(pool: Array, f: int, v: int) -> int:
    t = place_of(pool, f + TERMS, stop(pool, f), v)
    return pool[t + 1] if t < stop(pool, f) and pool[t] == v else 0


@inner
def _variable(pool: Array, v: int) -> int:
    f = _begin(pool, 1)
    pool[f + SIZE], pool[f + TERMS], pool[f + TERMS + 1] = 1, v, 1
    pool[SCRATCH] = stop(pool, f)
    return f


@inner
def _lead(pool: Array, f: int) -> tuple[int, int]:
    return pool[stop(pool, f) - 1], pool[f + DENOMINATOR]


@inner
def _change(pool: Array, z: int, by: int) -> int:
    """What a form gains for each z that is replaced."""
    return _plus(pool, by, _variable(pool, z), -1, 1)


@inner
def _without(pool: Array, nodes: Array, f: int, listed: Array) -> int:
    """The terms of the other variables."""
    rest = _begin(pool, 0)
    _add(pool, nodes, rest, f, 1, 1)
    pool[rest + CONSTANT] = 0
    for i in range(len(listed)):
        if listed[i] < 0 or listed[i] >= pool[COUNT]:
            raise Unfit
        slot = _slot(pool, nodes, rest, listed[i])
        if slot:
            pool[slot] = 0
    return _finish(pool, rest)


@inner
def _copy(pool: Array, f: int, to: int) -> int:
    """To a lower place. Returns where the copy stops."""
    return _move(pool, f + SIZE, stop(pool, f), to + SIZE)


@inner
def _make_lasting(pool: Array, f: int) -> None:
    for t in range(f + CONSTANT, stop(pool, f) if pool[PASSING] else 0, 2):
        pool[t] = lasting(pool, pool[t])


@inner
def _stored(pool: Array, f: int, create: bool) -> int:
    """The one stored form that equals f. Without `create`, 0 if there is none."""
    if pool[f + SIZE] == pool[f + CONSTANT] == 0:
        return NOTHING
    _make_lasting(pool, f)
    length, digest = stop(pool, f) - f, 0
    for i in range(SIZE, length):
        digest = mixed(digest, pool[f + i])
    head, mark = pool[HEADS] + digest % pool[CHAINS], 1 << PLACE_BITS + (digest >> 32 & 31)
    first: int = pool[head] & (1 << PLACE_BITS) - 1
    g = first if pool[head] & mark else 0
    while g:
        i = SIZE
        while i < length and pool[g + i] == pool[f + i]:
            i += 1
        if i == length:
            return g
        g = pool[g + NEXT]
    if create:
        g = pool[TOP]
        if g + length > pool[LIMIT]:
            raise Full
        pool[g + NEXT], pool[g + VALUE], pool[TOP] = first, 0, _copy(pool, f, g)
        pool[head] = pool[head] - first + g | mark
    return g


@uncounted
def find(pool: Array, f: int) -> int:
    return _stored(pool, f, False)


@inner
def bounds(pool: Array, nodes: Array, f: int) -> tuple[int, int, int]:
    """lo f and hi f, and their denominator."""
    low = high = pool[f + CONSTANT]
    scale = 1
    for t in range(f + TERMS, stop(pool, f), 2):
        v, w = pool[t], pool[t + 1]
        if nodes[v, SCALE] != scale:
            cancelled = gcd(w, nodes[v, SCALE])
            own = nodes[v, SCALE] // cancelled
            common = lcm(pool, scale, own)
            k = common // scale
            low, high = end_times(pool, low, k), end_times(pool, high, k)
            scale, w = common, product(pool, w // cancelled, common // own)
        low = end_plus(pool, low, end_times(pool, nodes[v, LOW if w > 0 else HIGH], w))
        high = end_plus(pool, high, end_times(pool, nodes[v, HIGH if w > 0 else LOW], w))
    return low, high, product(pool, scale, pool[f + DENOMINATOR])


@inner
def _maximum(pool: Array, nodes: Array, a: int, b: int, gap: int) -> int:
    """max(A, B, G), as a form."""
    a, b, pair = _stored(pool, a, True), _stored(pool, b, True), _begin(pool, 0)
    pool[pair + DENOMINATOR], pool[pair + CONSTANT] = -min(a, b), max(a, b)  # This is no form.
    pair = _stored(pool, pair, True)
    if not pool[pair + VALUE]:
        z = pool[COUNT]
        if z == len(nodes):
            raise Full
        low, high, scale = bounds(pool, nodes, a)
        if a != b:
            low_b, high_b, scale_b = bounds(pool, nodes, b)
            mean, scale_mean, both = -INFINITE, 1, _plus(pool, a, b, 1, 1)
            if pool[both + SIZE] < pool[a + SIZE] + pool[b + SIZE]:  # They share a variable.
                mean, _, scale_mean = bounds(pool, nodes, _plus(pool, NOTHING, both, 1, 2))
            common = lcm(pool, lcm(pool, scale, scale_b), scale_mean)
            k, k_b, k_mean = common // scale, common // scale_b, common // scale_mean
            low = larger(pool, end_times(pool, low, k), end_times(pool, low_b, k_b))
            low, scale = larger(pool, low, end_times(pool, mean, k_mean)), common
            high = larger(pool, end_times(pool, high, k), end_times(pool, high_b, k_b))
        common = gcd(gcd(scale, low % INFINITE and low), high % INFINITE and high)
        nodes[z, A], nodes[z, B] = a, b
        nodes[z, GAP] = NOTHING if a == b else _stored(pool, gap, True)
        nodes[z, LOW] = lasting(pool, low // common) if low > -INFINITE else low
        nodes[z, HIGH] = lasting(pool, high // common) if high < INFINITE else high
        nodes[z, SCALE], pool[pair + VALUE], pool[COUNT] = scale // common, z, z + 1
    return _variable(pool, pool[pair + VALUE])


@inner
def _told(pool: Array, nodes: Array, code: Array, at: int) -> int:
    """The form of the step at this place of the code."""
    term, last = _variable(pool, 0), -1
    f = _begin(pool, 0)
    _add(pool, nodes, f, UNIT, code[at + FORM], code[at + FORM + 1])
    for i in range(at + FORM + 2, at + code[at + LENGTH], 3):
        if code[i] <= last or code[i] >= pool[COUNT] or code[i + 1] == 0:
            raise Unfit
        pool[term + TERMS] = last = code[i]
        _add(pool, nodes, f, term, code[i + 1], code[i + 2])
    return _finish(pool, f)


@inner
def _recent(pool: Array, code: Array, at: int) -> tuple[int, bool]:
    """The place for a short lift or raise that holds no steps, or 0, and whether it is there."""
    length, digest = code[at + LENGTH], 0
    if length > KEY or (code[at] == LIFT and not _is_bare(code, at + length)):
        return 0, False
    for i in range(length):
        digest = mixed(digest, code[at + i])
    place, same = pool[HEADS] + pool[CHAINS] + 2 * KEY * (digest % pool[RECENT]), True
    for i in range(length):
        same &= pool[place + i] == code[at + i]
    return place, same


@inlined
def _is_bare(code: Array, at: int) -> bool:
    return bool(code[at] == MIDDLE and code[at + 1] == END)


@inner
def _remember(pool: Array, code: Array, at: int, change: int) -> None:
    place, _ = _recent(pool, code, at)
    if place and stop(pool, change) - change <= KEY:
        for i in range(code[at + LENGTH]):
            pool[place + i] = code[at + i]
        _make_lasting(pool, change)
        _copy(pool, change, place + KEY)


@inner
def _raised(pool: Array, nodes: Array, code: Array, at: int) -> int:
    """The node that replaces that of the step."""
    c, z, side = _told(pool, nodes, code, at), code[at + 1], code[at + FACTOR]
    if side > 1 or bounds(pool, nodes, _plus(pool, c, nodes[z, 1 - side], -1, 1))[1] > 0:
        raise Unfit
    excess, y = _plus(pool, nodes[z, side], c, -1, 1), nodes[z, 1 - side]
    raised = _plus(pool, c, _maximum(pool, nodes, NOTHING, excess, excess), 1, 1)
    return _maximum(pool, nodes, y, raised, _plus(pool, raised, y, -1, 1))


@inner
def _recalled(pool: Array, nodes: Array, f: int, code: Array, at: int) -> int:
    t = _stored(pool, _told(pool, nodes, code, at), False)
    if not t or not pool[t + VALUE]:
        return f
    gain = _plus(pool, pool[t + VALUE], t, -1, 1)
    return _plus(pool, f, gain, code[at + FACTOR], code[at + FACTOR + 1])


@inner
def _named(pool: Array, nodes: Array, f: int, listed: Array) -> int:
    rest = _without(pool, nodes, f, listed)
    if not pool[rest + SIZE]:
        raise Unfit
    n, d = _lead(pool, rest)
    named = _plus(pool, NOTHING, rest, d, n)
    new = _maximum(pool, nodes, named, named, NOTHING)
    return _plus(pool, _plus(pool, f, rest, -1, 1), new, n, d)


@inlined
def _append(pool: Array, record: int, n: int, d: int) -> None:
    pool[stop(pool, record)], pool[stop(pool, record) + 1] = d, n
    pool[record + SIZE] += 1


@inner
def _confirm_cells(pool: Array, nodes: Array, named: int, x: int, y: int, groups: Array) -> None:
    """The plain rule reads its arguments from a stored record of numbers, once for each record."""
    plane_x, plane_y = _variable(pool, x), _variable(pool, y)
    record = _begin(pool, 4 + 7 * pool[named + SIZE] + len(groups))
    pool[record + DENOMINATOR], pool[record + CONSTANT] = 0, pool[named + SIZE]  # This is no form.
    for v in (x, y):
        low, high = nodes[v, LOW], nodes[v, HIGH]
        if low == high or low == -INFINITE or high == INFINITE:
            raise Unfit
        _append(pool, record, low, nodes[v, SCALE])
        _append(pool, record, high, nodes[v, SCALE])
    for t in range(named + TERMS, stop(pool, named), 2):
        _append(pool, record, pool[t + 1], pool[named + DENOMINATOR])
        for k in (A, B):
            side = plane_x if pool[t] == x else plane_y if pool[t] == y else nodes[pool[t], k]
            a, b = (weight_of(pool, side, x), weight_of(pool, side, y)) if side else (0, 0)
            if not side or pool[side + SIZE] != (a != 0) + (b != 0):
                raise Unfit
            for n in (pool[side + CONSTANT], a, b):
                _append(pool, record, n, pool[side + DENOMINATOR])
    for i in range(0, len(groups), 2):
        _append(pool, record, groups[i], groups[i + 1])
    record = _stored(pool, record, True)
    if not pool[record + VALUE]:
        pool[record + VALUE] = call_item(pool[WORDS], words.CONFIRM, record, 0, 0)


@inner
def _folded(pool: Array, nodes: Array, p: int, q: int) -> int:
    """q itself, where there is no p yet."""
    return _maximum(pool, nodes, p, q, _plus(pool, q, p, -1, 1)) if p else q


@inner
def _lattice(pool: Array, nodes: Array, f: int, code: Array, at: int) -> tuple[int, int]:
    """f after the step, and where that stops."""
    listed = code[at + 2 : at + 2 + code[at + 1]]
    first = end = at + len(listed) + 4
    x, y, count = code[first - 2], code[first - 1], 0
    part = _plus(pool, f, _without(pool, nodes, f, listed), -1, 1)
    part = _without(pool, nodes, part, listed[:0])
    if pool[part + SIZE] != len(listed) or not x < y < pool[COUNT]:
        raise Unfit
    while code[end]:
        end, count = end + 2 + 6 * code[end], count + 1
    n, d = weight_of(pool, part, listed[-1]), pool[part + DENOMINATOR]
    _confirm_cells(pool, nodes, _plus(pool, NOTHING, part, d, n), x, y, code[first:end])
    units, minima = (UNIT, _variable(pool, x), _variable(pool, y)), _begin(pool, count)
    pool[SCRATCH] += TERMS + count  # The nodes of all groups are made first.
    for group in range(count):
        p = 0
        for plane in range(first + 2, first + 2 + 6 * code[first], 6):
            q = _begin(pool, 0)
            for k in range(3):
                _add(pool, nodes, q, units[k], -code[plane + 2 * k], code[plane + 2 * k + 1])
            p = _folded(pool, nodes, p, _finish(pool, q))
        pool[minima + group], first = _plus(pool, NOTHING, p, -1, 1), first + 2 + 6 * code[first]
    p = 0
    for group in range(count):
        p = _folded(pool, nodes, p, pool[minima + group])
    return _plus(pool, _plus(pool, f, part, -1, 1), p, n, d), end + 1


@inner
def _rewritten(
    pool: Array, nodes: Array, f: int, code: Array, at: int, lifts: Array
) -> tuple[int, int]:
    """f after the steps from `at`, and where they stop. `lifts` has room for the open lifts.

    A long form is f + `owed`, so that it is not copied for each step.
    """
    mark, depth, owed = pool[SCRATCH], 0, NOTHING
    while code[at] != DONE:
        step, z, change = code[at], code[at + 1], NOTHING
        if step in (LIFT, RAISE, OPEN) and (z >= pool[COUNT] or nodes[z, A] == 0):
            raise Unfit
        place, is_recent = _recent(pool, code, at) if step in (LIFT, RAISE) else (0, False)
        if is_recent:
            change, at = place + KEY, at + code[at + LENGTH] + 2 * (step == LIFT)
        elif step <= END:
            if step == LIFT:
                lifts[depth, 0], lifts[depth, 1] = at, f
                lifts[depth, 2] = _told(pool, nodes, code, at)
                depth += 1
            lift, shift = lifts[depth - 1, 0], lifts[depth - 1, 2]
            z, n, d = code[lift + 1], code[lift + FACTOR], code[lift + FACTOR + 1]
            if n <= 0:
                raise Unfit
            if step == END:
                depth -= 1
                gap = _plus(pool, NOTHING, nodes[z, GAP], n, d)
                new = _plus(pool, NOTHING, _maximum(pool, nodes, lifts[depth, 3], f, gap), d, n)
                f, change = lifts[depth, 1], _change(pool, z, _plus(pool, new, shift, -1, 1))
                _remember(pool, code, lift, change)
            else:
                lifts[depth - 1, 3] = f
                side = _plus(pool, nodes[z, A if step == LIFT else B], shift, 1, 1)
                f = side if n == d else _plus(pool, NOTHING, side, n, d)
            at += code[at + LENGTH] if step == LIFT else 1
        elif step == RAISE:
            change = _change(pool, z, _raised(pool, nodes, code, at))
            _remember(pool, code, at, change)
            at += code[at + LENGTH]
        elif step == NAME:
            f = _named(pool, nodes, f, code[at + 2 : at + 2 + code[at + 1]])
            at += 2 + code[at + 1]
        elif step == LATTICE:
            f, at = _lattice(pool, nodes, f, code, at)
        elif step == RECALL:
            f, at = _recalled(pool, nodes, f, code, at), at + code[at + LENGTH]
        elif nodes[z, A] == nodes[z, B]:
            change, at = _change(pool, z, nodes[z, A]), at + 2
        else:
            raise Unfit
        if change != NOTHING and (depth or pool[f + SIZE] < MANY):
            f = _plus(pool, f, change, weight_of(pool, f, z), pool[f + DENOMINATOR])
        elif change != NOTHING:
            for part in (owed, f):
                owed = _plus(pool, owed, change, weight_of(pool, part, z), pool[part + DENOMINATOR])
        if not depth and owed != NOTHING:
            is_costly = pool[SCRATCH] - max(mark, stop(pool, f)) > 2 * pool[f + SIZE]
            if is_costly or code[at] in (NAME, LATTICE, RECALL, DONE):
                f, owed = _plus(pool, f, owed, 1, 1), NOTHING
        # The copy frees all scratch forms but f.
        if not depth and owed == NOTHING and f > mark + SPENT:
            pool[SCRATCH], f = _copy(pool, f, mark), mark
    return f, at + 1


@inner
def _relu(pool: Array, nodes: Array, p: int) -> int:
    low, high, _ = bounds(pool, nodes, p)
    if high <= 0 or low >= 0:
        return NOTHING if high <= 0 else p
    n, d = _lead(pool, p)
    if abs(n) >= LONG and pool[p + SIZE] > 1 and ask(pool, words.IS_LONG, abs(n), 1):
        n = 1
    side = _plus(pool, NOTHING, p, d, abs(n))
    return _plus(pool, NOTHING, _maximum(pool, nodes, NOTHING, side, side), abs(n), d)


@uncounted
def build_layer(
    pool: Array,
    nodes: Array,
    memo: Array,
    lifts: Array,
    values: Array,
    matrix: tuple[Array, Array, Array],
    bias: Array,
    depth: int,
    hidden: bool,
    code: Array,
    sources: Array,
    forms: Array,
) -> None:
    """Fills `forms` from the pool's ROW on. An item of `code` is its row, its `keep` and its steps.

    `memo` has the forms of short hidden rows, by their sources and codes. A row's T is stored, and
    what is kept for a stored T later begins a new EPOCH.
    """
    starts, columns, codes = matrix
    for row in range(pool[ROW], len(bias)):
        at, first, length = pool[STEP], starts[row], starts[row + 1] - starts[row]
        told, pool[ROW], pool[SCRATCH] = code[at] == row, row, pool[LIMIT]
        passes = hidden and depth > 0 and length == 1 and values[bias[row], 0] == 0
        passes = passes and values[codes[first], 0] > 0
        if passes and told:
            raise Unfit
        if passes and values[codes[first], 0] == values[codes[first], 1]:
            forms[row] = sources[columns[first]]
            continue
        short, place = hidden and not told and 1 <= length <= 2, 0
        one, two, three = 0, 0, 0
        if short:
            one = sources[columns[first]] << 31 | codes[first]
            two = sources[columns[first + 1]] << 31 | codes[first + 1] if length == 2 else 0
            three = pool[EPOCH] << 32 | bias[row] << 1 | passes
            place = ((one >> 31) * 40503 + (two >> 31) * 69069 + codes[first] * 7919) + bias[row]
            place = 2 * place & len(memo) - 2  # Two rows share a place, the newer one first.
            hit = place + (memo[place, 0] != one or memo[place, 2] != three)
            if memo[hit, 0] == one and memo[hit, 1] == two and memo[hit, 2] == three:
                forms[row] = memo[hit, 3]
                continue
        free_slots(pool)
        p = _begin(pool, 0)
        _add(pool, nodes, p, UNIT, values[bias[row], 0], values[bias[row], 1])
        for i in range(first, first + length):
            _add(pool, nodes, p, sources[columns[i]], values[codes[i], 0], values[codes[i], 1])
        _finish(pool, p)
        for t in (p + CONSTANT, stop(pool, p) - 1):  # The plain rules limit their length.
            pool[t] = lasting(pool, pool[t])
        key, new = 0, 0
        if pool[p + SIZE] and not passes:
            (n, d), terms = _lead(pool, p), _without(pool, nodes, p, code[:0])
            t, top = _plus(pool, NOTHING, terms, d, n), pool[TOP]
            if not told:
                found = _stored(pool, t, short)
                new = pool[found + VALUE] if found else 0
            else:
                key = _stored(pool, t, True) if code[at + 1] else 0
                pool[EPOCH] += 0 < key < top
                new, at = _rewritten(pool, nodes, t, code, at + 2, lifts)
            if key:
                new = _stored(pool, new, True)
            if new:
                p = _plus(pool, _plus(pool, p, terms, -1, 1), new, n, d)
        elif told:
            raise Unfit
        forms[row] = _stored(pool, _relu(pool, nodes, p) if hidden and not passes else p, True)
        if key:  # Only now, since a neuron that is begun again may recall its own T.
            pool[key + VALUE] = new
        pool[STEP] = at
        if short:
            for i in range(4):
                memo[place + 1, i] = memo[place, i]
            memo[place, 0], memo[place, 1], memo[place, 2] = one, two, three
            memo[place, 3] = forms[row]
