"""How far each node moves when all the scores under it rise together.

That is of use where scores are pooled by maxima and by means, as in a LogSumExp.
docs/certificate.md has the step `relative`, which holds for any tilts.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, pairwise

from relucert.model.deadline import watched
from relucert.model.form import NOTHING, Form
from relucert.model.rationals import ONE, ZERO, ratios
from relucert.presolve.drafts import Draft, opening
from relucert.presolve.nodes import Nodes

# More nodes in a side, or more unknowns in a tilt, are a trained layer and no pool.
_MOST_TERMS = 32
# More ReLUs and absolute values under the pools show that the scores are not affine.
_MOST_BENDS = 1000
# The walk goes deep first, so it soon meets a mean if there are pools.
_MOST_BEFORE_A_MEAN = 5000


def tilts(nodes: Nodes, outputs: Sequence[Form]) -> Form:
    """Each tilt is its node's weight. Both sides have that tilt, and the outputs' margins none."""
    if not (pools := _pools(nodes, outputs)):
        return NOTHING
    system, alike = _System(nodes), dict[object, Form]()
    for node in watched(pools):
        first, second, _ = nodes[node]
        if (own := alike.get(terms := (first.key[1:], second.key[1:]))) is None:
            own = alike[terms] = system.tilt(first)
            if first is not second and not system.equate(own, system.tilt(second)):
                return NOTHING
            if len(system.solved(own).weights) > _MOST_TERMS:
                return NOTHING
        system.of_nodes[node] = own
    for one, other in pairwise([*outputs, NOTHING] if len(outputs) == 1 else outputs):
        if not system.equate(system.tilt(one - other), NOTHING):
            return NOTHING
    # Multiples of one line are most likely one score, unless the equations say otherwise.
    for one, other in chain.from_iterable(map(pairwise, system.of_lines.values())):
        if len(system.solved(one - other).weights) > 1:
            system.equate(one, other)
    # What is still unknown is taken as 1.
    each = {node: sum(system.solved(own).weights, ZERO) for node, own in system.of_nodes.items()}
    return Form.from_terms(ZERO, each)


def _pools(nodes: Nodes, outputs: Sequence[Form]) -> list[int]:
    """The nodes between the outputs and the scores, oldest first. None unless there is a mean."""
    found, has_mean, waiting, bends = set[int](), False, list(outputs), 0
    while waiting:
        form = waiting.pop()
        count = len(form.weights) - bisect_left(form.variables, nodes.inputs)
        if count > _MOST_TERMS + _MOST_BENDS:
            return []
        terms = [(v, w) for v, w in form.terms() if v >= nodes.inputs and not _is_bend(nodes, v)]
        bends += count - len(terms)
        if len(terms) > _MOST_TERMS or bends > _MOST_BENDS:
            return []
        if len(found) > _MOST_BEFORE_A_MEAN and not has_mean:
            return []
        # A sum of inputs is part of a score.
        pooled = {v: weight for v, weight in terms if nodes.bends[v]}
        has_mean |= sum(weight > ZERO for weight in pooled.values()) > 1
        for node in pooled.keys() - found:
            found.add(node)
            waiting += dict.fromkeys(nodes[node][:2])
    return sorted(found) if has_mean else []


def _is_bend(nodes: Nodes, variable: int) -> bool:
    """Such as a ReLU or an absolute value, which cannot follow the scores."""
    first, second, _ = nodes[variable] if nodes.is_node(variable) else (NOTHING,) * 3
    if not (first.weights and second.weights):
        return True
    return first is not second and _are_multiples(first, second)


def _are_multiples(first: Form, second: Form) -> bool:
    a, b = first.weights, second.weights
    is_likely = first.variables == second.variables and a[0] * b[-1] == a[-1] * b[0]
    return is_likely and ratios(a) == ratios(b)


class _System:
    """A tilt is a form with an unknown for each line of inputs. Equations solve for the newest."""

    def __init__(self, nodes: Nodes) -> None:
        self._nodes = nodes
        self.of_nodes: dict[int, Form] = {}
        #: For each line with the lead 1, its tilt at each place where it occurs.
        self.of_lines = defaultdict[object, list[Form]](list)
        self._unknowns = 0
        self._solutions: dict[int, Form] = {}

    def tilt(self, form: Form) -> Form:
        nodes, known = self._nodes, self.of_nodes
        parts = [(weight, known[v]) for v, weight in form.terms() if v in known]
        score = Draft(form)
        while names := [v for v in score.terms if v in nodes.sums and not nodes.bends[v]]:
            score.apply(opening(nodes, max(names)))
        if inputs := sorted(v for v in score.terms if v < nodes.inputs):
            weights = tuple(map(score.terms.__getitem__, inputs))
            self._unknowns += 1
            parts.append((weights[-1], unknown := Form.of(self._unknowns)))
            self.of_lines[*inputs, *ratios(weights)].append(unknown)
        return self.solved(Form.combine(parts))

    def solved(self, tilt: Form) -> Form:
        solutions = self._solutions
        while not solutions.keys().isdisjoint(tilt.variables):
            tilt = Form.combine((w, solutions.get(u, Form.of(u))) for u, w in tilt.terms())
        return tilt

    def equate(self, one: Form, other: Form) -> bool:
        """False if that would leave a line with no tilt, other than the latest."""
        gap = self.solved(one - other)
        is_solvable = len(gap.weights) != 1 or gap.variables[0] == self._unknowns
        if gap.weights and is_solvable:
            unknown = gap.variables[-1]
            self._solutions[unknown] = Form.of(unknown) - gap.scaled(ONE / gap.weights[-1])
        return is_solvable
