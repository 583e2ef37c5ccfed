"""The compiled loops of the step `expand`. They round outward, and NaN gives no bound."""

from typing import Any

import numpy as np

from relucert.model.compiled import compiled, compiled_step
from relucert.model.values import Codes
from relucert.presolve.enclosure_constants import ERROR, TINY, UNDERFLOW

#: What a variable is. One that *gains* has a side that is expanded, or reads such a variable.
PLAIN, AFFINE, GAINS = range(3)
# A side with more terms is a trained layer's, where a relaxation does better.
_MOST_TERMS = 8
#: An end that is being found: its side, the terms that are done from `first` on, and their total.
#: `fallen` is how far the terms keep the side below the node's upper end on the hull.
FRAME = np.dtype(
    [
        *((name, np.int64) for name in ("slot", "top", "side", "first", "term")),
        *((name, np.float64) for name in ("total", "size", "fallen", "best")),
    ]
)


@compiled
def kinds_of(forms: Codes, table: Any, inputs: int) -> tuple[Any, Any]:
    """Each slot's kind, and whether each form is expanded."""
    starts, variables, slots, _, _, _, _ = table
    kinds, expands = np.zeros(len(forms), np.int8), np.zeros(len(starts) - 1, np.bool_)
    kinds[:inputs] = AFFINE
    for slot in range(inputs, len(forms)):
        for side in range(2 if forms[slot, 0] >= 0 else 0):
            form, affine, names = forms[slot, side], 0, 0
            for k in range(starts[form], starts[form + 1]):
                kind = kinds[slots[variables[k]]]
                affine += kind == AFFINE
                names += kind == AFFINE and variables[k] >= inputs
                kinds[slot] = GAINS if kind == GAINS else kinds[slot]
            count = starts[form + 1] - starts[form]
            expands[form] = names > 0 and affine > 1 and count <= _MOST_TERMS
            if expands[form]:
                kinds[slot] = GAINS
            elif forms[slot, 0] == forms[slot, 1] and affine == count and not names:
                kinds[slot] = AFFINE
    return kinds, expands


@compiled
def find_ends(graph: Any, box: Any, memory: Any, slots: Codes, tops: Any, most: float) -> float:
    """Puts these ends into `known`. Gives the terms that it took, and stops past `most`.

    An end is known if its stamp is the box's.
    """
    forms, _, _, kinds, _ = graph
    low, high, stamp = box
    known, stamps, stack, _, _ = memory
    spent = 0.0
    for k in range(len(slots)):
        depth, wanted, top = 0, int(slots[k]), int(tops[k])
        while depth or (stamps[wanted, top] != stamp and spent <= most):
            if wanted >= 0 and not (kinds[wanted] == GAINS and low[wanted] < high[wanted]):
                known[wanted, top], stamps[wanted, top] = (
                    high[wanted] if top else low[wanted],
                    stamp,
                )
                break
            if wanted >= 0:
                frame, depth = stack[depth], depth + 1
                frame.slot, frame.top, frame.side, frame.best = wanted, top, 0, -np.inf
                spent += _begin(graph, box, memory, frame)
            frame = stack[depth - 1]
            before: int = frame.term
            wanted, top = _add_terms(graph, box, memory, frame)
            spent += int(frame.term) - before
            if spent > most:
                return spent
            if wanted >= 0:
                continue
            slot = frame.slot
            if frame.side == 0 and forms[slot, 0] != forms[slot, 1]:
                frame.side = 1
                spent += _begin(graph, box, memory, frame)
                continue
            end = min(frame.best, high[slot]) if frame.top else max(frame.best, low[slot])
            known[slot, frame.top], stamps[slot, frame.top] = end, stamp
            depth -= 1
            if not depth:
                break
    return spent


