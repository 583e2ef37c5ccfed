"""What rewrites may ask of the graph, whether they work on one row or on many side by side."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from gmpy2 import mpq

from relucert.model.form import Form, Interval
from relucert.model.rationals import ONE

#: A node's two sides, and a form that equals their difference. A sum has one form on both sides.
Node = tuple[Form, Form, Form]
T = TypeVar("T")


class KeptSum(NamedTuple):
    """A row's terms, and what is kept for them after their curves were rewritten."""

    terms: Form
    kept: Form
    name: int | None

    def share(self, side: Form) -> mpq:
        """Of a ReLU's side, which is a multiple of what is kept but for its constant."""
        return side.weights[-1] / self.kept.weights[-1]


class NodeView(ABC):
    """A later variable has a higher number. Inputs and rounding errors are no nodes."""

    def __init__(self, inputs: int) -> None:
        self.inputs = inputs
        self.sums: set[int] = set()
        self.relus: set[int] = set()
        #: The ReLUs, and the nodes whose sides have the same variables, as those of |Q| do.
        self.kinked: set[int] = set()
        #: The neurons' ReLUs whose sides have two variables.
        self.planar: set[int] = set()
        #: For relu(Q), the node relu(−Q) where that exists.
        self.twins: dict[int, int] = {}
        #: Long leads are kept, so lines can be multiples. The factor that gives an older ReLU's.
        self.factors: dict[int, Any] = {}

    @abstractmethod
    def __getitem__(self, variable: int) -> Node: ...

    @abstractmethod
    def is_node(self, variable: int) -> bool: ...

    @abstractmethod
    def layer(self, variable: int) -> int:
        """That of the neuron by which a user knows it."""

    @abstractmethod
    def inherit(self, node: int, other: int) -> None:
        """The node has the other's kink, so a user knows both by the earlier neuron."""

    @abstractmethod
    def kin(self, variables: Sequence[int]) -> list[tuple[int, int]]:
        """The pairs of nodes among these whose gaps may have the same variables, unless many do."""

    @abstractmethod
    def interval(self, form: Form) -> Interval: ...

    @abstractmethod
    def of_ranges(self, function: Callable[..., T], *variables: int) -> T:
        """The function of their hull ranges."""

    @abstractmethod
    def is_affine(self, variable: int) -> bool:
        """Whether no bend lies under it."""

    @abstractmethod
    def deeper_terms(self, form: Form) -> list[int]:
        """The places of those with more bends under them than most have."""

    @abstractmethod
    def maximum(self, first: Form, second: Form, gap: Form) -> int:
        """Equal nodes are made once."""

    @abstractmethod
    def sum(self, form: Form) -> int: ...

    @abstractmethod
    def spelling(self, name: int) -> KeptSum | None: ...

    def lead_size(self, form: Form) -> mpq:
        """1 for a constant."""
        return abs(form.weights[-1]) if form.weights else ONE

    def spelled_as(self, terms: Form) -> KeptSum | None:
        return None

    def name_of(self, terms: Form) -> int | None:
        """None may also mean that it is slow to find."""
        return None

    def latest_relus(self, variables: Iterable[int]) -> list[int]:
        """Those of the last layer that has any."""
        layers = {v: self.layer(v) for v in variables if v in self.relus}
        last = max(layers.values(), default=0)
        return [v for v, layer in layers.items() if layer == last]

    def is_plain_maximum(self, variable: int) -> bool:
        """Whether it is a node that is no sum, no ReLU and no other kink of one form."""
        return self.is_node(variable) and variable not in self.sums and variable not in self.kinked

    def are_twins(self, variables: Sequence[int]) -> bool:
        return len(variables) == 2 and self.twins.get(variables[0]) == variables[1]

    def is_bend(self, node: int) -> bool:
        """Whether its gap has one term."""
        return len(self[node][2].weights) == 1

    def hinges_among(self, variables: Collection[int]) -> tuple[list[int], list[int]]:
        """The nodes that bend one variable, and those. It may miss any that bend none of these.

        A name stands for its terms too.
        """
        named = (self.side(name).variables for name in self.sums.intersection(variables))
        read = set(variables).union(*named)
        near = (v for v in variables if v in self.kinked and self.may_read(v, read))
        bent = {node: bent_variable(self[node]) for node in near if self.is_bend(node)}
        hinges = [node for node, variable in bent.items() if variable >= 0]
        return hinges, list(map(bent.__getitem__, hinges))

    def may_read(self, node: int, variables: Iterable[int]) -> bool:
        """False only if the node depends on none of them. It spares a look at its sides."""
        return True

    def are_apart(self, variables: Sequence[int]) -> bool:
        """True only for ReLUs that each read their own pair of other variables. It spares looks."""
        return False

    def may_shrink(self, terms: dict[int, mpq], most: int) -> bool:
        """False only if over so many terms are left once the names are opened. It spares that."""
        return True

    def side(self, node: int) -> Form:
        """Of a sum, or Q for relu(Q)."""
        first, second, _ = self[node]
        return first if second.is_zero else second

    def sums_in(self, form: Form) -> list[int]:
        return list(filter(self.sums.__contains__, form.variables))


def bent_variable(node: Node) -> int:
    """The one variable of both sides, if they differ in its weight. Else −1."""
    first, second, _ = node
    one, other = first.variables or second.variables, second.variables or first.variables
    return one[0] if len(one) == 1 and one == other and first.weights != second.weights else -1


def is_deeper(bends: Any) -> Any:
    """Than the median along the last axis."""
    return bends > np.sort(bends)[..., (bends.shape[-1] - 1) // 2, None]
