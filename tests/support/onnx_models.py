"""Small ONNX files from text, and their comparison with onnxruntime."""

import numpy as np
import onnx
import onnx.parser
from gmpy2 import mpq

from relucert.formats.onnx import read_onnx
from relucert.formats.onnx.runtime import Runtime


def model_of(body, shape=(1, 2), opset=13, element="float", outputs=("y",), **constants):
    """A model from x to y. Lists among the constants are int64; arrays keep their type."""
    declared = ", ".join(f"{element}[] {name}" for name in outputs)
    model = onnx.parser.parse_model(
        f'<ir_version: 8, opset_import: ["" : {opset}, "ai.onnx.ml" : 1]>'
        f"g ({element}[{','.join(map(str, shape))}] x) => ({declared}) {{ {body} }}"
    )
    for name, value in constants.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), name))
    return model


def saved(model, folder):
    path = folder / "model.onnx"
    onnx.save(model, path)
    return path


def eighths(*shape, dtype="float32"):
    """Seeded nonzero multiples of 1/8, on which small float32 networks make no rounding error."""
    choices = np.r_[-16:0, 1:17] / 8
    return np.asarray(np.random.default_rng(shape).choice(choices, shape), dtype=dtype)


def assert_matches_runtime(path, tolerance=1e-5):
    network, runtime = read_onnx(path, classifier=False), Runtime(path)
    for row in np.random.default_rng(0).integers(-32, 33, (6, network.inputs)):
        point = [mpq(int(number), 8) for number in row]
        ours, theirs = (np.array(y, float) for y in (network.evaluate(point), runtime.run(point)))
        np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance, strict=True)
    return network
