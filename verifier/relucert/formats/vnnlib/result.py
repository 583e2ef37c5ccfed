"""The result file of VNN-COMP."""

from collections.abc import Sequence
from itertools import islice

from gmpy2 import mpq

from relucert.formats.vnnlib.decimals import close_decimal
from relucert.formats.vnnlib.file import VnnlibFile
from relucert.model.errors import InputError

STATUSES = ("sat", "unsat", "timeout", "unknown", "error")


def result_text(
    file: VnnlibFile, status: str, x: Sequence[mpq] | None = None, y: Sequence[mpq] | None = None
) -> str:
    """The status and, after `sat`, the witness `x` and its outputs `y`."""
    if status not in STATUSES:
        raise InputError(f"a result is one of {', '.join(STATUSES)}, not {status!r}")
    if status != "sat":
        return f"{status}\n"
    inputs, outputs = file.property.inputs, file.property.outputs
    if x is None or y is None or (len(x), len(y)) != (inputs, outputs):
        raise InputError(f"the result 'sat' needs {inputs} input and {outputs} output values")
    numbers = (close_decimal(mpq(value)) for value in (*x, *y))
    tensors = (*file.inputs, *file.outputs)
    if file.version == "1.0":
        pairs = (f"({t.name}_{k} {next(numbers)})" for t in tensors for k in range(t.size))
        return "sat\n(" + "\n ".join(pairs) + ")\n"
    lines = ["sat"]
    for tensor in tensors:
        lines.append(f"{tensor.name} {tensor.element_type} [{','.join(map(str, tensor.shape))}]")
        lines += islice(numbers, tensor.size)
    return "\n".join(lines) + "\n"
