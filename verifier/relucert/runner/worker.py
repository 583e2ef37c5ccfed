"""A worker process. It reads parcels and batches of indices, and writes what happens."""

import ctypes
import gc
import os
import pickle
import queue
import signal
import sys
import threading
import traceback
from contextlib import suppress
from importlib import import_module
from typing import Any, BinaryIO

from relucert.model.errors import InputError, InternalError, UndecidedError
from relucert.model.float_mode import set_default_mode
from relucert.runner.parcels import KEPT, unpack

_PR_SET_PDEATHSIG = 1
# Most jobs need these, so they load while the parent is still preparing the first one.
_LIKELY_MODULES = "relucert.plugins", "relucert.prover.margin", "relucert.presolve.enclosure_loop"


def _listen(stream: BinaryIO, inbox: "queue.SimpleQueue[Any]") -> None:
    """Ends the process as soon as its parent is gone, even in the middle of a solver call."""
    try:
        while True:
            inbox.put(pickle.load(stream))
    finally:
        os._exit(0)


def main(array_file: int) -> None:
    # Whatever a solver prints must not get into the pipe.
    channel = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

    def send(kind: str, content: object) -> None:
        channel.write(pickle.dumps((kind, content), pickle.HIGHEST_PROTOCOL))
        channel.flush()

    def on_start(index: int) -> None:
        set_default_mode()
        send("started", index)

    if sys.platform == "linux":
        # The listener cannot end a process whose native code holds the GIL.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(sys.stdin.buffer, inbox), daemon=True).start()
    with suppress(BrokenPipeError):
        try:
            for module in _LIKELY_MODULES:
                if inbox.empty():
                    import_module(module)
            while True:
                set_default_mode()
                match inbox.get():
                    case "share", key, pickled, spans:
                        KEPT[key] = unpack(pickled, spans, array_file)
                        gc.freeze()
                    case "job", _, pickled, spans:
                        job = unpack(pickled, spans, array_file)
                        gc.freeze()
                    case "run", indices:
                        for result in job.run(indices, on_start):
                            send("finished", result)
        except (InputError, UndecidedError) as error:
            send("failed", error)
        except Exception:
            send("failed", InternalError(f"in a worker:\n{traceback.format_exc()}"))
    os._exit(0)


if __name__ == "__main__":
    main(int(sys.argv[1]))
