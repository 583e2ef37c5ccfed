"""The compiled loops of the step `expand`. They find an end of a node only when it is needed.

Each end that they give lies at or outside the plain rule's, by induction on the nodes:

- A side's bound is a sum of products weight·end, and weight·weight·end where a score is replaced.
  A weight is off by 3 roundings at most. With n terms and m inputs, a product goes through at most
  2n + m + 8 roundings of ULP/2 each, since adding 0 is exact. If an input's added weight has the
  wrong sign, the minimum over its two ends still moves by at most that weight's error times the
  larger end. So the error is under (n + m + 8)·ULP·size, where `size` adds up the products'
  magnitudes before any cancel. Twice that is allowed, for the roundings in `size` and after it.
- Weights lie between SMALL and LARGE, and finite ends within FAR, so nothing overflows, and TINY
  covers all underflow. A side with another weight has the constant NaN, and NaN gives no bound.
- For a lower end, to leave out a side only lowers it. For an upper end, a side is left out only if
  its bound is no higher, with its remaining terms at their hull ends.
"""

from typing import NamedTuple

import numpy as np

from relucert_check.fast.builder import CONSTANT, TERMS, A, B, stop
from relucert_check.fast.kernels import FAR, LARGE, SMALL, TINY, ULP, inlined, inner, uncounted
from relucert_check.fast.scaling import hull_end, real_at
from relucert_check.parsing import Array

# Whether a variable is an input or a score, and whether its terms are merged in some side.
OTHER, LINEAR, MERGED = range(3)


class Sides(NamedTuple):
    """Variable v has the sides 2v and 2v + 1, the shorter first, or only the last `counts[v]`.

    An input has itself as its side, though it counts none. The terms of a side that may cancel are
    *merged*, and come before its split. From there on, `rests` is above the sum of the terms that
    are left, on the hull.
    """

    counts: Array
    starts: Array
    splits: Array
    constants: Array
    variables: Array
    weights: Array
    rests: Array


class Known(NamedTuple):
    """About one box. The ends 2v and 2v + 1 are v's, each valid if it has the box's stamp."""

    ends: Array
    stamps: Array
    centres: Array  # Of each merged variable, its value at the centre and its size.
    sizes: Array
    merged: Array  # A weight for each input. All are 0 between two uses.
    places: Array  # The stack: an end, its side and its term,
    sums: Array  # and the best bound so far, the side's total and its size.


@inlined
def _moderate(x: float, sign: float) -> float:
    """Moves an end outward, to infinity or to within FAR. The sign is −1 for a lower end."""
    return sign * (max(sign * x, -FAR) if sign * x < FAR else np.inf)


@inlined
def _widened(total: float, size: float, count: int, sign: float) -> float:
    return _moderate(total + sign * (2 * (count + 8) * ULP * size + TINY), sign)


@inlined
def _outside(x: float, sign: float) -> float:
    """For an end that is within a few roundings, or TINY."""
    return _widened(x, abs(x), 0, sign)


@uncounted
def cut_by(ranges: Array, hull: Array) -> None:
    """Turns ends that are within a few roundings into bounds, none wider than the hull's."""
    for i in range(0, len(hull), 2):
        ranges[i] = max(_outside(ranges[i], -1.0), hull[i])
        ranges[i + 1] = min(_outside(ranges[i + 1], 1.0), hull[i + 1])


@inner
def _copy_side(pool: Array, form: int, f: int, hull: Array, kinds: Array, sides: Sides) -> None:
    _, starts, splits, constants, variables, weights, rests = sides
    terms, linear, has_score = range(form + TERMS, stop(pool, form), 2), 0, False
    for t in terms:
        linear += kinds[pool[t]] != OTHER
        has_score |= kinds[pool[t]] != OTHER and sides.counts[pool[t]] > 0
    merges = has_score and linear > 1
    splits[f], starts[f + 1] = starts[f] + linear * merges, starts[f] + len(terms)
    constant = real_at(pool, form, form + CONSTANT)
    front, back, is_fit = starts[f], splits[f], abs(constant) < LARGE
    for t in terms:
        v, w = pool[t], real_at(pool, form, t + 1)
        is_fit &= SMALL < abs(w) < LARGE
        if merges and kinds[v] != OTHER:
            variables[front], weights[front], kinds[v], front = v, w, MERGED, front + 1
        else:
            variables[back], weights[back], back = v, w, back + 1
    constants[f], total, size = constant if is_fit else np.nan, 0.0, 0.0
    for t in range(back - 1, front - 1, -1):
        most = weights[t] * hull[2 * variables[t] + (weights[t] > 0)]
        total, size = total + most, size + abs(most)
        rests[t] = _widened(total, size, len(terms), 1.0)


@uncounted
def fill_sides(
    pool: Array, nodes: Array, inputs: int, hull: Array, kinds: Array, sides: Sides
) -> None:
    """Fills the arrays after `inputs`, from those that `scaling` reads."""
    counts, starts, splits, constants, variables, weights, _ = sides
    for z in range(len(nodes)):
        hull[2 * z] = _outside(hull_end(nodes, z, 0), -1.0)
        hull[2 * z + 1] = _outside(hull_end(nodes, z, 1), 1.0)
        a, b, f = nodes[z, A], nodes[z, B], 2 * z + 1
        counts[z], kinds[z] = 0 if not a else 1 if a == b else 2, OTHER
        splits[f - 1] = splits[f] = starts[f] = starts[f + 1] = starts[f - 1]
        if z < inputs:
            variables[starts[f]], weights[starts[f]], constants[f] = z, 1.0, 0.0
            starts[f + 1], kinds[z] = starts[f] + 1, LINEAR
        elif a != b:
            a, b = (a, b) if stop(pool, a) - a <= stop(pool, b) - b else (b, a)
            _copy_side(pool, a, f - 1, hull, kinds, sides)
            _copy_side(pool, b, f, hull, kinds, sides)
        elif a:
            _copy_side(pool, a, f, hull, kinds, sides)
            is_score = stop(pool, a) == a + TERMS or pool[stop(pool, a) - 2] < inputs
            kinds[z] = LINEAR if is_score else OTHER


