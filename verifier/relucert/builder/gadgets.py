"""Small pieces of network. Each adds layers to a builder and returns a signal over the last one."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from relucert.builder.algebra import Indices
from relucert.builder.layers import Builder
from relucert.builder.signal import Groups, Signal, Signals, as_signal
from relucert.model.errors import InputError


def absolute(net: Builder, signal: Signals) -> Signal:
    """|z| = relu(z) + relu(−z) for each entry, in one layer."""
    signal = as_signal(net._algebra, signal)
    positive, negative = net._relus(positive_part=signal, negative_part=-signal)
    return positive + negative


def maximum(net: Builder, signal: Signals, *, nonnegative: bool = False) -> Signal:
    """The largest entry of each group, or of the whole signal if it has no groups.

    A balanced tree of max(a, b) = a + relu(b − a), in ⌈log₂ size⌉ rounds. A round is one layer,
    which passes a on as relu(a) − relu(−a). For entries that are sums of ReLUs, or that the caller
    states to be `nonnegative`, it is the paper's two layers, which would clip a negative entry.
    """
    return _tournament(net, signal, nonnegative, largest=True)


def minimum(net: Builder, signal: Signals, *, nonnegative: bool = False) -> Signal:
    """As `maximum`, for the least entry: min(a, b) = a − relu(a − b)."""
    return _tournament(net, signal, nonnegative, largest=False)


def _tournament(net: Builder, signal: Signals, nonnegative: bool, *, largest: bool) -> Signal:
    signal = as_signal(net._algebra, signal)
    if not len(signal):
        raise InputError("an empty signal has no largest or least entry")
    nonnegative = nonnegative or signal._is_plainly_nonnegative()
    while len(signal) > max(len(signal.groups), 1):
        pairs = _pairs(len(signal), signal.groups)
        if nonnegative:
            [signal] = net._relus(candidates=signal)
        a, b = (signal._take(rows, pairs.paired_groups) for rows in (pairs.a, pairs.b))
        first, lead = signal._take(pairs.first, pairs.groups), b - a if largest else a - b
        if nonnegative:
            first, lead = net._relus(first=first, lead=lead)
        else:
            above, below, lead = net._relus(first=first, minus_first=-first, lead=lead)
            first = above - below
        lead = lead._take(pairs.lead_of_first)
        signal = first + lead if largest else first - lead
    return signal


@dataclass(frozen=True)
class _Pairs:
    """One round. `first` is every other entry of each group: each `a`, and any odd one out."""

    first: Indices
    groups: Groups
    a: Indices
    b: Indices
    paired_groups: Groups
    #: For each of `first`, its pair's number. The odd one out gets the row past the end, zero.
    lead_of_first: Indices


@lru_cache(maxsize=16)
def _pairs(size: int, groups: Groups) -> _Pairs:
    sizes = np.array([count for _, count in groups] or [size])
    ends = np.repeat(np.cumsum(sizes), sizes)
    left_in_group = ends - np.arange(size)
    first = np.flatnonzero((np.repeat(sizes, sizes) - left_in_group) % 2 == 0).astype(np.int32)
    paired = left_in_group[first] > 1
    return _Pairs(
        first=first,
        groups=tuple((name, (count + 1) // 2) for name, count in groups),
        a=first[paired],
        b=first[paired] + 1,
        paired_groups=tuple((name, count // 2) for name, count in groups if count > 1),
        lead_of_first=np.where(paired, np.cumsum(paired) - 1, paired.sum()).astype(np.int32),
    )
