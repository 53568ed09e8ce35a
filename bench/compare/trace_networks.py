"""Writes bench/workloads/more_networks.csv. Needs PyTorch, torchvision and torchaudio."""

import csv
import math
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torchaudio
import torchvision
from torch.utils._python_dispatch import TorchDispatchMode
from workloads import COLUMNS, Axes, Layer, Row

IMAGE = (1, 3, 224, 224)
NETWORKS: dict[str, tuple[Callable[[], Any], Axes]] = {
    "efficientnet_b0": (torchvision.models.efficientnet_b0, IMAGE),
    "mobilenet_v3_large": (torchvision.models.mobilenet_v3_large, IMAGE),
    "regnet_y_800mf": (torchvision.models.regnet_y_800mf, IMAGE),
    "regnet_x_1_6gf": (torchvision.models.regnet_x_1_6gf, IMAGE),
    "deeplabv3_mobilenet": (
        lambda: torchvision.models.segmentation.deeplabv3_mobilenet_v3_large(weights_backbone=None),
        (1, 3, 520, 520),
    ),
    "wav2vec2_base": (torchaudio.models.wav2vec2_base, (1, 32000)),
    "wav2letter": (
        lambda: torchaudio.models.Wav2Letter(input_type="mfcc", num_features=13),
        (1, 13, 200),
    ),
    "conv_tasnet": (torchaudio.models.ConvTasNet, (1, 1, 16000)),
}


def family_of(layer: Layer) -> str:
    rank = len(layer.size)
    if not layer.is_conv:
        return "pool3d" if rank == 3 else "pool2d"
    kinds = {
        "transposed": layer.op == "conv_transpose",
        "depthwise3d" if rank == 3 else "depthwise2d": 1 < layer.groups == layer.in_channels,
        "grouped": layer.groups > 1,
        "stem": layer.in_channels <= 4,
        "pointwise": math.prod(layer.kernel) == 1,
        "strided": math.prod(layer.stride) > 1,
        f"conv{rank}d": True,
    }
    return next(family for family, holds in kinds.items() if holds)


class Tracer(TorchDispatchMode):  # type: ignore[misc]
    """Counts the layers that a model runs, as modules or as functions."""

    def __init__(self) -> None:
        super().__init__()
        self.layers: Counter[Layer] = Counter()

    def __torch_dispatch__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        y = function(*args, **(kwargs or {}))
        name = function.overloadpacket.__name__
        if name == "convolution":
            x, weights, _, stride, pad, dilation, transposed, output_pad, groups = args
            op = "conv_transpose" if transposed else "conv"
            self.add(op, x, y, groups, weights.shape[2:], stride, dilation, pad, output_pad)
        elif name == "mean" and y.dim() == 4 and y.shape[2:] == (1, 1):
            size = args[0].shape[2:]
            self.add("avg_pool", args[0], y, 1, size, size, [1], [0], [0])
        return y

    def add(self, op: str, x: Any, y: Any, groups: int, *window: Sequence[int]) -> None:
        batch, channels, *size = x.shape
        kernel, stride, dilation, pad, extra = (tuple(v) * (len(size) // len(v)) for v in window)
        layer = Layer(
            op,
            batch,
            channels,
            y.shape[1],
            groups,
            tuple(size),
            kernel,
            stride,
            dilation,
            pad,
            extra,
            0,
        )
        self.layers[layer] += 1


def main() -> None:
    writer = csv.DictWriter(sys.stdout, COLUMNS, extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    for network, (build, shape) in NETWORKS.items():
        model, tracer = build().eval(), Tracer()
        with torch.no_grad(), tracer:
            model(torch.zeros(shape))
        for layer, count in tracer.layers.items():
            writer.writerow(Row(network, family_of(layer), count, layer).cells())


if __name__ == "__main__":
    main()
