"""Build a network layer by layer from named signals."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache

import numpy as np

from relucert.builder.algebra import Algebra, CodeFunction, Indices, Linear
from relucert.builder.signal import Groups, Signal, Signals, as_signal
from relucert.model.dataset import DataSet
from relucert.model.deadline import check_time
from relucert.model.decision import Decision
from relucert.model.errors import InputError
from relucert.model.memory import MemoryWatch
from relucert.model.network import Layer, Matrix, Network
from relucert.model.values import Codes, ValueTable


class Builder:
    """`net.layer(name=signal, ...)` adds ReLU neurons, and `net["name"]` reads the newest ones.

    For example, |x| for each of three inputs:

        net = Builder(3)
        net.layer(above=net.inputs, below=-net.inputs)
        network = net.output(net["above"] + net["below"])
    """

    def __init__(self, inputs: int) -> None:
        if inputs < 1:
            raise InputError(f"a network needs at least one input, not {inputs}")
        self._algebra = algebra = Algebra()
        self.inputs = Signal(algebra, algebra.neurons(0, inputs), 0, 0)
        self._layers: list[Layer] = []
        self._width = inputs
        self._newest: dict[str, Signal] = {}
        self._carried: tuple[str, ...] = ()
        self._prefix = ""
        self._memory = MemoryWatch("building this network")
        # The network gets a table of its own, free of intermediate results.
        self._stored = stored = ValueTable()
        self._store = CodeFunction(lambda code, _: stored.code(algebra.table.values[code]))
        self._matrices: dict[tuple[int, tuple[Linear, ...]], Matrix] = {}
        self._by_digest: dict[bytes, Matrix] = {}
        self._biases: dict[tuple[tuple[int, int], ...], Codes] = {}
        self._filled = lru_cache(64)(lambda code, n: np.full(n, self._store.one(code, 0), np.int32))
        self._data_codes: dict[DataSet, Codes] = {}

    def __getitem__(self, name: str) -> Signal:
        if name not in self._newest:
            known = ", ".join(self._newest) or "no names yet"
            raise InputError(f"the newest layer has no signal '{name}'; it has {known}")
        return self._newest[name]

    def constant(self, values: object) -> Signal:
        """A number, or a list of numbers, as a signal that any layer can use."""
        return as_signal(self._algebra, values)

    def sample(self, data: DataSet, index: int | Sequence[int] | Indices) -> Signal:
        """A sample's coordinates as a constant; with several indices, the samples end to end."""
        if data not in self._data_codes:
            self._data_codes[data] = self._algebra.table.codes(data.values)
        codes = self._data_codes[data].take(data.codes[index, :]).ravel()
        return Signal(self._algebra, self._algebra.zero(len(codes)), codes, None)

    @contextmanager
    def carry(self, *names: str) -> Iterator[None]:
        """Inside the block, each new layer copies these signals unless it sets them itself.

        A copy passes through a ReLU, which leaves it alone as it is already nonnegative.
        """
        before, self._carried = self._carried, self._carried + names
        try:
            yield
        finally:
            self._carried = before

    @contextmanager
    def scope(self, title: str) -> Iterator[None]:
        """Inside the block, messages call a neuron "title: name"."""
        before, self._prefix = self._prefix, f"{self._prefix}{title}: "
        try:
            yield
        finally:
            self._prefix = before

    def layer(self, /, **signals: object) -> None:
        """Add a hidden layer: relu(signal) under each name, then the carried signals."""
        check_time()
        self._memory.look()
        named = {name: as_signal(self._algebra, value) for name, value in signals.items()}
        for name in self._carried:
            if name not in named:
                named[name] = self[name]
        self._layers.append(self._affine(named))
        algebra, depth, start = self._algebra, len(self._layers), 0
        self._newest = {}
        for name, signal in named.items():
            size = signal._linear.size
            neurons = algebra.neurons(start, size)
            self._newest[name] = Signal(algebra, neurons, 0, depth, signal.groups)
            start += size
        self._width = start

    def output(
        self,
        signal: Signals,
        decision: Decision | str | None = None,
        labels: Iterable[object] = (),
    ) -> Network:
        """The network of the layers so far that computes this signal, with no ReLU after it."""
        layers = (*self._layers, self._affine({"output": as_signal(self._algebra, signal)}))
        rule = None if decision is None else Decision(decision)
        return Network(tuple(self._stored.values), layers, rule, tuple(map(str, labels)))

    def _relus(self, **signals: Signal) -> list[Signal]:
        """A gadget's layer. Its names give way to carried ones, which they would replace."""
        named = {}
        for name, signal in signals.items():
            while name in self._carried:
                name += "'"
            named[name] = signal
        self.layer(**named)
        return [self[name] for name in named]

    def _affine(self, named: dict[str, Signal]) -> Layer:
        if not named:
            raise InputError("a layer needs at least one signal")
        for name, signal in named.items():
            if signal._layer not in (None, len(self._layers)):
                raise InputError(
                    f"'{self._prefix}{name}' reads an older layer; carry what it needs, "
                    "and read it again from the builder"
                )
        signals = list(named.values())
        return Layer(self._matrix(signals), self._bias(signals), self._names(named))

    def _names(self, named: dict[str, Signal]) -> Groups:
        names: list[tuple[str, int]] = []
        for name, signal in named.items():
            if signal.groups:
                names += [(f"{self._prefix}{group}: {name}", n) for group, n in signal.groups]
            else:
                names.append((self._prefix + name, signal._linear.size))
        return tuple(names)

    def _matrix(self, signals: list[Signal]) -> Matrix:
        parts = tuple([signal._linear for signal in signals])
        key = (self._width, parts)
        if key not in self._matrices:
            whole = self._algebra.stack(parts)
            indptr = np.searchsorted(whole.rows, np.arange(whole.size + 1)).astype(np.int32)
            matrix = Matrix(self._width, indptr, whole.columns, self._store(whole.entries, 0))
            self._matrices[key] = self._by_digest.setdefault(matrix.digest, matrix)
        return self._matrices[key]

    def _bias(self, signals: list[Signal]) -> Codes:
        key = tuple([(s._constant, s._linear.size) for s in signals if type(s._constant) is int])
        uniform = len(key) == len(signals)
        if uniform and key in self._biases:
            return self._biases[key]
        bias = np.concatenate([self._stored_constant(signal) for signal in signals])
        if uniform:
            self._biases[key] = bias
        return bias

    def _stored_constant(self, signal: Signal) -> Codes:
        if isinstance(signal._constant, int):
            return self._filled(signal._constant, signal._linear.size)
        return self._store(signal._constant, 0)
