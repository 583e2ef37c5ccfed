"""Lemma A.7: the proof that a network computes the ℓ∞ norm on all of Rⁿ.

Without biases F(t·x) = t·F(x) for t ≥ 0, and the same holds for the norm. So the two are equal
everywhere once the verifier has shown that they never differ on the cube [−1, 1]ⁿ.
"""

from dataclasses import replace
from functools import partial
from pathlib import Path

from relucert.formats.network.loading import load_network
from relucert.model.deadline import Deadline, Timeout
from relucert.model.errors import InputError, UndecidedError
from relucert.model.network import Network
from relucert.model.query import Box, Constraint, Property, Query
from relucert.model.rationals import ONE, ZERO
from relucert.model.results import Verdict
from relucert.tasks.verify import Verification, verify

# An equality is tight everywhere, so the float bounds that `auto` tries first never close it.
DEFAULT_PRESOLVE = "full"


def prove_linf_norm(
    network: Network | str | Path,
    *,
    backend: str = "z3",
    encoding: str | None = None,
    presolve: str = DEFAULT_PRESOLVE,
    jobs: int | None = None,
    timeout: Timeout = None,
    out: str | Path | None = None,
) -> Verification:
    """Proved: F(x) = ‖x‖∞ for every x. Refuted: not at the witness. Options are as in `verify`."""
    deadline = Deadline.of(timeout)
    try:
        model = deadline.call(partial(load_network, network))
        if model.outputs != 1:
            raise InputError(f"a norm has one output, but the network has {model.outputs}")
        claim = deadline.call(partial(_differs_from_norm, model.inputs))
    except UndecidedError as error:
        return Verification(Verdict.UNKNOWN, reason=str(error), seconds=deadline.elapsed)
    limit = None if timeout is None else deadline
    found = verify(
        model,
        claim,
        backend=backend,
        encoding=encoding,
        presolve=presolve,
        jobs=jobs,
        timeout=limit,
        out=out,
    )
    if found.verdict is Verdict.PROVED and any(layer.bias.any() for layer in model.layers):
        reason = "it is the norm on [-1, 1]^n, but with biases that says nothing of other points"
        return replace(found, verdict=Verdict.UNKNOWN, reason=reason)
    return found


def _differs_from_norm(n: int) -> Property:
    """F is below one of the ±x_j, or above all of them."""
    sides = [(j, sign) for j in range(n) for sign in (ONE, -ONE)]
    below = [(Constraint({0: ONE}, {j: -sign}, strict=True),) for j, sign in sides]
    above = tuple(Constraint({0: -ONE}, {j: sign}, strict=True) for j, sign in sides)
    cube = Box.ball((ZERO,) * n, ONE)
    return Property(n, 1, tuple(Query(cube, (case,)) for case in (*below, above)))
