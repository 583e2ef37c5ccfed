"""Networks as ONNX: a chain of Gemm and Relu nodes."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from relucert.formats.files import writing
from relucert.formats.onnx.metadata import rule_metadata
from relucert.model.errors import InputError
from relucert.model.float_weights import FloatType, float_array, round_weights
from relucert.model.network import Matrix, Network

if TYPE_CHECKING:
    from onnx import GraphProto, ModelProto

OPSET = 13
IR_VERSION = 8
# Fewer tools read sparse tensors, so matrices stay dense up to this many bytes in all.
MAX_DENSE_BYTES = 64 * 2**20
MAX_FILE_BYTES = 2**31 - 1
# More than the names, attributes and shapes of a layer's nodes and tensors take.
_BYTES_PER_LAYER = 500
_INDEX_BYTES = 8


def write_onnx(
    network: Network, path: str | os.PathLike[str], dtype: FloatType = "float32"
) -> None:
    """Write `round_weights(network, dtype)`. If that fails, an older file stays as it was."""
    content = onnx_model(network, dtype).SerializeToString()
    with writing(Path(path)) as stream:
        stream.write(content)


def onnx_model(network: Network, dtype: FloatType = "float32") -> "ModelProto":
    """The model of `round_weights(network, dtype)`, from `input` to `output`, a row per sample."""
    from onnx import helper

    rounded = round_weights(network, dtype)
    floats = float_array(rounded.values, dtype)
    sparse = _sparse_matrices(rounded, floats.itemsize)
    element = helper.np_dtype_to_tensor_dtype(floats.dtype)
    ends = [
        [helper.make_tensor_value_info(name, element, ["batch", size])]
        for name, size in (("input", rounded.inputs), ("output", rounded.outputs))
    ]
    model = helper.make_model(
        helper.make_graph([], "relucert", ends[0], ends[1]),
        producer_name="relucert",
        ir_version=IR_VERSION,
        opset_imports=[helper.make_opsetid("", OPSET)],
    )
    helper.set_model_props(model, rule_metadata(rounded))
    _add_layers(model.graph, rounded, floats, sparse)
    return model


def loading_warnings(network: Network, dtype: FloatType = "float32") -> list[str]:
    """What keeps other tools from loading the file of this rounded network."""
    if not _sparse_matrices(network, np.dtype(dtype).itemsize):
        return []
    return [
        f"the matrices would take over {MAX_DENSE_BYTES // 2**20} MiB, so they are stored "
        "sparsely; onnxruntime and relucert read that, but Marabou and OMLT do not"
    ]


def _sparse_matrices(network: Network, item_bytes: int) -> set[Matrix]:
    """The matrices to store sparsely. Refuses a network that no choice makes small enough."""
    dense = {
        layer.matrix: layer.matrix.rows * layer.matrix.columns * item_bytes
        for layer in network.layers
    }
    sparse = {}
    if sum(dense.values()) > MAX_DENSE_BYTES:
        sizes = {matrix: len(matrix.entries) * (item_bytes + _INDEX_BYTES) for matrix in dense}
        sparse = {matrix: size for matrix, size in sizes.items() if size < dense[matrix]}
    biases = {layer.bias.tobytes(): len(layer.bias) * item_bytes for layer in network.layers}
    total = sum((dense | sparse).values()) + sum(biases.values())
    total += _BYTES_PER_LAYER * len(network.layers) + len(str(rule_metadata(network))) + 1000
    if total > MAX_FILE_BYTES:
        raise InputError(
            f"as ONNX this network needs about {total / 2**30:.1f} GiB, past the format's limit "
            "of 2 GiB; write it as .npz"
        )
    return set(sparse)


def _add_layers(
    graph: "GraphProto", network: Network, floats: NDArray[Any], sparse: set[Matrix]
) -> None:
    from onnx import helper, numpy_helper

    # OMLT needs alpha and beta spelt out, and a name on every node.
    gemm = helper.make_node("Gemm", [], [], alpha=1.0, beta=1.0, transB=1)
    matrices: dict[Matrix, str] = {}
    biases: dict[bytes, str] = {}
    source = "input"
    for number, layer in enumerate(network.layers):
        matrix, bias = layer.matrix, layer.bias.tobytes()
        if matrix not in matrices:
            matrices[matrix] = f"weights_{number}"
            _add_matrix(graph, matrices[matrix], matrix, floats, matrix in sparse)
        if bias not in biases:
            biases[bias] = f"bias_{number}"
            graph.initializer.append(numpy_helper.from_array(floats[layer.bias], biases[bias]))
        is_last = number == len(network.layers) - 1
        sums = "output" if is_last else f"sums_{number}"
        operands = [source, matrices[matrix], biases[bias]]
        node = graph.node.add(name=f"gemm_{number}", input=operands, output=[sums])
        node.MergeFrom(gemm)
        if not is_last:
            source = f"hidden_{number}"
            graph.node.add(name=f"relu_{number}", op_type="Relu", input=[sums], output=[source])


def _add_matrix(
    graph: "GraphProto", name: str, matrix: Matrix, floats: NDArray[Any], is_sparse: bool
) -> None:
    from onnx import helper, numpy_helper

    shape = [matrix.rows, matrix.columns]
    rows = np.repeat(np.arange(matrix.rows, dtype=np.int64), np.diff(matrix.indptr))
    positions, weights = rows * matrix.columns + matrix.indices, floats[matrix.entries]
    if is_sparse:
        parts = numpy_helper.from_array(weights, name), numpy_helper.from_array(positions)
        # A sparse initializer has a type that Gemm does not take, but a Constant's output is dense.
        sparse = helper.make_sparse_tensor(*parts, shape)
        graph.node.append(helper.make_node("Constant", [], [name], name, sparse_value=sparse))
    else:
        dense = np.zeros(shape, dtype=floats.dtype)
        dense.flat[positions] = weights
        graph.initializer.append(numpy_helper.from_array(dense, name))
