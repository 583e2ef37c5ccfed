"""A worker process. It reads parcels and batches of indices, and writes what happens."""

import gc
import os
import pickle
import queue
import sys
import threading
import traceback
from contextlib import suppress
from typing import Any, BinaryIO

from relucert.model.errors import InputError, InternalError, UndecidedError
from relucert.runner.parcels import KEPT, unpack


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

    inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(sys.stdin.buffer, inbox), daemon=True).start()
    with suppress(BrokenPipeError):
        try:
            while True:
                match inbox.get():
                    case "share", key, pickled, spans:
                        KEPT[key] = unpack(pickled, spans, array_file)
                        gc.freeze()
                    case "job", _, pickled, spans:
                        job = unpack(pickled, spans, array_file)
                        gc.freeze()
                    case "run", indices:
                        for result in job.run(indices, lambda index: send("started", index)):
                            send("finished", result)
        except (InputError, UndecidedError) as error:
            send("failed", error)
        except Exception:
            send("failed", InternalError(f"in a worker:\n{traceback.format_exc()}"))
    os._exit(0)


if __name__ == "__main__":
    main(int(sys.argv[1]))
