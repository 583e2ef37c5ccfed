"""onnx's own cases for each operator, with every operand but the first as a constant."""

import importlib

import numpy as np
import onnx
import pytest
from onnx.backend.test.case import node as onnx_cases

from relucert.formats.onnx import read_onnx
from relucert.model.errors import InputError
from support.onnx_models import saved

pytestmark = pytest.mark.filterwarnings("ignore:.*BatchNormalization")

MODULES = {
    "BatchNormalization": "batch_normalization",
    "ConvTranspose": "convtranspose",
    "CumSum": "cumsum",
    "DepthToSpace": "depthtospace",
    "Dropout": "dropout",
    "Einsum": "einsum",
    "GatherElements": "gatherelements",
    "GatherND": "gathernd",
    "HardSigmoid": "hardsigmoid",
    "ReduceL1": "reducel1",
    "Resize": "resize",
    "SpaceToDepth": "spacetodepth",
    "Upsample": "upsample",
}
# Random, empty or cropping cases, and those with a mask for an output.
REFUSED = ("training", "mask", "empty_set", "tf_crop_and_resize")


def as_network_file(case):
    model, (inputs, outputs) = onnx.ModelProto(), case.data_sets[0]
    model.CopyFrom(case.model)
    for declared, value in zip(model.graph.input[1:], inputs[1:], strict=True):
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.array(value), declared.name))
    model.graph.input[0].type.tensor_type.elem_type = onnx.TensorProto.DOUBLE
    return model, np.ravel(inputs[0]).astype(float), np.ravel(outputs[0]).astype(float)


@pytest.mark.parametrize("operator", MODULES)
def test_onnx_node_cases(operator, tmp_path):
    importlib.import_module(f"{onnx_cases.__name__}.{MODULES[operator]}")
    cases = [
        case
        for case in onnx_cases._NodeTestCases
        if [node.op_type for node in case.model.graph.node] == [operator]
        and "bfloat16" not in case.name
    ]
    assert cases
    for case in cases:
        model, x, y = as_network_file(case)
        if any(word in case.name for word in REFUSED):
            with pytest.raises(InputError):
                assert not read_onnx(saved(model, tmp_path)), case.name
        else:
            ours = np.array(read_onnx(saved(model, tmp_path)).evaluate(x), float)
            np.testing.assert_allclose(ours, y, 1e-4, 1e-5, err_msg=case.name, strict=True)
