"""The ONNX and MindSpore front ends, fused steps and adaptive pooling against PyTorch."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import convpool
import torch
import torch_oracle as oracle
from case import Case
from draw import Draw, Layer
from torch.nn import functional

COUNT = 4000
AGAINST = f"PyTorch {torch.__version__}"

LOW, HIGH, SLOPE = -0.5, 1.5, 0.125
# In the order of cvp_activation_kind.
ACTIVATIONS: list[Callable[[Any], Any]] = [
    lambda y: y,
    functional.relu,
    lambda y: y.clamp(LOW, HIGH),
    lambda y: functional.leaky_relu(y, SLOPE),
    torch.sigmoid,
    functional.silu,
    functional.hardswish,
    functional.gelu,
]


def source(draw: Draw, layer: Layer) -> convpool.Array:
    return draw.source([layer.batch, layer.inputs, *layer.size], nan=True)


def onnx_window(layer: Layer) -> dict[str, object]:
    return {
        "kernel_shape": layer.kernel,
        "strides": layer.stride,
        "dilations": layer.dilation,
        "pads": layer.before + layer.after,
    }


def fused(draw: Draw, arguments: tuple[object, ...], keywords: dict[str, object], y: Any) -> Case:
    """A convolution that gives `y`; half of them get a residual or an activation."""
    if draw.chance(0.5):
        return Case(convpool.onnx_op, arguments, keywords, y.numpy())
    kind = draw.randrange(len(ACTIVATIONS))
    residual = draw.tensor(y.shape) if draw.chance(0.5) else None

    def extend(problem: convpool.Problem) -> None:
        problem.desc.activation = (kind, LOW, HIGH, SLOPE)
        problem.desc.residual = residual is not None
        problem.residual = residual

    sums = y if residual is None else y + oracle.wide(residual)
    expected, peak = ACTIVATIONS[kind](sums).numpy(), max(float(sums.nan_to_num().abs().max()), 1)
    remark = f"with activation {kind}" + ("" if residual is None else " and a residual")
    case = Case(convpool.onnx_op, arguments, keywords, expected, extend=extend, remark=remark)
    case.peak, case.norm = peak, float(sums.nan_to_num(0, 0, 0).norm())
    return case


def conv(draw: Draw) -> Case:
    layer = draw.conv(draw.randint(1, 3))
    x = source(draw, layer)
    w = draw.weights(layer, [layer.outputs, layer.inputs // layer.groups, *layer.kernel])
    bias = draw.tensor([layer.outputs]) if draw.chance(0.7) else None
    keywords = {**onnx_window(layer), "group": layer.groups}
    return fused(draw, ("Conv", x, w, bias), keywords, oracle.conv(layer, x, w, bias))


def conv_transpose(draw: Draw) -> Case:
    layer = draw.conv(draw.randint(1, 3))
    # Large enough for the pads to leave something.
    trims = zip(layer.size, layer.stride, layer.before, layer.after, strict=True)
    layer.size = [max(n, before + after) // s + 2 for n, s, before, after in trims]
    x = source(draw, layer)
    w = draw.weights(layer, [layer.inputs, layer.outputs // layer.groups, *layer.kernel])
    bias = draw.tensor([layer.outputs]) if draw.chance(0.7) else None
    extra = [draw.randrange(max(pair)) for pair in zip(layer.stride, layer.dilation, strict=True)]
    keywords = {**onnx_window(layer), "group": layer.groups, "output_padding": extra}
    y = oracle.conv_transpose(layer, x, w, bias, extra)
    return fused(draw, ("ConvTranspose", x, w, bias), keywords, y)


def pool(draw: Draw) -> Case:
    layer = draw.pool(draw.randint(1, 3))
    ceil_mode, count_pad = draw.chance(0.5), draw.chance(0.5)
    if ceil_mode and draw.chance(0.3):  # Even the first window may overhang.
        axes = zip(layer.extent, layer.stride, layer.before, layer.after, strict=True)
        layer.size = [max(1, e - b - a - draw.randrange(s)) for e, s, b, a in axes]
    x = source(draw, layer)
    keywords = {**onnx_window(layer), "ceil_mode": int(ceil_mode)}
    if draw.chance(0.5):
        y = oracle.max_pool(layer, x, ceil_mode)
        return Case(convpool.onnx_op, ("MaxPool", x), keywords, y.numpy(), exact=True)
    keywords["count_include_pad"] = int(count_pad)
    y = oracle.avg_pool(layer, x, ceil_mode, count_pad)
    return Case(convpool.onnx_op, ("AveragePool", x), keywords, y.numpy())


def adaptive_pool(draw: Draw) -> Case:
    layer = draw.pool(draw.randint(1, 3))
    x = source(draw, layer)
    size = draw.per_axis(layer.rank, [1, 1, 1, 2, 3, 5, 7, 12])
    op_type, name = draw.choice([("GlobalAveragePool", "avg"), ("GlobalMaxPool", "max")])

    def extend(problem: convpool.Problem) -> None:
        problem.desc.adaptive_size[: layer.rank] = size

    y = oracle.operator(f"adaptive_{name}_pool", layer.rank)(oracle.wide(x), size).numpy()
    return Case(convpool.onnx_op, (op_type, x), {}, y, name == "max", extend, f"adaptive to {size}")


def mindspore_padding(draw: Draw, layer: Layer) -> dict[str, object]:
    """Chooses a pad_mode, and gives `layer` the pads that it stands for."""
    mode = draw.choice(["valid", "same", "pad"])
    keywords: dict[str, object] = {"pad_mode": draw.choice([mode, mode.upper(), mode.title()])}
    if mode == "valid":
        layer.unpad()
    elif mode == "same":
        layer.pad_same()
    else:
        pairs = zip(layer.before, layer.after, strict=True)
        keywords["pad"] = draw.shorten([pad for pair in pairs for pad in pair])
    return keywords


def ms_conv3d(draw: Draw) -> Case:
    layer = draw.conv(3)
    keywords = mindspore_padding(draw, layer) | {
        "stride": draw.shorten(layer.stride),
        "dilation": draw.shorten(layer.dilation),
        "group": layer.groups,
    }
    x = source(draw, layer)
    w = draw.weights(layer, [layer.outputs, layer.inputs // layer.groups, *layer.kernel])
    return Case(convpool.ms_conv3d, (x, w), keywords, oracle.conv(layer, x, w).numpy())


def ms_avg_pool3d(draw: Draw) -> Case:
    layer = draw.pool(3)
    layer.dilation = [1, 1, 1]
    ceil_mode, count_pad, divisor = draw.chance(0.5), draw.chance(0.5), draw.choice([0, 0, 0, 5])
    keywords = mindspore_padding(draw, layer) | {
        "kernel_size": draw.shorten(layer.kernel),
        "strides": draw.shorten(layer.stride),
        "ceil_mode": ceil_mode,
        "count_include_pad": count_pad,
        "divisor_override": divisor,
    }
    same = str(keywords["pad_mode"]).lower() == "same"
    x = source(draw, layer)
    y = oracle.avg_pool(layer, x, ceil_mode and not same, count_pad, divisor)
    return Case(convpool.ms_avg_pool3d, (x,), keywords, y.numpy())


def make(draw: Draw, _index: int) -> Case:
    kinds = [conv, conv_transpose, pool, adaptive_pool, ms_conv3d, ms_avg_pool3d]
    return draw.choices(kinds, weights=[5, 3, 4, 1, 3, 2])[0](draw)
