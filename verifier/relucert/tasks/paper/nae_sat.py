"""Theorem A.2: not-all-equal SAT is the question whether two neurons memorize a data set robustly.

With k variables, ε = 1/1000 and radius 1/2, the samples in Rᵏ are

    negative   0, and ±k·e_i
    positive   ±(2 + ε)·k·e_i
    negative   k·Q/(w − 1), for a clause of w distinct literals whose signs are Q

The first two rows force U_1 and U_2 to have opposite signs and entries of nearly one size. The
signs of U_1 are the assignment. A clause's ball stays negative just when its literals differ.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from gmpy2 import mpq

from relucert.formats.dimacs import load_formula
from relucert.model.dataset import DataSet
from relucert.model.deadline import Deadline
from relucert.model.display import Result
from relucert.model.errors import InputError, InternalError
from relucert.model.instances import Formula
from relucert.model.network import Network
from relucert.model.rationals import HALF
from relucert.tasks.paper.data_sets import SparseSample, check_size, keep_data, sparse_data
from relucert.tasks.paper.neurons import Neuron, network_of, neurons_of
from relucert.tasks.paper.widths import WidthResult, robust_network

FormulaSource = Formula | str | Path


@dataclass(frozen=True)
class NaeSatResult(Result):
    formula: Formula
    #: The answer to the network problem.
    search: WidthResult
    #: One true literal for each variable, read from the certified network.
    assignment: tuple[int, ...] | None

    @property
    def satisfiable(self) -> bool | None:
        """None when the search ended early."""
        return None if self.search.reason else self.assignment is not None

    @property
    def rests_on(self) -> str | None:
        if self.satisfiable is None:
            return None
        return self.search.upper_rests_on if self.satisfiable else self.search.lower_rests_on

    def document(self) -> dict[str, object]:
        return {
            "format": "relucert-nae-sat",
            "version": 1,
            "satisfiable": self.satisfiable,
            "assignment": self.assignment,
            "rests_on": self.rests_on,
            "reason": self.search.reason,
        }


def reduce_nae_sat(
    source: FormulaSource,
    *,
    timeout: float | None = None,
    out: str | Path | None = None,
    data_file: str | Path | None = None,
    command: Sequence[str] = (),
) -> NaeSatResult:
    """Decide a formula through the network problem.

    `data_file` gets the data set. The other options are those of `min_width`.
    """
    deadline = Deadline.of(timeout)
    formula = deadline.read(load_formula, source)
    data = deadline.read(formula_data, formula)
    keep_data(data, data_file, source)
    search = robust_network(data, 2, radius=HALF, timeout=deadline, out=out, command=command)
    if search.network is None:
        return NaeSatResult(formula, search, None)
    assignment = assignment_of_network(formula, search.network)
    if not formula.is_nae_satisfied(assignment):
        raise InternalError("a certified network gave an assignment that fails a clause")
    return NaeSatResult(formula, search, assignment)


def formula_data(formula: FormulaSource) -> DataSet:
    """The data set, for the radius 1/2. Its labels are 0 and 1."""
    formula = load_formula(formula)
    k, clauses = _dimension(formula), _proper_clauses(formula)
    check_size(1 + 4 * k + len(clauses), k)
    far = (2 + _epsilon(clauses)) * k
    samples: list[SparseSample] = [({}, 0)]
    for distance, label in ((mpq(k), 0), (far, 1)):
        samples += [({i: sign * distance}, label) for sign in (1, -1) for i in range(k)]
    for clause in clauses:
        # Fewer than two literals never differ. Such a clause's point lies behind a positive
        # sample, which no network can then cut off.
        size = mpq(k, len(clause) - 1) if len(clause) > 1 else 2 * far - k
        samples.append(({abs(x) - 1: size if x > 0 else -size for x in clause or (1,)}, 0))
    return sparse_data("nae-sat", k, samples)


def network_of_assignment(formula: FormulaSource, assignment: Iterable[int]) -> Network:
    """U = ±2000·v and b = −3001·k. It is robust just when the assignment satisfies the formula.

    `assignment` has one literal for each variable. The weights are whole, so they survive rounding.
    """
    formula, literals = load_formula(formula), sorted(assignment, key=abs)
    if list(map(abs, literals)) != list(range(1, formula.variables + 1)):
        raise InputError(f"give one literal for each of the {formula.variables} variables")
    scale = 1 / _epsilon(_proper_clauses(formula))
    weights = [2 * scale if literal > 0 else -2 * scale for literal in literals or [1]]
    bias = -(3 * scale + 1) * _dimension(formula)
    return network_of([Neuron(tuple(sign * w for w in weights), bias) for sign in (1, -1)])


def assignment_of_network(formula: FormulaSource, network: Network) -> tuple[int, ...]:
    """The first neuron's signs. They satisfy the formula if the network is robust."""
    formula = load_formula(formula)
    neurons = neurons_of(network, _dimension(formula))
    if len(neurons) != 2:
        raise InputError(f"the network must have two neurons, not {len(neurons)}")
    weights = neurons[0].weights[: formula.variables]
    return tuple(v if weight > 0 else -v for v, weight in enumerate(weights, 1))


def _dimension(formula: Formula) -> int:
    return max(formula.variables, 1)


def _proper_clauses(formula: Formula) -> list[frozenset[int]]:
    """Repeats are merged. A clause with both x and ¬x always holds, and is dropped."""
    distinct = dict.fromkeys(map(frozenset, formula.clauses))
    return [clause for clause in distinct if not any(-literal in clause for literal in clause)]


def _epsilon(clauses: Sequence[frozenset[int]]) -> mpq:
    """A clause of w literals rejects equal values only if w/(w − 1) ≥ 1 + ε."""
    return mpq(1, max([1000, *(len(clause) - 1 for clause in clauses)]))