@compiled_step
def _begin(graph: Any, box: Any, memory: Any, frame: Any) -> int:
    """Starts the frame's side with its constant, and with its affine terms if it is expanded."""
    forms, _, table, kinds, expands = graph
    starts, variables, slots, weight_starts, weights, constants, _ = table
    (low, high, _), (_, _, _, by_input, last_stop) = box, memory
    form, spent = forms[frame.slot, frame.side], 0
    frame.term, frame.total, frame.size, frame.fallen = 0, constants[form], abs(constants[form]), 0
    # Neighbouring sums tend to be alike, so the term that ended the last one goes first.
    frame.first = last_stop[0] if last_stop[0] < starts[form + 1] - starts[form] else 0
    if not expands[form]:
        return 0
    first, count, middle = starts[form], starts[form + 1] - starts[form], frame.total
    for k in range(count):
        source = slots[variables[first + k]]
        middle += weights[weight_starts[form] + k] * (low[source] + high[source]) / 2
        middle += 0 if kinds[source] == AFFINE else np.inf
    if not frame.top and middle <= frame.best:
        # Its lower end is below its middle, and a lower end may always be left out.
        frame.term, frame.total = count, -np.inf
        return int(count)
    # First the inputs' weights are added up. Then each is used once, and is 0 again.
    for is_used in range(2):
        for k in range(count):
            source, weight = slots[variables[first + k]], weights[weight_starts[form] + k]
            inner = forms[source, 0]
            if kinds[source] != AFFINE:
                continue
            if inner >= 0 and not is_used:
                frame.total += weight * constants[inner]
                frame.size += abs(weight * constants[inner])
            for t in range(starts[inner + 1] - starts[inner] if inner >= 0 else 1):
                j = variables[starts[inner] + t] if inner >= 0 else source
                if is_used:
                    own, by_input[j] = by_input[j], 0
                    frame.total += own * (high[j] if (own > 0) == frame.top else low[j])
                    continue
                own = weight * (weights[weight_starts[inner] + t] if inner >= 0 else 1)
                by_input[j] += own
                frame.size += abs(own) * (abs(low[j]) + abs(high[j]))
                spent += 1
    # Each of these terms rounds as well.
    frame.size *= 1 + spent
    return spent


@compiled_step
def _add_terms(graph: Any, box: Any, memory: Any, frame: Any) -> tuple[int, int]:
    """Up to one whose end is not known, and gives that. Else the side joins `best`, and −1."""
    forms, hull, table, kinds, expands = graph
    starts, variables, slots, weight_starts, weights, _, _ = table
    (low, high, stamp), (known, stamps, _, _, last_stop) = box, memory
    form = forms[frame.slot, frame.side]
    count, height = starts[form + 1] - starts[form], hull[frame.slot, 1] - frame.best
    share = (count + 8) * ERROR
    while frame.term < count:
        place = frame.first + frame.term - count * (frame.first + frame.term >= count)
        source, weight = (
            slots[variables[starts[form] + place]],
            weights[weight_starts[form] + place],
        )
        top = int((weight > 0) == frame.top)
        if kinds[source] == GAINS and low[source] < high[source]:
            if stamps[source, top] != stamp:
                return source, top
            end = known[source, top]
        else:
            end = high[source] if top else low[source]
        frame.term += 1
        if kinds[source] == AFFINE and expands[form]:
            continue
        frame.total, frame.size = frame.total + weight * end, frame.size + abs(weight * end)
        # The hull's float end lies outside the exact one, by less than this unless it is huge.
        far = hull[source, int(weight > 0)]
        fall = abs(weight) * (np.sign(weight) * (far - end) - 4 * ERROR * abs(far) - 8 * TINY)
        is_sound = TINY < fall < 1 / TINY and abs(far) < 0.5 / TINY
        frame.fallen += fall * (1 - share) if is_sound else 0
        if frame.side and frame.fallen > height * (1 + share) + UNDERFLOW and height >= 0:
            last_stop[0] = place if count > _MOST_TERMS else last_stop[0]
            return -1, 0
    error = share * frame.size + UNDERFLOW if form else 0
    end = frame.total + error if frame.top else frame.total - error
    is_sound = abs(end) < np.inf
    frame.best = max(frame.best, end if is_sound else np.inf if frame.top else -np.inf)
    return -1, 0
