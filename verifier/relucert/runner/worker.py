"""A worker process. It reads a job and then batches of indices, and writes what happens."""

import gc
import os
import pickle
import queue
import sys
import threading
import traceback
from typing import Any, BinaryIO

from relucert.presolve.flatten import collector_paused
from relucert.tasks.job import Job


def _listen(stream: BinaryIO, inbox: "queue.SimpleQueue[Any]") -> None:
    """Ends the process as soon as its parent is gone, even in the middle of a solver call."""
    try:
        with collector_paused():
            inbox.put(pickle.load(stream))
            gc.freeze()
        while True:
            inbox.put(pickle.load(stream))
    except EOFError:
        pass
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(0)


def main() -> None:
    # Whatever a solver prints must not get into the pipe.
    channel = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

    def send(kind: str, content: object = None) -> None:
        pickle.dump((kind, content), channel)
        channel.flush()

    inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(sys.stdin.buffer, inbox), daemon=True).start()
    job: Job = inbox.get()
    try:
        job.tools.solver.backend.unavailable()
        while True:
            for result in job.run(inbox.get(), lambda index: send("started", index)):
                send("finished", result)
    except BrokenPipeError:
        pass
    except Exception:
        send("failed", traceback.format_exc())
    finally:
        os._exit(0)


if __name__ == "__main__":
    main()
