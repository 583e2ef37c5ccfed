"""The search for a float32 input that onnxruntime really mislabels."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from gmpy2 import mpq

from relucert.formats.onnx.runtime import Runtime
from relucert.model.float_weights import float32_above, float32_below
from relucert.model.network import Network
from relucert.model.outcome import Outcome
from relucert.model.query import Box, Point, Query
from relucert.model.results import Verdict
from relucert.tasks.float32.execution import Singles, execute

_RANDOM_POINTS = 96


class Float32Refuter:
    """A witness must fail twice: in onnxruntime, and in the order that the checker replays."""

    def __init__(self, network: Network, onnx_file: bytes | None) -> None:
        self._network, self._onnx_file = network, onnx_file

    def __reduce__(self) -> tuple[object, ...]:
        """A session of onnxruntime cannot go to a worker."""
        return Float32Refuter, (self._network, self._onnx_file)

    @cached_property
    def _runtime(self) -> Runtime:
        import onnx

        from relucert.formats.onnx.writing import onnx_model

        if self._onnx_file is not None:
            return Runtime(onnx.load_model_from_string(self._onnx_file))
        return Runtime(onnx_model(self._network, "float32"))

    def refute(self, query: Query, suspects: Sequence[Point] = ()) -> Outcome | None:
        points = _candidates(query.box, suspects)
        for point, outputs in zip(points.T, execute(self._network, points).T, strict=True):
            witness = tuple(map(mpq, point.tolist()))
            replayed = tuple(map(mpq, outputs.tolist())) if np.isfinite(outputs).all() else None
            if replayed and query.is_met(witness, replayed):
                real = self._runtime.run(witness)
                if real is not None and query.is_met(witness, real):
                    return Outcome(
                        Verdict.REFUTED,
                        witness=witness,
                        # The two may differ in the last bit, and only these can be checked.
                        outputs=replayed,
                        closed_by="search",
                        confirmed_by="onnxruntime, and replay in float32",
                    )
        return None


def _candidates(box: Box, suspects: Sequence[Point]) -> Singles:
    """Float32 points of the box: the suspects and their neighbours, corners, and some inside."""
    lower = np.array([[float(float32_above(x))] for x in box.lower])
    upper = np.array([[float(float32_below(x))] for x in box.upper])
    if (lower > upper).any():
        return np.empty((len(lower), 0), dtype=np.float32)
    random = np.random.default_rng(0)
    shares = random.random((len(lower), _RANDOM_POINTS))
    shares[:, : _RANDOM_POINTS * 2 // 3] = shares[:, : _RANDOM_POINTS * 2 // 3].round()
    shares[:, :3] = 0, 1, 0.5
    points = [lower * (1 - shares) + upper * shares]
    for suspect in suspects:
        near = np.array([[float(x)] for x in suspect], dtype=np.float32)
        nudges = random.integers(-2, 3, (len(lower), _RANDOM_POINTS // 3)) * np.spacing(near)
        points = [near, near + nudges, *points]
    return np.asarray(np.clip(np.hstack(points), lower, upper), dtype=np.float32)
