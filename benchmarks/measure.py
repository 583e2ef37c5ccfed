"""Wall time and peak memory of a command, start-up and child processes included."""

import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import psutil

RELUCERT = (sys.executable, "-P", "-m", "relucert")


@dataclass(frozen=True)
class Measured:
    """`status` is None after a time-out. `megabytes` is of all processes, a shared page once."""

    status: int | None
    output: str
    seconds: float
    megabytes: float
    #: The last line of its standard error.
    complaint: str


def measure(command: Sequence[object], timeout: float = float("inf")) -> Measured:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = psutil.Popen(list(map(str, command)), stdout=output, stderr=errors)
        status, peak = None, 0
        while status is None and time.perf_counter() - start < timeout:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_full_info().pss for member in family))
            with suppress(psutil.TimeoutExpired):
                status = process.wait(0.1 + (time.perf_counter() - start) / 500)
        seconds = time.perf_counter() - start
        if status is None:
            for member in [*process.children(recursive=True), process]:
                with suppress(psutil.Error):
                    member.kill()
            process.wait()
        output.seek(0)
        errors.seek(0)
        complaint = errors.read().strip().rpartition("\n")[2]
        return Measured(status, output.read(), seconds, peak / 10**6, complaint)
