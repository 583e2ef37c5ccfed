"""Small pieces of network. Each adds layers to a builder and returns a signal over the last one."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from relucert.builder.algebra import Indices
from relucert.builder.layers import Builder
from relucert.builder.signal import Groups, Signal


def absolute(net: Builder, signal: Signal) -> Signal:
    """|z| = relu(z) + relu(−z) for each entry, in one layer."""
    net.layer(positive_part=signal, negative_part=-signal)
    return net["positive_part"] + net["negative_part"]


def maximum(net: Builder, signal: Signal) -> Signal:
    """The largest entry of each group, or of the whole signal if it has no groups.

    A balanced tree of max(a, b) = a + relu(b − a): two layers for each of ⌈log₂ size⌉ rounds.
    The entries must be nonnegative, as they pass through ReLUs.
    """
    return _tournament(net, signal, largest=True)


def minimum(net: Builder, signal: Signal) -> Signal:
    """As `maximum`, for the least of nonnegative entries: min(a, b) = a − relu(a − b)."""
    return _tournament(net, signal, largest=False)


def _tournament(net: Builder, signal: Signal, *, largest: bool) -> Signal:
    while len(signal) > max(len(signal.groups), 1):
        pairs = _pairs(len(signal), signal.groups)
        net.layer(candidates=signal)
        candidates = net["candidates"]
        a, b = (candidates._take(rows, pairs.paired_groups) for rows in (pairs.a, pairs.b))
        net.layer(
            first=candidates._take(pairs.first, pairs.groups), lead=b - a if largest else a - b
        )
        lead = net["lead"]._take(pairs.lead_of_first)
        signal = net["first"] + lead if largest else net["first"] - lead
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
