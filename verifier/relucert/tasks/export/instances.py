"""One VNN-COMP instance: its files, and the answer for those files as they were written."""

from dataclasses import dataclass, replace
from random import Random
from typing import Any

from gmpy2 import c_div, f_div, mpq, mpz

from relucert.formats.onnx import read_onnx
from relucert.formats.onnx.writing import write_onnx
from relucert.formats.vnnlib import read_vnnlib
from relucert.formats.vnnlib.decimals import close_decimal, exact_decimal
from relucert.formats.vnnlib.writing import vnnlib_text
from relucert.model.errors import InternalError, UndecidedError
from relucert.model.network import Network
from relucert.model.query import Box, Point, Property, Query
from relucert.model.results import Verdict
from relucert.tasks.export.faults import choose_fault, plant
from relucert.tasks.export.folder import Draft
from relucert.tasks.float32.witnesses import replays_in_runtime
from relucert.tasks.verify import verify

PLAIN_NETWORK = "onnx/network.onnx"
# A face with no finite decimal moves inwards by less than 10 to minus this power of the side.
_FACE_DIGITS = 20


@dataclass(frozen=True)
class Instance:
    """Both ways to write it give its entry in the manifest, or raise UndecidedError."""

    draft: Draft
    #: With float32 weights, and already written to PLAIN_NETWORK.
    network: Network
    ball: Query
    name: str

    def plain(self, timeout: float | None) -> dict[str, Any]:
        self._write_property()
        paths = self.draft.path(PLAIN_NETWORK), self.draft.path(self._vnnlib)
        found = verify(*paths, timeout=timeout)
        if found.verdict is Verdict.UNKNOWN:
            raise UndecidedError(found.reason)
        return self._entry(PLAIN_NETWORK, found.witness, found.replays_in_onnxruntime)

    def faulty(self, width: mpq, random: Random) -> dict[str, Any]:
        """The fault's centre is replayed through the files, so no search has to find it."""
        fault = choose_fault(self.network, self._write_property(), width, random)
        path = self.draft.path(self._own_onnx)
        write_onnx(plant(self.network, fault), path, "float32")
        claim = read_vnnlib(self.draft.path(self._vnnlib)).property
        outputs = read_onnx(path, classifier=False).evaluate(fault.centre)
        if not any(query.is_met(fault.centre, outputs) for query in claim.queries):
            raise InternalError(f"the fault of instance {self.name} fails exact replay")
        if not replays_in_runtime(str(path), claim, fault.centre):
            raise UndecidedError("the planted fault does not show in onnxruntime")
        shape = {"reach": str(fault.reach), "height": str(fault.height), "output": fault.output}
        return self._entry(self._own_onnx, fault.centre, True) | {"fault": shape}

    def discard(self) -> None:
        for name in (self._vnnlib, self._own_onnx):
            self.draft.path(name).unlink(missing_ok=True)

    @property
    def _vnnlib(self) -> str:
        return f"vnnlib/property_{self.name}.vnnlib"

    @property
    def _own_onnx(self) -> str:
        return f"onnx/network_{self.name}.onnx"

    def _write_property(self) -> Query:
        query = replace(self.ball, box=decimal_box(self.ball.box))
        claim = Property(self.network.inputs, self.network.outputs, (query,))
        self.draft.write(self._vnnlib, vnnlib_text(claim))
        return query

    def _entry(self, onnx: str, witness: Point | None, replays: bool | None) -> dict[str, Any]:
        return {
            "onnx": onnx,
            "vnnlib": self._vnnlib,
            "answer": "unsat" if witness is None else "sat",
            "box_is_ball": decimal_box(self.ball.box) == self.ball.box,
            "witness": witness and list(map(str, witness)),
            "replays_in_onnxruntime": replays,
            "fault": None,
        }


def decimal_box(box: Box) -> Box:
    """The box, with each face that VNN-LIB cannot spell moved slightly inwards."""
    lower, upper = zip(*map(_decimal_side, box.lower, box.upper), strict=True)
    return Box(lower, upper)


def _decimal_side(low: mpq, high: mpq) -> tuple[mpq, mpq]:
    if low == high:
        return (mpq(close_decimal(low)),) * 2
    scale = mpz(10) ** (_FACE_DIGITS + len(str(int(1 / (high - low)))))
    if exact_decimal(low) is None:
        low = mpq(c_div(low.numerator * scale, low.denominator), scale)
    if exact_decimal(high) is None:
        high = mpq(f_div(high.numerator * scale, high.denominator), scale)
    return low, high
