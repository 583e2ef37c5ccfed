"""IEEE 754's default mode, which every float bound assumes: nearest rounding, and subnormals.

Loading a library that was built with -ffast-math makes a process treat subnormals as zero.
"""

import ctypes
import struct
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from relucert.model.errors import InputError

# From its bits: in the wrong mode, Python would read the literal as zero.
_LEAST: float = struct.unpack("<d", struct.pack("<Q", 1))[0]
_ULP = sys.float_info.epsilon


def is_default_mode() -> bool:
    return _LEAST + _LEAST > 0 and 1 + _ULP / 4 == 1 < 1 + 3 * _ULP / 4


def set_default_mode() -> None:
    """For this thread, from now on. Call it after code that may have loaded a library."""
    if not is_default_mode() and sys.platform in ("linux", "darwin"):
        c = ctypes.CDLL(None)
        c.fesetenv(c._FE_DFL_ENV if sys.platform == "darwin" else ctypes.c_void_p(-1))
    if not is_default_mode():
        raise InputError(
            "this process flushes subnormal floats or does not round to nearest, so no bound would "
            "hold; run relucert in a process of its own"
        )


@contextmanager
def default_float_mode() -> Iterator[None]:
    """The caller's own mode comes back after the block. It also serves as a decorator."""
    with ExitStack() as stack:
        if not is_default_mode() and sys.platform in ("linux", "darwin"):
            from threadpoolctl import threadpool_limits

            c, saved = ctypes.CDLL(None), ctypes.create_string_buffer(1024)
            c.fegetenv(saved)
            stack.callback(c.fesetenv, saved)
            # The threads of BLAS may have inherited the wrong mode.
            stack.enter_context(threadpool_limits(1))
        set_default_mode()
        yield
