"""Queries that declare a float type. They ask about the file's execution, not about the reals."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
from gmpy2 import mpq

from relucert.formats.onnx import is_plain_float32
from relucert.formats.onnx.runtime import Runtime
from relucert.model.errors import InputError, UndecidedError
from relucert.model.float_weights import (
    exact_array,
    float32_above,
    float32_below,
    float_array,
    nearest_float32,
)
from relucert.model.outcome import Outcome
from relucert.model.query import Box, Constraint, Point, Query
from relucert.model.results import Verdict
from relucert.tasks.float32.witnesses import runtime_witnesses
from relucert.tasks.instance import Instance

_MOST_BOXES_TO_SAMPLE = 32


def decide_as_declared(
    dtype: str,
    instance: Instance,
    real_witness: Point | None,
    with_rounding: Callable[[Sequence[Query]], Outcome | None],
) -> Outcome:
    """Refuted by a run of onnxruntime, or proved for any order of summation.

    `with_rounding` does the proof, and returns the first outcome that is not one.
    """
    path, claim = instance.onnx_path, instance.stated
    try:
        if path is None:
            raise UndecidedError("only an ONNX file says how a network runs in floats")
        if line := instance.file and instance.file.computing_line:
            raise UndecidedError(f"the rounding of the arithmetic in line {line} is not modelled")
        runtime = Runtime(instance.runnable())
        if runtime.dtype.name != dtype:
            raise UndecidedError(f"the network takes {runtime.dtype.name}")
        suspect, doubt = real_witness, "the witness over the reals does not carry over"
        if suspect is None:
            doubt = "rounding is bounded only in float32 chains of Gemm and Relu"
        if suspect is None and dtype == "float32" and is_plain_float32(path):
            unproved = with_rounding(list(map(_loosened, claim.queries)))
            if unproved is None:
                return Outcome(Verdict.PROVED)
            if (unproved.reason or "").startswith("timed out"):
                return unproved
            suspect, doubt = unproved.witness, "the bounds on rounding do not rule out a witness"
        near = [(q, suspect) for q in claim.queries if suspect is not None and suspect in q.box]
        starts = [*near, *((query, query.box.centre) for query in claim.queries)]
        for query, start in islice(starts, _MOST_BOXES_TO_SAMPLE):
            for point, outputs in runtime_witnesses(runtime, query, start):
                return Outcome(Verdict.REFUTED, witness=point, outputs=outputs)
        raise UndecidedError(f"{doubt}, and no witness was found in onnxruntime")
    except (UndecidedError, InputError) as error:
        real = "unsat" if real_witness is None else "sat"
        reason = f"{error}; the query declares {dtype}, and with Real it is {real}"
        return Outcome(Verdict.UNKNOWN, reason=reason)


def replayed_in_order(instance: Instance, found: Outcome) -> dict[int, Outcome]:
    """The refutation under its query's number, if it holds in a certificate's float32 order too."""
    if found.witness is None or not is_plain_float32(str(instance.onnx_path)):
        return {}
    from relucert.tasks.float32.execution import execute

    outputs = execute(instance.network, float_array(found.witness, "float32")[:, None])[:, 0]
    if np.isfinite(outputs).all():
        for index, query in enumerate(instance.stated.queries):
            if query.is_met(found.witness, exact_array(outputs).tolist()):
                return {index: found}
    return {}


def _loosened(query: Query) -> Query:
    """It is met wherever the query is, whether its constants are taken exactly or rounded."""

    def loose(constraint: Constraint) -> Constraint:
        if nearest_float32(constant := constraint.constant) == constant:
            return constraint
        return replace(constraint, constant=constant - abs(constant) / 2**23 - mpq(1, 2**149))

    lower, upper = map(float32_below, query.box.lower), map(float32_above, query.box.upper)
    cases = tuple(tuple(map(loose, case)) for case in query.cases)
    return Query(Box(tuple(lower), tuple(upper)), cases)
