"""The speed targets: peer time over ours, on one thread."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from workloads import Layer, Row

SLOWEST_LAYER = 0.9
# Of generated layers, 99% reach the first figure and all of them this one.
CLIFF = 0.7

# The time of all tasks together, over the time on one worker.
MOST_WORK = 1.25


def efficiency(workers: int) -> tuple[float, float]:
    """The one-worker microseconds from which a modelled efficiency is due, and that efficiency."""
    return (300, 0.8) if workers <= 16 else (5000, 0.7)


COLUMNS = ("f32", "bf16", "i8")
# Where the peer has no bfloat16 instructions, these families are held to a multiple of their
# bfloat16 targets; with AVX2, to a multiple of our own float32 instead.
DENSE_FAMILIES = ("conv3d", "conv2d", "conv1d", "strided", "pointwise", "transposed")
WITHOUT_BFLOAT16, AVX2_GAIN = 1.8, 1.25

NETWORKS = {
    "nnunet3d": 3.0,
    "r3d_18": 2.7,
    "vgg16": 2.5,
    "unet2d": 2.3,
    "resnet50": 1.3,
    "mobilenet_v2": 1.1,
}


@dataclass(frozen=True)
class Group:
    """A family, or a part of one, whose geometric mean has a target."""

    family: str
    # For each of COLUMNS, as far as there are any.
    targets: tuple[float, ...] = ()
    part: str = ""
    holds: Callable[[Layer], bool] = lambda _: True
    channels_first_target: float | None = None

    def __str__(self) -> str:
        return f"{self.family}, {self.part}" if self.part else self.family

    def target_in(self, layout: str, column: str) -> float | None:
        if column == "f32" and layout == "first" and self.channels_first_target:
            return self.channels_first_target
        return dict(zip(COLUMNS, self.targets, strict=False)).get(column)


GROUPS = (
    Group("conv3d", (2.8, 2.0, 1.3)),
    Group(
        "conv3d",
        (4.6, 3.0, 1.6),
        "3x3x3 from 16^3",
        lambda layer: layer.kernel == (3, 3, 3) and math.prod(layer.size) >= 16**3,
    ),
    Group("conv2d", (2.7, 1.8, 1.15)),
    Group(
        "conv2d",
        (3.4, 2.2, 1.3),
        "3x3 from 28x28",
        lambda layer: layer.kernel == (3, 3) and math.prod(layer.size) >= 28**2,
    ),
    Group("conv1d", (2.1, 1.6, 1.0)),
    Group("strided", (1.45, 1.1, 1.0)),
    Group("stem", (1.45, 1.2, 1.1)),
    Group("pointwise", (1.05, 1.0, 1.0)),
    Group("depthwise2d", (1.4, 1.5, 1.5)),
    Group("depthwise3d", (1.7, 1.5, 1.5)),
    Group("grouped", (1.8, 1.2, 1.2)),
    Group("transposed", (3.0,)),
    Group("transposed", (1.4, 1.1, 1.0), "dense", lambda layer: layer.groups == 1),
    Group("few_channels", (8.0, 6.0, 4.0)),
    Group("tiny", (2.5,)),
    Group("window3d", (2.5, 2.5, 2.5)),
    Group("pool2d", (1.2, 1.2, 1.2), channels_first_target=3.0),
    Group("pool3d", (1.2, 1.2, 1.2), channels_first_target=3.0),
)


def grouped(values: list[tuple[Row, float]]) -> dict[Group, list[float]]:
    """The values of each group that has any. An unknown family is a group with no target."""
    unknown = {row.family for row, _ in values} - {group.family for group in GROUPS}
    members = {
        group: [v for row, v in values if row.family == group.family and group.holds(row.layer)]
        for group in (*GROUPS, *map(Group, sorted(unknown)))
    }
    return {group: found for group, found in members.items() if found}
