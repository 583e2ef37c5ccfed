"""Progress bars on standard error. Short stages show none."""

import io
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TextIO

_QUIET_SECONDS = 2.0
# A log file keeps every update, where a terminal overwrites them.
_SECONDS_BETWEEN_LOG_LINES = 10.0


class Lossy:
    """Drops what a closed pipe or a full disk refuses, since no message is worth a run."""

    def __init__(self, stream: TextIO | None) -> None:
        self._stream = io.StringIO() if stream is None else stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        with suppress(OSError):
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with suppress(OSError):
            self._stream.flush()


@contextmanager
def stage(name: str, total: int | None, shown: bool) -> Iterator[Callable[[], object]]:
    """Gives the function to call after each item. With no total, only the time is shown."""
    if not shown:
        yield lambda: None
        return
    from tqdm import tqdm

    # A bar that fails to write keeps tqdm's lock, and its next tick would never return.
    log = Lossy(sys.stderr)
    interval = 0.2 if log.isatty() else _SECONDS_BETWEEN_LOG_LINES
    layout = None if total is not None else "{desc}: {elapsed}"
    options = {"delay": _QUIET_SECONDS, "mininterval": interval, "miniters": 0, "unit": ""}
    options |= {"file": log, "dynamic_ncols": log.isatty()}
    with tqdm(desc=name, total=total, bar_format=layout, **options) as bar:
        is_over = threading.Event()

        def keep_time() -> None:
            """The clock runs on while one long item gives no tick."""
            while not is_over.wait(_QUIET_SECONDS / 2):
                bar.update(0)

        (clock := threading.Thread(target=keep_time, daemon=True)).start()
        try:
            yield bar.update
        finally:
            is_over.set()
            clock.join()
