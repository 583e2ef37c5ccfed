"""Whether a 2.0 file's tensors number their elements as the network's file does."""

import math
from collections.abc import Mapping, Sequence

from relucert.formats.vnnlib.declarations import Tensor
from relucert.model.errors import InputError

Shape = tuple[int, ...]


def match_tensors(
    declared: Sequence[Tensor], actual: Mapping[str, Shape | None], side: str
) -> None:
    """`actual` is in the network's order, and has None for a shape that its file leaves open."""
    if len(declared) == 1 and _is_flat(declared[0].shape):
        return
    fits = len(declared) == len(actual) and all(
        (tensor.name == name or tensor.name not in actual) and _same_layout(tensor.shape, shape)
        for tensor, (name, shape) in zip(declared, actual.items(), strict=True)
    )
    if not fits:
        ours = ", ".join(f"{tensor.name} {list(tensor.shape)}" for tensor in declared)
        theirs = ", ".join(f"{name} {list(shape or ())}" for name, shape in actual.items())
        raise InputError(
            f"the property declares the {side}s {ours}, but the network has {theirs}; "
            "declare them in the network's order and shapes"
        )


def _axes(shape: Shape) -> list[int]:
    return [size for size in shape if size != 1]


def _is_flat(shape: Shape) -> bool:
    return len(_axes(shape)) <= 1


def _same_layout(declared: Shape, actual: Shape | None) -> bool:
    if actual is None:
        return True
    if _is_flat(declared) or _is_flat(actual):
        return math.prod(declared) == math.prod(actual)
    return _axes(declared) == _axes(actual)