@uncounted
def enter_box(box: Array, merged: Array, stamp: int, sides: Sides, known: Known) -> None:
    """`box` has bounds on the inputs' ends, and `merged` lists the variables of that kind."""
    for i in range(len(box)):
        known.ends[i], known.stamps[i] = box[i], stamp
    for v in merged:
        centre = sides.constants[2 * v + 1]
        size = abs(centre)
        for t in range(np.uint64(sides.starts[2 * v + 1]), np.uint64(sides.starts[2 * v + 2])):
            j, w = np.uint64(2 * sides.variables[t]), sides.weights[t]
            low, high = box[j], box[j + np.uint64(1)]
            centre, size = centre + w * (0.5 * (low + high)), size + abs(w) * max(-low, high)
        known.centres[v], known.sizes[v] = centre, size


@inlined
def _merged_end(f: int, sign: float, sides: Sides, known: Known) -> tuple[float, float]:
    """Of a side's constant and merged terms, and its size. That is infinite if an end is."""
    _, starts, splits, constants, variables, weights, _ = sides
    total, size, merged, ends = constants[f], abs(constants[f]), known.merged, known.ends
    for t in range(starts[f], splits[f]):
        v, w = np.int64(variables[t]), weights[t]
        total, size = total + w * constants[2 * v + 1], size + abs(w) * known.sizes[v]
        for s in range(np.uint64(starts[2 * v + 1]), np.uint64(starts[2 * v + 2])):
            merged[variables[s]] += w * weights[s]
    for t in range(starts[f], splits[f]):
        v = np.int64(variables[t])
        for s in range(np.uint64(starts[2 * v + 1]), np.uint64(starts[2 * v + 2])):
            j = variables[s]
            w, merged[j] = sign * merged[j], 0.0
            total += sign * max(w * ends[np.uint64(2 * j)], w * ends[np.uint64(2 * j + 1)])
    return total, size


@inlined
def _begin_side(
    f: int, sign: float, best: float, sides: Sides, known: Known
) -> tuple[float, float]:
    """As `_merged_end`, or −∞ for a lower end that the value at the centre shows to be no use."""
    split = sides.splits[f]
    if sign < 0 and sides.starts[f] < split:
        centre = sides.constants[f] + (sides.rests[split] if split < sides.starts[f + 1] else 0.0)
        for t in range(sides.starts[f], split):
            centre += sides.weights[t] * known.centres[sides.variables[t]]
        if centre <= best:
            return -np.inf, 0.0
    return _merged_end(f, sign, sides, known)


@inner
def _find_end(end: int, cut: Array, stamp: int, sides: Sides, known: Known) -> None:
    """Depth first, with a stack of its own, since a graph may be very deep."""
    counts, starts, splits, _, variables, weights, rests = sides
    ends, stamps, places, sums = known.ends, known.stamps, known.places, known.sums
    depth, f, t, best, total, size = 0, -1, -1, 0.0, 0.0, 0.0
    while True:
        v, sign = end >> 1, 2.0 * (end & 1) - 1.0
        if f < 0:  # Neither end lies below the cut's lower end.
            f, best = 2 * v + 2 - counts[v], cut[2 * v] if counts[v] else cut[end]
        needed = -1
        while needed < 0 and f < 2 * v + 2 and best < cut[2 * v + 1]:
            if t < 0:
                t, (total, size) = splits[f], _begin_side(f, sign, best, sides, known)
            last, count = starts[f + 1], starts[f + 1] - starts[f] + len(known.merged)
            while t < last and not _widened(total, size, count, sign) + rests[t] <= best:
                read = 2 * np.int64(variables[t]) + (sign * weights[t] > 0)
                if stamps[read] != stamp:
                    needed = read
                    break
                term = weights[t] * ends[read]
                t, total, size = t + 1, total + term, size + abs(term)
            if t == last:
                best = max(best, _widened(total, size, count, sign))
            if needed < 0:
                f, t = f + 1, -1
        if needed >= 0:
            places[depth, 0], places[depth, 1], places[depth, 2] = end, f, t
            sums[depth, 0], sums[depth, 1], sums[depth, 2] = best, total, size
            depth, end, f, t = depth + 1, needed, -1, -1
            continue
        ends[end], stamps[end] = min(best, cut[end]) if sign > 0 else best, stamp
        if not depth:
            return
        depth -= 1
        end, f, t = places[depth, 0], places[depth, 1], places[depth, 2]
        best, total, size = sums[depth, 0], sums[depth, 1], sums[depth, 2]


@uncounted
def find_ends(wanted: Array, cut: Array, stamp: int, sides: Sides, known: Known) -> None:
    """Makes these ends known. `cut` has bounds on the ends of all ranges on the box."""
    for end in wanted:
        if known.stamps[end] != stamp:
            _find_end(end, cut, stamp, sides, known)
