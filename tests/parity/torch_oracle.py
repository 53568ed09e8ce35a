"""PyTorch in float64. Padding that its operators cannot express is applied beforehand."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import torch
from convpool import Array
from draw import Layer
from torch.nn import functional


def wide(array: Array) -> Any:
    return torch.from_numpy(array.astype(np.float64))


def operator(name: str, rank: int) -> Any:
    return getattr(functional, f"{name}{rank}d")


def _pad(x: Any, before: list[int], after: list[int], value: float = 0) -> Any:
    pairs = reversed(list(zip(before, after, strict=True)))
    return functional.pad(x, [pad for pair in pairs for pad in pair], value=value)


def _add_bias(y: Any, bias: Array | None) -> Any:
    return y if bias is None else y + wide(bias).reshape(-1, *[1] * (y.ndim - 2))


def conv(layer: Layer, x: Array, w: Array, bias: Array | None = None) -> Any:
    padded = _pad(wide(x), layer.before, layer.after)
    y = operator("conv", layer.rank)(
        padded, wide(w), None, layer.stride, 0, layer.dilation, layer.groups
    )
    return _add_bias(y, bias)


def conv_transpose(layer: Layer, x: Array, w: Array, bias: Array | None, extra: list[int]) -> Any:
    full = operator("conv_transpose", layer.rank)(
        wide(x), wide(w), None, layer.stride, 0, extra, layer.groups, layer.dilation
    )
    return _add_bias(_pad(full, [-b for b in layer.before], [-a for a in layer.after]), bias)


def _pads_natively(layer: Layer) -> bool:
    pairs = zip(layer.before, layer.kernel, strict=True)
    return layer.before == layer.after and all(2 * pad <= k for pad, k in pairs)


def _overhang(layer: Layer, ceil_mode: bool) -> list[int]:
    """How far ceil_mode's last window passes the padding. Negative if it is dropped."""
    if not ceil_mode:
        return [0] * layer.rank
    hangs = []
    for n, e, s, before, after in zip(
        layer.size, layer.extent, layer.stride, layer.before, layer.after, strict=True
    ):
        start = math.ceil((n + before + after - e) / s) * s
        hangs.append((start - s if start >= n + before else start) + e - (n + before + after))
    return hangs


def max_pool(layer: Layer, x: Array, ceil_mode: bool) -> Any:
    pool = operator("max_pool", layer.rank)
    if _pads_natively(layer):
        return pool(wide(x), layer.kernel, layer.stride, layer.before, layer.dilation, ceil_mode)
    padded = _pad(wide(x), layer.before, layer.after, -math.inf)
    padded = _pad(padded, [0] * layer.rank, _overhang(layer, ceil_mode), -math.inf)
    return pool(padded, layer.kernel, layer.stride, 0, layer.dilation)


def avg_pool(layer: Layer, x: Array, ceil_mode: bool, count_pad: bool, divisor: int = 0) -> Any:
    fits = all(n >= k for n, k in zip(layer.size, layer.kernel, strict=True))
    if _pads_natively(layer) and fits and max(layer.dilation) == 1:
        return operator("avg_pool", layer.rank)(
            wide(x),
            layer.kernel,
            layer.stride,
            layer.before,
            ceil_mode,
            count_pad,
            *([divisor] if divisor else []),
        )

    def window_sums(planes: Any, pad_value: float) -> Any:
        planes = _pad(planes, layer.before, layer.after, pad_value)
        planes = _pad(planes, [0] * layer.rank, _overhang(layer, ceil_mode))
        channels = planes.shape[1]
        ones = torch.ones(channels, 1, *layer.kernel, dtype=torch.float64)
        conv = operator("conv", layer.rank)
        return conv(planes, ones, None, layer.stride, 0, layer.dilation, channels)

    counts = window_sums(wide(np.ones((1, 1, *layer.size))), count_pad).clamp(min=1)
    return window_sums(wide(x), 0) / (divisor or counts)
