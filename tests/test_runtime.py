import numpy as np
import pytest
from gmpy2 import mpq

from relucert.formats.onnx.runtime import Runtime
from relucert.model.errors import InputError, UndecidedError
from support.onnx_models import model_of


def test_inputs_are_rounded_once_to_the_type_of_the_file():
    point = [1 + mpq(1, 2**24) + mpq(1, 2**80), mpq(1, 10)]
    single = Runtime(model_of("y = Identity(x)", ("batch", 2)))
    double = Runtime(model_of("y = Identity(x)", element="double"))
    assert (single.dtype, double.dtype) == ("float32", "float64")
    assert single.run(point) == (1 + mpq(1, 2**23), mpq(13421773, 2**27))
    assert double.run(point) == (1 + mpq(1, 2**24), mpq(0.1))


def test_arithmetic_is_the_floats_own():
    runtime = Runtime(model_of("p = Add(x, c) y = Sub(p, c)", (1,), c=np.float32(2**30)))
    assert runtime.run([mpq(1)]) == (0,)


def test_values_that_are_not_finite():
    runtime = Runtime(model_of("y = Div(c, x)", (1,), c=np.float32(1)))
    assert runtime.run([mpq(0)]) is None
    assert runtime.run([mpq(10) ** 50]) is None
    with pytest.raises(InputError, match="takes 1 inputs"):
        runtime.run([])


def test_a_model_that_does_not_load_is_undecided_and_quiet(tmp_path, capfd):
    for model in (tmp_path / "missing.onnx", model_of("y = Nonsense(x)")):
        with pytest.raises(UndecidedError, match="cannot load"):
            Runtime(model)
    assert capfd.readouterr() == ("", "")
