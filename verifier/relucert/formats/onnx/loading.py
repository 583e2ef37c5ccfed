"""Reads the protobuf, and checks what every later step relies on."""

import math
from copy import copy
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.inliner
from onnx import AttributeProto, helper, numpy_helper

from relucert.formats.onnx.graph import (
    FLOAT_TYPES,
    Array,
    Graph,
    Input,
    Node,
    Shape,
    SparseArray,
    check_size,
    one_line,
)
from relucert.formats.text import unpacked
from relucert.model.deadline import check_time, watched
from relucert.model.errors import InputError

OLDEST_OPSET = 7
_STANDARD = ("", "ai.onnx")
# Protobuf ends at 2 GiB, so no more than that is unpacked.
_BLOCK_BYTES, _MAX_BLOCKS = 2**24, 2**7


def load_graph(path: Path) -> Graph:
    model = load_model(path)
    opset = _opset(model)
    constants = _initializers(model.graph)
    inputs = tuple(_input(value) for value in model.graph.input if value.name not in constants)
    outputs = tuple(value.name for value in model.graph.output)
    if not inputs or not outputs:
        raise InputError("the graph has no input or no output")
    defined = set(constants)
    for tensor in inputs:
        _define(defined, tensor.name)
    nodes = []
    for number, proto in enumerate(watched(model.graph.node)):
        node = _node(proto, number, opset, defined)
        if node.operator == "Constant":
            constants[node.outputs[0]] = _literal(node)
        else:
            nodes.append(node)
    for name in outputs:
        if name not in defined:
            raise InputError(f"no node computes the output '{name}'")
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    return Graph(opset, inputs, outputs, tuple(nodes), constants, metadata)


def declared_shapes(path: Path) -> list[dict[str, Shape | None]]:
    """The inputs and the outputs of a model that loads. None stands for a shape left open."""
    graph = load_model(path).graph
    constants = {t.name for t in graph.initializer} | {
        t.values.name for t in graph.sparse_initializer
    }

    def shape(value: onnx.ValueInfoProto) -> Shape | None:
        sizes = [dimension.dim_value for dimension in value.type.tensor_type.shape.dim]
        return (max(sizes[0], 1), *sizes[1:]) if sizes and all(sizes[1:]) else None

    inputs = [value for value in graph.input if value.name not in constants]
    return [{value.name: shape(value) for value in side} for side in (inputs, graph.output)]


def load_model(path: Path) -> onnx.ModelProto:
    """With its external data, and with its local functions written out."""
    with unpacked(path) as stream:
        content = b"".join(islice(iter(partial(stream.read, _BLOCK_BYTES), b""), _MAX_BLOCKS))
    try:
        model = onnx.load_model_from_string(content)
        onnx.load_external_data_for_model(model, str(path.absolute().parent))
        return onnx.inliner.inline_local_functions(model) if model.functions else model
    except OSError:
        raise
    except onnx.checker.ValidationError as error:
        raise InputError(f"cannot load a part of the model: {one_line(error)}") from error
    except Exception as error:  # Protobuf's errors vary with its implementation.
        raise InputError(f"not an ONNX model ({error})") from error


def _opset(model: onnx.ModelProto) -> int:
    versions = {entry.version for entry in model.opset_import if entry.domain in _STANDARD}
    if len(versions) != 1:
        raise InputError("not an ONNX model: it does not name one standard operator set")
    opset, newest = versions.pop(), onnx.defs.onnx_opset_version()
    if not OLDEST_OPSET <= opset <= newest:
        raise InputError(
            f"operator set {opset} is outside {OLDEST_OPSET} to {newest}; export with one of those"
        )
    return int(opset)


def _define(defined: set[str], name: str) -> None:
    if name in defined:
        raise InputError(f"the tensor '{name}' is defined twice")
    defined.add(name)


def _initializers(graph: onnx.GraphProto) -> dict[str, Array | SparseArray]:
    constants: dict[str, Array | SparseArray] = {}
    names: set[str] = set()
    for tensor in graph.initializer:
        _define(names, tensor.name)
        constants[tensor.name] = _dense(tensor)
    for sparse in graph.sparse_initializer:
        _define(names, sparse.values.name)
        constants[sparse.values.name] = _sparse(sparse)
    return constants


def _dense(tensor: onnx.TensorProto) -> Array:
    check_time()
    try:
        array = numpy_helper.to_array(tensor)
        if array.dtype == np.float32 and tensor.float_data and not tensor.HasField("raw_data"):
            return np.frombuffer(_wire(tensor, "float_data")[-array.nbytes :], "<f4").reshape(
                array.shape
            )
        return array
    except (ValueError, TypeError, KeyError, OSError, onnx.checker.ValidationError) as error:
        raise InputError(f"the tensor '{tensor.name}' is damaged: {error}") from error


