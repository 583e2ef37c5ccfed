"""The ℓ∞ norm as a ReLU network (Lemma A.7), and the size of its tree of maxima."""

from relucert import Builder, Network, absolute, maximum


def linf_norm_network(n: int) -> Network:
    """F(x) = ‖x‖∞ on all of Rⁿ, for any n ≥ 1. It has no decision rule.

    With e = ⌈log₂ n⌉ and r rounds that have an odd value out: depth 2e + 2, width 2n, and
    9n − 5 + 2r parameters.
    """
    net = Builder(n)
    return net.output(maximum(net, absolute(net, net.inputs)))


def tree_rounds(size: int) -> int:
    """⌈log₂ size⌉."""
    return (size - 1).bit_length()


def tree_parameters(size: int, rounds: int) -> int:
    """Five weights for each pair, and two for each round that carries an odd value out."""
    odd_rounds = rounds - (size - 1).bit_count()
    return 5 * (size - 1) + 2 * odd_rounds
