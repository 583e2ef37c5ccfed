"""Weights stay exact in a process that reads and writes subnormals as zero."""

import ctypes
import platform
from contextlib import contextmanager

import numpy as np
import pytest
from gmpy2 import mpq

from relucert.formats.onnx import read_onnx
from relucert.formats.onnx.writing import write_onnx
from relucert.model.network import Network
from support.onnx_models import model_of, saved

pytestmark = pytest.mark.skipif(
    (platform.libc_ver()[0], platform.machine()) != ("glibc", "x86_64"),
    reason="the floating-point mode is set through glibc's layout for x86-64",
)
TINY = mpq(float(np.float32(1e-40)))


@contextmanager
def flushing():
    libm, tiny = ctypes.CDLL("libm.so.6"), np.float32([1e-40])
    before, changed = (ctypes.c_uint32 * 8)(), (ctypes.c_uint32 * 8)()
    libm.fegetenv(before)
    libm.fegetenv(changed)
    changed[7] |= 0x8040
    libm.fesetenv(changed)
    try:
        assert tiny.tolist() == [0]
        yield
    finally:
        libm.fesetenv(before)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("y = MatMul(x, W)", -TINY),
        ("y = Gemm(x, W, W)", 0),
        ("p = Neg(x) y = MatMul(p, W)", TINY),
        ("y = PRelu(x, W)", -TINY),
        ("y = LeakyRelu<alpha=0.125>(x)", -TINY),
        ("y = Gemm<alpha=0.125>(x, one)", -TINY),
        ("y = ai.onnx.ml.Scaler<offset=[0.0], scale=[0.125]>(x)", -TINY),
        ("c = Constant<value_float=0.125>() y = Mul(x, c)", -TINY),
        ("c = Constant<value=float[1]{0.125}>() y = Mul(x, c)", -TINY),
        ("s = Shape(x) c = ConstantOfShape<value=float[1]{0.125}>(s) y = Mul(x, c)", -TINY),
        ("y = Clip(x, tiny, zero)", 0),
        ("y = Clip(x, tiny)", TINY),
        ("c = Cast<to=11>(W) p = Cast<to=11>(x) y = Mul(p, c)", -TINY),
        ("p = Cast<to=11>(x) y = Mul(p, D)", mpq(3, 2**1074)),
        ("p = Neg(one) q = Concat<axis=1>(p, W) r = Mul(x, q) y = ReduceSum(r)", 1 - TINY),
        ("q = Pad(one, pads, tiny) r = Mul(x, q) y = ReduceSum(r)", -1 - TINY),
        ("y = BatchNormalization<epsilon=0.0>(x, v, z, z, unit)", -TINY),
    ],
)
def test_reading(body, expected, tmp_path):
    given = {
        "W": [[1e-40]],
        "one": [[1]],
        "tiny": 1e-40,
        "zero": 0,
        "v": [1e-40],
        "z": [0],
        "unit": [1],
    }
    constants = {name: np.float32(value) for name, value in given.items()}
    model = model_of(body, (1, 1), D=np.float64(-1.5e-323), pads=[0, 0, 0, 1], **constants)
    path = saved(model, tmp_path)
    # The text parser takes no subnormal, so 0.125 stands in for one.
    stand_in, tiny = (np.float32(number).tobytes() for number in (0.125, 1e-40))
    path.write_bytes(path.read_bytes().replace(stand_in, tiny))
    with flushing():
        assert read_onnx(path).evaluate([-1]) == (expected,)


@pytest.mark.parametrize(("dtype", "tiny"), [("float32", TINY), ("float64", mpq(3, 2**1074))])
def test_writing(dtype, tiny, tmp_path):
    with flushing():
        write_onnx(Network.from_dense([([[tiny], [-tiny]], [0, 1])]), tmp_path / "n.onnx", dtype)
    assert read_onnx(tmp_path / "n.onnx").evaluate([1]) == (tiny, 1 - tiny)
