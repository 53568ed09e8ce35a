"""ONNX's auto_pad and output_shape, and its integer convolutions, against ONNX Runtime.

The draws avoid the corners in which ONNX Runtime departs from the specification;
docs/frameworks.md lists them.
"""

from __future__ import annotations

from typing import Any

import convpool
import numpy as np
import onnxruntime
from case import Case
from draw import Draw, Layer
from onnx import helper

COUNT = 1500
AGAINST = f"ONNX Runtime {onnxruntime.__version__}"


def compare(op_type: str, inputs: list[convpool.Array], attributes: dict[str, Any]) -> Case:
    wide = [a if a.dtype.kind in "iu" else a.astype("float32") for a in inputs]
    feed = {f"input{i}": array for i, array in enumerate(wide)}
    graph = helper.make_graph(
        [helper.make_node(op_type, list(feed), ["Y"], **attributes)],
        op_type,
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), None)
            for name, array in feed.items()
        ],
        [helper.make_empty_tensor_value_info("Y")],
    )
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 22)])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    (y,) = onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feed)
    exact = op_type == "MaxPool" or y.dtype.kind != "f"
    return Case(convpool.onnx_op, (op_type, *inputs), attributes, y, exact=exact)


def window(draw: Draw, layer: Layer) -> dict[str, Any]:
    auto_pad = draw.choice(["SAME_UPPER", "SAME_LOWER", "VALID"])
    if auto_pad == "VALID":
        layer.unpad()
    else:
        layer.dilation = [1] * layer.rank
        layer.stride = list(map(min, layer.stride, layer.kernel))
    return {"auto_pad": auto_pad, "strides": layer.stride, "dilations": layer.dilation}


def conv(draw: Draw, op_type: str) -> Case:
    layer = draw.conv(draw.randint(1, 3))
    transposed = op_type == "ConvTranspose"
    attributes = window(draw, layer) | {"group": layer.groups}
    channels = [layer.outputs, layer.inputs // layer.groups]
    if transposed:
        channels = [layer.inputs, layer.outputs // layer.groups]
        layer.size = [n // s + 1 for n, s in zip(layer.size, layer.stride, strict=True)]
        attributes["output_padding"] = [draw.randrange(s) for s in layer.stride]
        if draw.chance(0.5):
            attributes["auto_pad"] = draw.choice(["NOTSET", "SAME_UPPER", "SAME_LOWER"])
            axes = zip(layer.size, layer.stride, layer.extent, strict=True)
            attributes["output_shape"] = [
                (n - 1) * s + draw.randint(1, e + s - 1) for n, s, e in axes
            ]
    x = draw.source([layer.batch, layer.inputs, *layer.size])
    w = draw.weights(layer, channels + layer.kernel)
    return compare(op_type, [x, w, draw.tensor([layer.outputs])], attributes)


def pool(draw: Draw, op_type: str) -> Case:
    layer = draw.pool(draw.randint(1, 3))
    attributes = window(draw, layer) | {"kernel_shape": layer.kernel}
    attributes["ceil_mode"] = draw.randint(0, 1)
    if op_type == "AveragePool" and (layer.rank == 1 or attributes["auto_pad"] == "VALID"):
        attributes["count_include_pad"] = draw.randint(0, 1)
    return compare(op_type, [draw.source([layer.batch, layer.inputs, *layer.size])], attributes)


def integer_conv(draw: Draw, op_type: str) -> Case:
    layer = draw.conv(draw.randint(1, 3))
    attributes = window(draw, layer) | {"group": layer.groups}
    random = np.random.default_rng(draw.getrandbits(64))

    def integers(dtype: str, shape: list[int], most: int = 255) -> convpool.Array:
        middle = 128 if dtype == "uint8" else 0
        return np.asarray(
            random.integers(middle - most // 2 - 1, middle + most // 2 + 1, shape), dtype
        )

    x_type, w_type = draw.choice([("uint8", "uint8"), ("uint8", "int8"), ("int8", "int8")])
    x = integers(x_type, [layer.batch, layer.inputs, *layer.size])
    # Without VNNI, ONNX Runtime saturates the products of int8 weights that need all 8 bits.
    shape = [layer.outputs, layer.inputs // layer.groups, *layer.kernel]
    w = integers(w_type, shape, 255 if w_type == "uint8" else 127)
    x_zero, w_zero = integers(x_type, []), integers(w_type, [], draw.choice([0, 40]))
    if op_type == "ConvInteger":
        return compare(op_type, [x, w, x_zero, w_zero], attributes)
    w_scale = np.asarray(random.uniform(0.5, 2, draw.choice([[], [layer.outputs]])), "float32")
    x_scale, y_scale = (
        np.array(s, "float32") for s in (0.02, draw.uniform(1, 4) * w[0].size ** 0.5)
    )
    bias = random.integers(-9000, 9000, layer.outputs, "int32")
    inputs = [x, x_scale, x_zero, w, w_scale, w_zero, y_scale, integers(x_type, []), bias]
    return compare(op_type, inputs, attributes)


def make(draw: Draw, _index: int) -> Case:
    makers = {"Conv": conv, "ConvTranspose": conv, "AveragePool": pool, "MaxPool": pool}
    makers |= {"QLinearConv": integer_conv, "ConvInteger": integer_conv}
    op_type = draw.choice(list(makers))
    return makers[op_type](draw, op_type)
