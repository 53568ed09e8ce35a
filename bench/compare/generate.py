"""Draws layers like those of real networks, so that no list of shapes can be tuned to."""

import dataclasses
import math
import random
from collections.abc import Callable

from workloads import LAYOUTS, Axes, Layer, Row

# Large enough to leave the caches, and small enough to time a thousand in minutes.
MOST_MULTIPLIES = 1.5e9
MOST_POOLED_TAPS = 1e8
MOST_ELEMENTS = 6e6
USUAL_WIDTHS = (16, 24, 32, 32, 40, 48, 64, 64, 80, 96, 128, 128, 160, 192, 256, 320, 384, 512)
WIDE_WIDTHS = (576, 672, 768, 960, 1024, 1280, 2048)
USUAL_SIDES = {
    1: (49, 100, 200, 256, 512, 1000, 1500, 3000, 4096, 8192, 16000),
    2: (7, 8, 10, 14, 16, 20, 28, 32, 40, 56, 64, 80, 112, 128, 160, 224, 256),
    3: (4, 6, 8, 12, 14, 16, 24, 28, 32, 48, 64),
}


class Draw(random.Random):
    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def spread(self, least: int, most: int) -> int:
        """Uniform on a logarithmic scale."""
        return round(math.exp(self.uniform(math.log(least), math.log(most))))

    def channels(self, *, wide: bool = False) -> int:
        if self.chance(0.2):
            return self.spread(10, 400)
        return self.choice(USUAL_WIDTHS + WIDE_WIDTHS * wide)

    def size(self, rank: int) -> Axes:
        sides = USUAL_SIDES[rank]
        if self.chance(0.3):
            return tuple(self.spread(sides[0] // 2, sides[-1]) for _ in range(rank))
        side = self.choice(sides)
        return (
            (self.choice(sides), side, side) if rank == 3 and self.chance(0.3) else (side,) * rank
        )

    def dilation(self, *choices: int) -> int:
        return self.choice(choices) if self.chance(0.2) else 1


def layer(
    op: str,
    channels: tuple[int, int],
    size: Axes,
    kernel: int | Axes,
    stride: int | Axes = 1,
    dilation: int = 1,
    *,
    groups: int = 1,
    padded: bool = True,
) -> Layer:
    def axes(value: int | Axes) -> Axes:
        return value if isinstance(value, tuple) else (value,) * len(size)

    kernels, strides = axes(kernel), axes(stride)
    dilations = tuple(dilation if k > 1 else 1 for k in kernels)
    if op == "conv_transpose":
        pads = tuple(max(k - s + 1, 0) // 2 * padded for k, s in zip(kernels, strides, strict=True))
    else:
        pads = tuple((k - 1) * dilation // 2 * padded for k in kernels)
    return Layer(op, 1, *channels, groups, size, kernels, strides, dilations, pads, axes(0), 0)


def pair(d: Draw, *, wide: bool = False) -> tuple[int, int]:
    channels = d.channels(wide=wide)
    return channels, channels if d.chance(0.5) else d.channels(wide=wide)


def conv1d(d: Draw) -> Layer:
    dilation = d.choice((1, 1, 1, 2, 3, 5, 9, 27, 64, 512))
    return layer("conv", pair(d), d.size(1), d.choice((2, 3, 3, 5, 7, 11, 15)), 1, dilation)


def conv2d(d: Draw) -> Layer:
    kernel = d.choice((3,) * 10 + (2, 5, 5, 7, (1, 7), (7, 1), (1, 3), (3, 1)))
    dilation = d.dilation(2, 2, 3, 4, 6, 8, 12, 18, 24, 36, 64)
    return layer("conv", pair(d), d.size(2), kernel, 1, dilation, padded=d.chance(0.9))


def conv3d(d: Draw) -> Layer:
    kernel = d.choice((3,) * 6 + (5, (1, 3, 3), (3, 1, 1)))
    return layer("conv", pair(d), d.size(3), kernel, 1, d.dilation(2, 2, 4, 8, 16))


def strided(d: Draw) -> Layer:
    rank = d.choice((1, 2, 2, 2, 3))
    kernel, stride = d.choice(
        ((3, 2),) * 4 + ((2, 2), (4, 2), (5, 2)) + ((8, 4), (10, 5)) * (rank == 1)
    )
    return layer("conv", pair(d), d.size(rank), kernel, stride)


def stem(d: Draw) -> Layer:
    rank = d.choice((1, 2, 2, 2, 3))
    kernel, stride = d.choice(
        ((10, 5), (7, 1), (16, 8), (251, 1), (400, 160))
        if rank == 1
        else ((3, 1), (3, 2), (7, 2), (4, 4), (5, 1)) + ((6, 2), (16, 16), (11, 4)) * (rank == 2)
    )
    size = tuple(side * stride for side in d.size(rank))
    channels = (d.choice((1, 2) if rank == 1 else (1, 3, 3, 3, 4)), d.channels())
    return layer("conv", channels, size, kernel, stride, padded=kernel != stride)


def pointwise(d: Draw) -> Layer:
    inputs, outputs = d.channels(wide=True), d.channels(wide=True)
    if d.chance(0.15):  # squeeze-excite
        return layer("conv", d.choice(((inputs, inputs // 4), (inputs // 4, inputs))), (1, 1), 1)
    if d.chance(0.2):  # a head
        outputs = d.spread(1, 90)
    size = d.size(d.choice((1, 2, 2, 2, 3)))
    return layer("conv", (inputs, outputs), size, 1, 2 if d.chance(0.08) else 1)


def depthwise(d: Draw, size: Axes, kernel: int | Axes) -> Layer:
    channels, stride = d.channels(wide=True), d.choice((1, 1, 1, 2))
    dilation = d.dilation(2, 3, 4, 6, 12) if stride == 1 else 1
    return layer("conv", (channels, channels), size, kernel, stride, dilation, groups=channels)


def depthwise2d(d: Draw) -> Layer:
    if d.chance(0.2):
        return depthwise(d, d.size(1), d.choice((3, 7, 9, 15, 31, 75)))
    return depthwise(d, d.size(2), d.choice((3,) * 6 + (5, 5, 5, 7, 7, 13, 31, (1, 11), (21, 1))))


def depthwise3d(d: Draw) -> Layer:
    return depthwise(d, d.size(3), d.choice((3, 3, 3, 5, 7, (5, 1, 1))))


def grouped(d: Draw) -> Layer:
    width, groups = d.choice((2, 4, 8, 8, 16, 16, 24, 32, 48, 56)), d.spread(2, 48)
    rank = d.choice((1, 2, 2, 2, 2, 3))
    kernel = d.choice((3, 5, 41)) if rank == 1 else d.choice((3,) * 8 + (1, 5))
    channels = (width * groups, width * groups * d.choice((1, 1, 1, 1, 2)))
    return layer("conv", channels, d.size(rank), kernel, d.choice((1, 1, 1, 2)), groups=groups)


def transposed(d: Draw) -> Layer:
    if d.chance(0.1):  # an inverse STFT, or a learned decoder
        kernel, stride = d.choice(((512, 128), (1024, 256), (400, 160), (16, 8), (16, 4), (32, 16)))
        channels = (kernel + 2 if kernel > 32 else d.channels(), 1)
        return layer(
            "conv_transpose", channels, (d.spread(50, 4000),), kernel, stride, padded=False
        )
    rank = d.choice((1, 2, 2, 2, 3))
    kernel, stride = d.choice(((2, 2), (2, 2), (4, 2), (4, 2), (3, 2)) + ((16, 8),) * (rank < 3))
    inputs = d.channels()
    if d.chance(0.12):
        return layer(
            "conv_transpose", (inputs, inputs), d.size(rank), kernel, stride, groups=inputs
        )
    outputs = d.spread(1, 4) if d.chance(0.15) else d.channels()
    return layer("conv_transpose", (inputs, outputs), d.size(rank), kernel, stride)


def few_channels(d: Draw) -> Layer:
    if d.chance(0.25):  # an audio filter
        taps = d.spread(30, 100000)
        return layer(
            "conv", (1, d.choice((1, 1, 2))), (taps + d.spread(2000, 50000),), taps, padded=False
        )
    rank = d.choice((2, 2, 3))
    size = tuple(d.spread(32, 128) if rank == 3 else d.spread(100, 1500) for _ in range(rank))
    if d.chance(0.3):  # an output layer
        return layer("conv", (d.choice((16, 32, 64)), d.spread(1, 4)), size, d.choice((3, 3, 7)))
    channels = d.choice((1, 1, 3))
    return layer("conv", (channels, channels), size, d.spread(1, 12) * 2 + 1, groups=channels)


def tiny(d: Draw) -> Layer:
    size = tuple(d.spread(4, 32) for _ in range(d.choice((1, 2, 2))))
    return layer("conv", (d.spread(1, 16), d.spread(1, 32)), size, d.choice((3, 3, 5)))


def pooling(d: Draw, size: Axes, kernel: int | Axes, stride: int | Axes) -> Layer:
    op, channels = d.choice(("avg_pool", "max_pool")), d.channels(wide=True)
    drawn = layer(op, (channels, channels), size, kernel, stride, padded=kernel != stride)
    return dataclasses.replace(drawn, ceil_mode=int(d.chance(0.15)))


def pool2d(d: Draw) -> Layer:
    if d.chance(0.1):  # a moving window
        return pooling(d, (1, d.spread(2000, 20000)), (1, d.spread(10, 5000)), 1)
    size = d.size(2)
    if d.chance(0.25):
        return dataclasses.replace(pooling(d, size, size, size), op="avg_pool")
    return pooling(
        d, size, *d.choice(((2, 2), (2, 2), (3, 2), (3, 2), (3, 1), (5, 1), (13, 1), (4, 4)))
    )


def pool3d(d: Draw) -> Layer:
    size = d.size(3)
    if d.chance(0.2):
        return dataclasses.replace(pooling(d, size, size, size), op="avg_pool")
    return pooling(
        d, size, *d.choice(((2, 2), (3, 2), ((1, 2, 2), (1, 2, 2)), ((1, 3, 3), (1, 2, 2))))
    )


def window3d(d: Draw) -> Layer:
    return pooling(d, d.size(3), d.choice((3, 3, 3, 5, 7, 9)), 1)


SHARES: dict[Callable[[Draw], Layer], int] = {
    conv1d: 6,
    conv2d: 16,
    conv3d: 7,
    strided: 8,
    stem: 6,
    pointwise: 16,
    depthwise2d: 9,
    depthwise3d: 3,
    grouped: 7,
    transposed: 7,
    few_channels: 3,
    tiny: 2,
    pool2d: 6,
    pool3d: 3,
    window3d: 1,
}


def is_affordable(drawn: Layer) -> bool:
    """False too if a window does not fit."""
    inputs = outputs = drawn.batch
    for n, k, s, d, p in zip(
        drawn.size, drawn.kernel, drawn.stride, drawn.dilation, drawn.pad, strict=True
    ):
        extent = (k - 1) * d + 1 - 2 * p
        inputs *= n
        outputs *= max(
            (n - 1) * s + extent if drawn.op == "conv_transpose" else (n - extent) // s + 1, 0
        )
    src, dst = inputs * drawn.in_channels, outputs * drawn.out_channels
    if drawn.is_conv:
        light = drawn.flops(src, dst) <= 2 * MOST_MULTIPLIES
    else:
        light = dst * math.prod(drawn.kernel) <= MOST_POOLED_TAPS
    return light and dst > 0 and max(src, dst) <= MOST_ELEMENTS


def generate(count: int, seed: int, families: list[str]) -> list[Row]:
    """Rows of those families, or of all. A longer list starts with the shorter one."""
    d = Draw(seed)
    shares = {kind: share for kind, share in SHARES.items() if kind.__name__ in families} or SHARES
    rows = []
    for kind in (d.choices(list(shares), list(shares.values()))[0] for _ in range(count)):
        while True:
            drawn = dataclasses.replace(kind(d), batch=d.choice((1,) * 9 + (2, 4, 8)))
            if is_affordable(drawn):
                break
        rows.append(Row("random", kind.__name__, 1, drawn, d.choice(LAYOUTS)))
    return rows
