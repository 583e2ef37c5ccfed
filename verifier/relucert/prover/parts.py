"""Bounds a sum part by part, where the parts read different inputs.

Forks within the parts then add up. In the whole sum they would multiply.
"""

from collections.abc import Callable
from functools import cache

from gmpy2 import mpq

from relucert.model.form import Form, Inequality
from relucert.model.outcome import Step
from relucert.model.rationals import ZERO
from relucert.presolve.ranges import Ranges
from relucert.prover.leaves import Leaves, replaced

_FEW_PARTS = 3
_MOST_TERMS_IN_A_PART = 6
_MOST_LEAVES = 4


class Parts:
    def __init__(self, ranges: Ranges, leaves: Callable[[int], Leaves]) -> None:
        self._ranges, self._leaves = ranges, leaves
        self._inputs = cache(self._inputs_of)
        self._bound = cache(lambda key: self._least(Form(*key)))

    def close(self, goal: Inequality) -> tuple[mpq, list[Step]] | None:
        """The goal's floor and a case subtree, if bounds on its parts make it impossible."""
        ranges, form, steps = self._ranges, goal.form, list[Step]()
        parts = [part for part in self._split(form) if self._is_worth_a_bound(part)]
        if len(parts) < _FEW_PARTS:
            return None
        floor = ranges.end(form)
        for part in parts:
            least, proof = self._bound(part.key)
            if least > (plain := ranges.end(part)):
                steps += [("bound", list(part.variables), str(least)), *proof]
                # An unbounded part makes the whole floor infinite, so that is found anew.
                form = form - part + Form(least)
                floor = floor + least - plain if isinstance(plain, mpq) else ranges.end(form)
                if (room := ranges.room(Inequality(form, goal.strict), floor)) is not None:
                    return room, [*steps, ("close",)]
        return None

    def _split(self, form: Form) -> list[Form]:
        parts: dict[frozenset[int], dict[int, mpq]] = {}
        owners: dict[int, frozenset[int]] = {}
        for variable, weight in form.terms():
            if (inputs := self._inputs(variable)) is None:
                continue
            terms = {variable: weight}
            for joined in {owners[j] for j in inputs if j in owners}:
                inputs, terms = inputs | joined, terms | parts.pop(joined)
            parts[inputs] = terms
            owners |= dict.fromkeys(inputs, inputs)
        return [Form.from_terms(ZERO, terms) for terms in parts.values()]

    def _inputs_of(self, variable: int) -> frozenset[int] | None:
        """None for a node that is more than a small maximum of affine forms."""
        self._ranges.work.spend(4)
        graph = self._ranges.graph
        if (node := graph.node(variable)) is None:
            return frozenset([variable])
        if max(len(node[0].weights), len(node[1].weights)) > _MOST_TERMS_IN_A_PART:
            return None
        if graph.depths[graph.slots[variable]] > _MOST_LEAVES:
            return None
        leaves = self._leaves(variable).forms
        read = frozenset(v for leaf in leaves for v in leaf.variables)
        return None if len(leaves) > _MOST_LEAVES or any(map(graph.node, read)) else read

    def _is_worth_a_bound(self, part: Form) -> bool:
        has_node = any(map(self._ranges.graph.node, part.variables))
        return has_node and 1 < len(part.weights) <= _MOST_TERMS_IN_A_PART

    def _least(self, form: Form) -> tuple[mpq, list[Step]]:
        """A bound c, and a subtree for form − c < 0. Each fork gets its own picks."""
        ranges = self._ranges
        ranges.work.spend(10)
        nodes = [(weight, v) for v, weight in form.terms() if ranges.graph.node(v)]
        if not nodes:
            return ranges.end(form), [("close",)]
        weight, node = min(nodes)
        found = [self._least(replaced(form, node, leaf)) for leaf in self._leaves(node).forms]
        places = range(len(found))
        if weight > ZERO:
            best = max(places, key=lambda leaf: found[leaf][0])
            return found[best][0], [("pick", node, best), *found[best][1]]
        subtrees = (step for _, steps in found for step in steps)
        return min(least for least, _ in found), [("each", node, list(places)), *subtrees]
