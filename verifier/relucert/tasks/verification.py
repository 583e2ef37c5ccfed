"""What `verify` returns, and writes as report.json."""

from dataclasses import dataclass

from relucert.model.display import Result
from relucert.model.query import Point
from relucert.model.results import Verdict


@dataclass(frozen=True)
class Verification(Result):
    """Proved: no point meets the assertions (`unsat`). Refuted: the witness does (`sat`)."""

    verdict: Verdict
    witness: Point | None = None
    #: The exact outputs at the witness.
    outputs: Point | None = None
    #: Whether the witness also meets the assertions in onnxruntime. None if that was not tried.
    replays_in_onnxruntime: bool | None = None
    reason: str | None = None
    seconds: float = 0.0
    #: The assertions contradict each other on their own, so `unsat` says nothing of the network.
    vacuous: bool = False
    #: "real", or the float type that the query declares. Then `outputs` are onnxruntime's.
    arithmetic: str = "real"
    #: How the network and the property that were decided differ from the files.
    notes: tuple[str, ...] = ()

    @property
    def status(self) -> str:
        """The first line of a VNN-COMP result file."""
        if self.verdict is Verdict.UNKNOWN:
            return "timeout" if (self.reason or "").startswith("timed out") else "unknown"
        return "unsat" if self.verdict is Verdict.PROVED else "sat"

    def document(self) -> dict[str, object]:
        return {
            "format": "relucert-verification",
            "version": 1,
            "verdict": self.verdict,
            "status": self.status,
            "witness": self.witness and list(map(str, self.witness)),
            "outputs": self.outputs and list(map(str, self.outputs)),
            "replays_in_onnxruntime": self.replays_in_onnxruntime,
            "reason": self.reason,
            "vacuous": self.vacuous,
            "arithmetic": self.arithmetic,
            "notes": list(self.notes),
            "seconds": self.seconds,
        }
