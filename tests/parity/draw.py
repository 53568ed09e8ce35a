"""Seeded random layers and data."""

from __future__ import annotations

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass

import ml_dtypes
import numpy as np
from convpool import Array


@dataclass
class Layer:
    batch: int
    inputs: int
    outputs: int
    groups: int
    size: list[int]
    kernel: list[int]
    stride: list[int]
    dilation: list[int]
    before: list[int]
    after: list[int]

    @property
    def rank(self) -> int:
        return len(self.size)

    @property
    def extent(self) -> list[int]:
        return [d * (k - 1) + 1 for k, d in zip(self.kernel, self.dilation, strict=True)]

    def pad(self, before: Sequence[int], after: Sequence[int]) -> None:
        """Sets the pads, and enlarges the input until the window fits."""
        self.before, self.after = list(before), list(after)
        axes = zip(self.size, self.extent, before, after, strict=True)
        self.size = [max(n, e - b - a) for n, e, b, a in axes]

    def unpad(self) -> None:
        self.pad([0] * self.rank, [0] * self.rank)

    def pad_same(self) -> None:
        axes = zip(self.size, self.stride, self.extent, strict=True)
        totals = [max(0, (math.ceil(n / s) - 1) * s + e - n) for n, s, e in axes]
        self.pad([total // 2 for total in totals], [total - total // 2 for total in totals])


class Draw(random.Random):
    """The choices of one case. All of its tensors have one type."""

    def __init__(self, seed: str) -> None:
        super().__init__(seed)
        self.dtype = self.choice(["float32", "float32", "float32", "float16", ml_dtypes.bfloat16])

    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def per_axis(self, rank: int, choices: Sequence[int]) -> list[int]:
        return [self.choice(choices)] * rank if self.chance(0.5) else self.choices(choices, k=rank)

    def tensor(self, shape: Sequence[int], scale: float = 1) -> Array:
        normal = np.random.default_rng(self.getrandbits(64)).standard_normal(shape)
        return (normal * scale).astype(self.dtype)

    def source(self, shape: Sequence[int], nan: bool = False) -> Array:
        """Zero-mean or like a ReLU's output; with `nan`, one in ten holds a NaN."""
        x = self.tensor(shape)
        if self.chance(0.3):
            x = np.maximum(x, 0)
        if nan and x.size and self.chance(0.1):
            x.flat[self.randrange(x.size)] = np.nan
        return x

    def weights(self, layer: Layer, shape: Sequence[int]) -> Array:
        """Scaled so that outputs are about as large as inputs."""
        return self.tensor(shape, (math.prod(layer.kernel) * layer.inputs / layer.groups) ** -0.5)

    def conv(self, rank: int) -> Layer:
        if self.chance(0.12):
            return self._network_conv(rank)
        groups, inputs, outputs = self.choice(
            [
                (1, self.randint(1, 40), self.randint(1, 40)),
                (1, self.randint(1, 40), self.randint(1, 40)),
                (1, self.randint(1, 4), self.randint(1, 40)),
                (1, self.randint(1, 20), self.randint(1, 3)),
                (self.randint(2, 40), 1, self.choice([1, 1, 2, 3])),
                (self.randint(2, 6), self.choice([2, 3, 4, 8, 16]), self.choice([1, 4, 5, 8, 16])),
            ]
        )
        kernels = [[1, 2, 3, 3, 4, 5, 7, 11], [1, 1, 2, 3, 3, 3, 4, 5, 7], [1, 2, 3, 3]][rank - 1]
        return self._layer(rank, groups * inputs, groups * outputs, groups, kernels)

    def pool(self, rank: int) -> Layer:
        channels = self.choice([1, 2, 3, self.randint(4, 40)])
        kernels = [[1, 2, 3, 5, 16, 31], [1, 2, 2, 3, 3, 4, 5, 9, 13], [1, 2, 2, 3, 3, 4, 7]]
        return self._layer(rank, channels, channels, 1, kernels[rank - 1])

    def _layer(
        self, rank: int, inputs: int, outputs: int, groups: int, kernels: list[int]
    ) -> Layer:
        layer = Layer(
            self.choice([1, 1, 1, 2, 3]),
            inputs,
            outputs,
            groups,
            size=[self.randint(1, (150, 24, 10)[rank - 1]) for _ in range(rank)],
            kernel=self.per_axis(rank, kernels),
            stride=self.per_axis(rank, [1, 1, 1, 2, 2, 3, 4]),
            dilation=self.per_axis(rank, [1, 1, 1, 1, 2, 3]),
            before=[],
            after=[],
        )
        if self.chance(0.6):
            pads = [self.randint(0, k // 2) for k in layer.kernel]
            layer.pad(pads, pads)
        else:
            layer.pad(*([self.randint(0, k + 1) for k in layer.kernel] for _ in range(2)))
        return layer

    def _network_conv(self, rank: int) -> Layer:
        """Dense, and large enough for the fast algorithms to pay."""
        kernel = self.per_axis(rank, [3, 3, 3, 3, 1] if rank == 3 else [3, 3, 3, 3, 5, 7])
        low, high = ((100, 400), (14, 30), (7, 12))[rank - 1]
        return Layer(
            1,
            self.choice([24, 32, 45, 64]),
            self.choice([24, 32, 45, 64]),
            1,
            size=[self.randint(low, high) for _ in range(rank)],
            kernel=kernel,
            stride=[self.choice([1, 1, 1, 1, 2])] * rank,
            dilation=[self.choice([1, 1, 1, 1, 2]) if rank < 3 and max(kernel) < 7 else 1] * rank,
            before=[k // 2 for k in kernel],
            after=[k // 2 for k in kernel],
        )

    def shorten(self, values: list[int]) -> int | list[int]:
        """Sometimes writes a list of equal numbers as one."""
        return values[0] if len(set(values)) == 1 and self.chance(0.5) else values
