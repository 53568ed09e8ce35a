"""tf_conv2d against tf.nn.conv2d, given the very same arguments."""

from __future__ import annotations

from typing import Any

import convpool
import tensorflow as tf
from case import Case
from draw import Draw

COUNT = 1500
AGAINST = f"TensorFlow {tf.__version__}"


def make(draw: Draw, _index: int) -> Case:
    layer = draw.conv(2)
    data_format = draw.choice(["NHWC", "NCHW"])

    def in_order(batch: Any, channels: Any, spatial: list[Any]) -> list[Any]:
        return [batch, *spatial, channels] if data_format == "NHWC" else [batch, channels, *spatial]

    def steps(values: list[int]) -> int | list[int]:
        return in_order(1, 1, values) if draw.chance(0.6) else draw.shorten(values)

    pairs = [list(pair) for pair in zip(layer.before, layer.after, strict=True)]
    padding = draw.choice(["SAME", "VALID", in_order([0, 0], [0, 0], pairs)])
    if padding == "VALID":
        layer.unpad()
    keywords = {
        "strides": steps(layer.stride),
        "padding": padding,
        "data_format": data_format,
        "dilations": steps(layer.dilation),
    }
    x = draw.source(in_order(layer.batch, layer.inputs, layer.size))
    w = draw.weights(layer, [*layer.kernel, layer.inputs // layer.groups, layer.outputs])
    # On a CPU, TensorFlow has NCHW only in float32.
    wide = "float64" if data_format == "NHWC" else "float32"
    expected = tf.nn.conv2d(x.astype(wide), w.astype(wide), **keywords).numpy()
    return Case(convpool.tf_conv2d, (x, w), keywords, expected)
