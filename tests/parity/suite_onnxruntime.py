"""ONNX's auto_pad and output_shape, which PyTorch lacks, against ONNX Runtime.

The draws avoid the corners in which ONNX Runtime departs from the specification;
docs/frameworks.md lists them.
"""

from __future__ import annotations

from typing import Any

import convpool
import onnxruntime
from case import Case
from draw import Draw, Layer
from onnx import TensorProto, helper

COUNT = 1000
AGAINST = f"ONNX Runtime {onnxruntime.__version__}"


def compare(op_type: str, inputs: list[convpool.Array], attributes: dict[str, Any]) -> Case:
    feed = {name: array.astype("float32") for name, array in zip("XWB", inputs, strict=False)}
    graph = helper.make_graph(
        [helper.make_node(op_type, list(feed), ["Y"], **attributes)],
        op_type,
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in feed],
        [helper.make_tensor_value_info("Y", TensorProto.FLOAT, None)],
    )
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 22)])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    (y,) = onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feed)
    return Case(convpool.onnx_op, (op_type, *inputs), attributes, y, exact=op_type == "MaxPool")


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


def make(draw: Draw, _index: int) -> Case:
    op_type = draw.choice(["Conv", "ConvTranspose", "AveragePool", "MaxPool"])
    return (conv if op_type.startswith("Conv") else pool)(draw, op_type)