def _wire(message: Any, field: str) -> bytes:
    """One field as it is stored. Protobuf widens a float32, which can flush a subnormal to zero."""
    bare = copy(message)
    bare.DiscardUnknownFields()
    for name in {descriptor.name for descriptor, _ in bare.ListFields()} - {field}:
        bare.ClearField(name)
    return bytes(bare.SerializeToString())


def _sparse(tensor: onnx.SparseTensorProto) -> SparseArray:
    shape, values, positions = tuple(tensor.dims), _dense(tensor.values), _dense(tensor.indices)
    damaged = InputError(f"the sparse tensor '{tensor.values.name}' has bad indices")
    if positions.dtype.kind != "i" or min(shape, default=0) < 1 or math.prod(shape) >= 2**63:
        raise damaged
    if positions.ndim == 2:
        try:
            positions = np.ravel_multi_index(tuple(positions.T), shape)
        except ValueError:
            raise damaged from None
    if values.ndim != 1 or positions.shape != values.shape:
        raise damaged
    if (np.diff(positions.astype(np.int64), prepend=-1, append=math.prod(shape)) <= 0).any():
        raise damaged
    return SparseArray(shape, positions.astype(np.int64), values)


def _input(value: onnx.ValueInfoProto) -> Input:
    tensor = value.type.tensor_type
    if tensor.elem_type not in FLOAT_TYPES:
        raise InputError(f"the input '{value.name}' is not a float16, float32 or float64 tensor")
    shape = [dimension.dim_value for dimension in tensor.shape.dim]
    if not tensor.HasField("shape") or min(shape[1:], default=1) < 1:
        raise InputError(
            f"the input '{value.name}' has a size that is not fixed; "
            "export with only the first (batch) size symbolic"
        )
    try:
        check_size(shape)
    except InputError as error:
        raise InputError(f"the input '{value.name}': {error}") from None
    return Input(value.name, tuple(max(size, 1) for size in shape), FLOAT_TYPES[tensor.elem_type])


def _node(proto: onnx.NodeProto, number: int, opset: int, defined: set[str]) -> Node:
    standard = proto.domain in _STANDARD
    operator = proto.op_type if standard else f"{proto.domain}.{proto.op_type}"
    attributes: dict[str, Any] = {}
    name = proto.name or f"#{number}, which computes {', '.join(map(str, proto.output))}"
    node = Node(name, operator, tuple(proto.input), tuple(proto.output), attributes)
    try:
        if standard:
            kinds = tuple((attribute.name, attribute.type) for attribute in proto.attribute)
            _check_schema(operator, opset, kinds, len(node.inputs), len(node.outputs))
        attributes.update((item.name, _attribute(item)) for item in proto.attribute)
        for tensor in node.inputs:
            if tensor and tensor not in defined:
                raise InputError(f"no earlier node computes its input '{tensor}'")
        for tensor in filter(None, node.outputs):
            _define(defined, tensor)
    except (ValueError, TypeError) as error:
        raise node.refusal(error) from error
    return node


@lru_cache(maxsize=1024)
def _check_schema(
    operator: str, opset: int, kinds: tuple[tuple[str, int], ...], inputs: int, outputs: int
) -> None:
    if not onnx.defs.has(operator, opset):
        raise InputError(f"operator set {opset} has no such operator")
    schema = onnx.defs.get_schema(operator, opset)
    for name, kind in kinds:
        expected: Any = schema.attributes.get(name)
        if expected is None or int(expected.type) != kind:
            raise InputError(f"operator set {opset} has no attribute '{name}' of this type for it")
    if len(dict(kinds)) != len(kinds):
        raise InputError("an attribute is given twice")
    if not schema.min_input <= inputs <= schema.max_input:
        raise InputError(f"it cannot take {inputs} inputs in operator set {opset}")
    if not schema.min_output <= outputs <= schema.max_output:
        raise InputError(f"it cannot have {outputs} outputs")


def _attribute(attribute: AttributeProto) -> Any:
    match attribute.type:
        case AttributeProto.FLOAT if attribute.f:
            return np.float32(attribute.f)
        case AttributeProto.FLOAT:
            return np.frombuffer(_wire(attribute, "f")[1:] or bytes(4), "<f4")[0]
        case AttributeProto.FLOATS:  # Each has a tag of one byte in front.
            return np.frombuffer(_wire(attribute, "floats"), "u1, <f4")["f1"].copy()
        case AttributeProto.TENSOR:
            return _dense(attribute.t)
        case AttributeProto.SPARSE_TENSOR:
            return _sparse(attribute.sparse_tensor)
        case AttributeProto.STRING:
            return attribute.s.decode()
        case AttributeProto.STRINGS:
            return [text.decode() for text in attribute.strings]
    return helper.get_attribute_value(attribute)


def _literal(node: Node) -> Array | SparseArray:
    if len(node.attributes) != 1:
        raise node.refusal("it must have exactly one value")
    (value,) = node.attributes.values()
    return value if isinstance(value, SparseArray) else np.asarray(value)
