"""Each operator and attribute against onnxruntime."""

import json
import random

import numpy as np
import pytest

from relucert.model.errors import InputError
from support.onnx_models import assert_matches_runtime, eighths, model_of, saved

pytestmark = pytest.mark.filterwarnings("ignore:.*BatchNormalization")

F = np.float32
CUBE = (2, 3, 4)


def case(body, shape=CUBE, opset=13, **constants):
    return pytest.param(body, shape, opset, constants, id=f"{body} on {shape} @{opset}")


CASES = [
    case("y = Gemm(x, W)", (1, 3), W=eighths(3, 3)),
    case("y = Gemm<transB=1>(x, W, c)", (1, 3), W=eighths(3, 3), c=eighths(1)),
    case("y = Gemm<transA=1>(x, W, c)", (3, 2), W=eighths(3, 3), c=eighths(2, 1)),
    case("y = Gemm<alpha=0.3, beta=-2.0>(x, W, c)", (2, 3), W=eighths(3, 4), c=eighths(4)),
    case("y = Gemm<transA=1, transB=1>(W, x)", (2, 3), W=eighths(3, 4)),
    case("h = Relu(x) y = Gemm(h, W, x)", (1, 3), W=eighths(3, 3)),
    case("y = Gemm<beta=2.0>(V, W, x)", (1, 3), V=eighths(1, 2), W=eighths(2, 3)),
    *(case("y = MatMul(x, W)", W=eighths(*s)) for s in [(4,), (4, 2), (2, 4, 4), (3, 1, 4, 2)]),
    *(case("y = MatMul(W, x)", W=eighths(*s)) for s in [(3,), (3, 3), (2, 1, 3)]),
    *(case("y = MatMul(x, W)", (3,), W=eighths(*s)) for s in [(3,), (3, 3), (2, 3, 3)]),
    *(case("y = MatMul(W, x)", (3,), W=eighths(*s)) for s in [(3,), (3, 3), (2, 3, 3)]),
    case("p = MatMul(x, W) y = Add(p, c)", (1, 2), W=eighths(2, 3), c=eighths(3, 1)),
    case("p = MatMul(x, W) y = Add(c, p)", (1, 2), W=eighths(2, 1), c=eighths(3)),
    case("p = Gemm(x, W, c) y = Add(p, c)", (1, 2), W=eighths(2, 3), c=eighths(3)),
    case("p = MatMul(x, W) y = MatMul(p, W)", (1, 3), W=eighths(3, 3)),
    *(
        case(f"y = {name}({operands})", c=eighths(*shape))
        for name in ("Add", "Sub", "Mul", "Max", "Min")
        for operands in ("x, c", "c, x")
        for shape in [(), (3, 1), (2, 1, 1, 4)]
    ),
    case("y = Div(x, c)", c=eighths(3, 1)),
    *(case(f"y = {name}(x)") for name in ("Relu", "Neg", "Abs", "LeakyRelu", "Identity", "Max")),
    *(case(f"y = LeakyRelu<alpha={alpha}>(x)") for alpha in (0.2, -1.5, 3.0)),
    case("y = PRelu(x, c)", c=eighths(3, 1)),
    *(
        case(f"h = Abs(x) p = Mul(x, c) y = {name}(x, h, c, p, x)", c=eighths(4))
        for name in ("Max", "Min")
    ),
    *(case(f"h = Relu(x) y = {name}(x, h, c)", c=eighths(*CUBE)) for name in ("Sum", "Mean")),
    case("y = Sub(x, x)"),
    case("p = Sub(x, x) q = Add(p, c) h = Relu(q) y = Add(h, x)", c=eighths(4)),
    case("a = Relu(x) p = Sub(c, a) b = Relu(p) d = Abs(b) y = Sum(d, p, x, a)", c=eighths(4)),
    *(case("y = Clip(x, a, b)", a=F(a), b=F(b)) for a, b in [(-1, 2), (2, -1), (-np.inf, np.inf)]),
    case("y = Clip(x, a)", a=F(1)),
    case("y = Clip(x, , b)", b=F(1)),
    case("y = Clip(x)"),
    case("y = Clip<min=-0.5, max=1.5>(x)", opset=9),
    case("y = Clip<max=1.5>(x)", opset=9),
    case("y, mask = Dropout<ratio=0.5>(x)", opset=10),
    case("y = Dropout<seed=1>(x, r, t)", r=F(0.5), t=False),
    *(case(f"p = Flatten<axis={axis}>(x) y = Transpose(p)") for axis in (0, 1, 2, 3, -1, -3)),
    case("p = Reshape(x, s) y = Transpose(p)", s=[0, -1, 2]),
    case("p = Reshape<allowzero=1>(x, s) y = Transpose(p)", opset=14, s=[4, 6]),
    case("y = Transpose<perm=[1,2,0]>(x)"),
    case("p = Squeeze(x) y = Add(p, c)", (2, 1, 3, 1), c=eighths(2, 3)),
    case("p = Squeeze(x, a) y = Add(p, c)", (2, 1, 3, 1), a=[-1], c=eighths(2, 3)),
    case("p = Squeeze<axes=[1]>(x) y = Add(p, c)", (2, 1, 3, 1), 11, c=eighths(2)),
    case("p = Unsqueeze(x, a) y = Add(p, x)", (3,), a=[-1, 0]),
    case("p = Unsqueeze<axes=[1]>(x) y = Add(p, x)", (3,), 11),
    case("y = Slice<starts=[1,-3], ends=[9,-1], axes=[1,2]>(x)", opset=9),
    case("y = Slice(x, s, e)", s=[1, 0], e=[2**63 - 1, 2]),
    *(
        case("y = Slice(x, s, e, a, t)", s=[start], e=[end], a=[-1], t=[step])
        for start, end, step in [(0, 9, 2), (-1, -(2**63), -1), (9, 0, -2), (-9, -9, -1)]
    ),
    case("h = Relu(x) y = Concat<axis=-2>(h, c, x)", c=eighths(2, 1, 4)),
    *(case("y = Gather<axis=1>(x, i)", i=i) for i in (1, [[2, -1], [0, 0]])),
    case("a, b = Split<axis=2>(x) y = Max(a, b)"),
    case("a, b = Split<axis=1>(x, s) y = Sub(a, b)", s=[1, 2]),
    case("a, b = Split<axis=1, split=[2,1]>(x) y = Sub(a, b)", opset=11),
    case("a, b = Split<axis=1, num_outputs=2>(x) y = Sub(a, b)", opset=18),
    case("y = Expand(x, s)", (3, 1), s=[2, 1, 2]),
    case("y = Tile(x, s)", s=[2, 1, 2]),
    case("y = Pad<pads=[0,1,2,1,0,0], value=1.5>(x)", opset=9),
    case("y = Pad(x, p)", p=[0, -1, 2, 1, 1, -2]),
    case("y = Pad(x, p, v, a)", opset=18, p=[1, 2], v=F(-3), a=[-2]),
    *(
        case(f'y = Pad<mode="{mode}">(x, p)', opset=19, p=[0, 1, 2, 1, 2, 0])
        for mode in ("reflect", "edge", "wrap")
    ),
    *(
        case(body.replace("?", kind), opset=opset, a=[0, -1])
        for kind in ("Sum", "Mean", "Max", "Min")
        for body, opset in [
            ("p = Reduce?<axes=[1], keepdims=0>(x) y = Transpose(p)", 11),
            ("p = Reduce?(x, a) y = Sub(p, x)", 18),
            ("y = Reduce?(x)", 18),
            ("y = Reduce?<noop_with_empty_axes=1>(x)", 18),
        ]
    ),
    *(case(f"y = Global{kind}Pool(x)", (1, 2, 3, 3)) for kind in ("Average", "Max")),
    case("y = ai.onnx.ml.Scaler<offset=[1.0,2.0], scale=[0.3,4.0]>(x)", (1, 2)),
    case("c = Constant<value=float[4]{1,2,3,0.1}>() y = Mul(x, c)"),
    case("c = Constant<value_float=0.1>() y = Mul(x, c)"),
    case("s = Constant<value_ints=[4,6]>() p = Reshape(x, s) y = Transpose(p)"),
    case("a = Div(c, d) b = Relu(a) e = Transpose(b) y = MatMul(x, e)", c=eighths(2, 4), d=F(3)),
    case("c = Cast<to=1>(i) y = Mul(x, c)", i=[1, 2, 3, 4]),
    case("d = Cast<to=11>(f) c = Cast<to=1>(d) y = Mul(x, c)", f=F(0.1)),
    case("c = CastLike(i, x) y = Mul(x, c)", opset=15, i=[1, 2, 3, 4]),
    case(
        "s = Shape<start=1>(x) n = Gather(s, i) a = Neg(n) b = Div(a, k) c = Abs(b) "
        "t = Concat<axis=0>(c, m) p = Reshape(x, t) y = Transpose(p)",
        (1, 6, 7),
        15,
        i=[1],
        k=[2],
        m=[-1],
    ),
    case("s = Shape(x) c = ConstantOfShape<value=float[1]{2.5}>(s) y = Min(x, c)"),
    case("e = Equal(i, j) h = Relu(x) y = Where(e, x, h)", i=[1, 2, 1, 0], j=[1]),
    *(
        case(
            "y = BatchNormalization<epsilon=0.25>(x, c, c, c, v)",
            shape,
            c=eighths(3),
            v=F([1, 2, 0]),
        )
        for shape in [(1, 3), CUBE, (1, 3, 2, 2)]
    ),
    case("y = HardSigmoid(x)"),
    case("y = HardSigmoid<alpha=-0.75, beta=0.1>(x)"),
    case("p = ReduceL1<axes=[1], keepdims=0>(x) y = Transpose(p)"),
    *(
        case(f"y = CumSum<exclusive={exclusive}, reverse={reverse}>(x, a)", a=axis)
        for exclusive, reverse, axis in [(0, 0, 0), (1, 0, 1), (0, 1, -1), (1, 1, -2)]
    ),
    *(
        case(f'y = Einsum<equation="{equation}">({operands})', W=eighths(4, 4), c=eighths(3))
        for equation, operands in [
            ("abc->cab", "x"),
            ("cba", "x"),
            ("...c->...", "x"),
            ("...c, dc", "x, W"),
            ("cc,abc,b->ca", "W, x, c"),
            ("abc,d->da", "x, c"),
        ]
    ),
    case('y = Einsum<equation="ii">(x)', (3, 3)),
    case("y = DepthToSpace<blocksize=2>(x)", (1, 8, 2, 3)),
    case('y = DepthToSpace<blocksize=2, mode="CRD">(x)', (1, 8, 2, 3)),
    case("y = SpaceToDepth<blocksize=2>(x)", (1, 3, 2, 4)),
    case("y = GatherElements<axis=-2>(x, i)", i=[[[2, -1], [0, 1]]]),
    case("y = GatherND(x, i)", i=[[[1, -1]], [[0, 1]]]),
    case("y = GatherND<batch_dims=1>(x, i)", i=[[[1], [-1]], [[0], [1]]]),
    case("y = ai.onnx.ml.LinearRegressor<coefficients=[0.1,2.0]>(x)", (3, 2)),
    case(
        "y = ai.onnx.ml.LinearRegressor"
        "<coefficients=[0.1,2.0,3.0,-1.0], intercepts=[1.0,0.3], targets=2>(x)",
        (1, 2),
    ),
    case("y = Upsample<scales=[1.0,1.0,2.0,3.0]>(x)", (1, 1, 2, 3), 7),
    case('y = Upsample<mode="linear">(x, s)', (1, 1, 2, 3), 9, s=F([1, 1, 2, 1.5])),
    case("y = Resize(x, s)", (1, 1, 2, 3), 10, s=F([1, 1, 2, 1.5])),
    case(
        'y = Resize<coordinate_transformation_mode="tf_half_pixel_for_nn", nearest_mode="floor">'
        "(x, e, e, s)",
        (1, 1, 2, 3),
        11,
        e=F([]),
        s=[1, 1, 5, 6],
    ),
]


@pytest.mark.parametrize(("body", "shape", "opset", "constants"), CASES)
def test_operator(body, shape, opset, constants, tmp_path):
    assert_matches_runtime(saved(model_of(body, shape, opset, **constants), tmp_path))


def random_window_model(operator, generator):
    rank = generator.randint(1, 3)

    def draw(low, high):
        return [generator.randint(low, high) for _ in range(rank)]

    kernel, opset = draw(1, 3), generator.choice([11, 19, 22])
    attributes = {"kernel_shape": kernel, "strides": draw(1, 3)}
    if generator.random() < 0.7:
        attributes["pads"] = [generator.randrange(size) for size in kernel * 2]
        if operator != "AveragePool" or opset >= 19:
            attributes["dilations"] = draw(1, 2)
    else:
        attributes["auto_pad"] = generator.choice(['"SAME_UPPER"', '"SAME_LOWER"', '"VALID"'])
    constants = {}
    if operator == "Conv":
        groups = attributes["group"] = generator.choice([1, 2])
        constants["W"] = eighths(4, 4 // groups, *kernel)
        if generator.random() < 0.5:
            constants["b"] = eighths(4)
    else:
        attributes["ceil_mode"] = generator.randint(0, 1)
        flag = "storage_order" if operator == "MaxPool" else "count_include_pad"
        attributes[flag] = generator.randint(0, 1)
    listed = ", ".join(f"{name}={value}" for name, value in attributes.items())
    body = f"y = {operator}<{listed}>({', '.join(['x', *constants])})"
    shape = (generator.randint(1, 2), 4 if constants else 2, *draw(5, 6))
    return model_of(body, shape, opset, **constants)


def node_text(operator, attributes, operands):
    listed = ", ".join(f"{name}={json.dumps(value)}" for name, value in attributes.items())
    return f"y = {operator}<{listed}>({operands})"


def random_transposed_model(operator, generator):
    rank, groups = generator.randint(1, 2), generator.randint(1, 2)
    kernel, strides, dilations, sizes = np.array(
        [generator.choices(range(low, low + 3), k=rank) for low in (2, 1, 1, 3)]
    )
    extras = np.array([generator.randrange(stride) for stride in strides])
    full = (sizes - 1) * strides + (kernel - 1) * dilations + 1 + extras
    attributes = {"strides": strides, "dilations": dilations, "output_padding": extras}
    attributes = {name: value.tolist() for name, value in attributes.items()} | {"group": groups}
    attributes |= generator.choice(
        [
            {"pads": generator.choices([0, 1], k=rank) + generator.choices([0, 1, 2], k=rank)},
            {"auto_pad": generator.choice(["SAME_UPPER", "SAME_LOWER", "VALID"])},
            {"output_shape": (full - generator.choices([0, 1], k=rank)).tolist()},
        ]
    )
    body = node_text(operator, attributes, "x, W, b")
    return model_of(body, (1, 4, *sizes), W=eighths(4, 3, *kernel), b=eighths(3 * groups))


def random_resize_model(operator, generator):
    origins = [
        "half_pixel",
        "half_pixel_symmetric",
        "pytorch_half_pixel",
        "align_corners",
        "asymmetric",
    ]
    attributes = {
        "mode": generator.choice(["nearest", "linear", "cubic"]),
        "coordinate_transformation_mode": generator.choice(origins),
        "nearest_mode": generator.choice(
            ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
        ),
    }
    if attributes["mode"] != "nearest":
        attributes["antialias"] = generator.randint(0, 1)
    if attributes["mode"] == "cubic":
        attributes["exclude_outside"] = generator.randint(0, 1)
    operands = generator.choice(["x, , scales", "x, , , sizes"])
    return model_of(
        node_text(operator, attributes, operands),
        (1, 2, generator.randint(4, 7), generator.randint(4, 7)),
        19,
        scales=F([1, 1, *generator.choices([0.3, 0.5, 0.7, 1, 1.5, 2, 3], k=2)]),
        sizes=[1, 2, generator.randint(1, 14), generator.randint(1, 14)],
    )


RANDOM_MODELS = {
    **dict.fromkeys(["Conv", "MaxPool", "AveragePool"], random_window_model),
    "ConvTranspose": random_transposed_model,
    "Resize": random_resize_model,
}


@pytest.mark.parametrize("operator", RANDOM_MODELS)
def test_random_attributes(operator, tmp_path):
    generator, compared = random.Random(operator), 0
    for _ in range(60):
        try:
            assert_matches_runtime(saved(RANDOM_MODELS[operator](operator, generator), tmp_path))
            compared += 1
        except InputError as error:
            assert "runtimes disagree" in str(error)
    assert compared >= 45
