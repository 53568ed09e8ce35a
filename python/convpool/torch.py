"""Runs a PyTorch model's convolution and pooling modules in convpool, for inference."""

from __future__ import annotations

import contextlib
import copy
import math
import weakref
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch._prims_common import suggest_memory_format
from torch.autograd import forward_ad

from convpool.layers import Conv, Layer, Pool

_TYPES = {torch.float32: "float32", torch.float16: "float16", torch.bfloat16: "bfloat16"}
_WINDOW_SETTINGS = ("stride", "padding", "dilation")
_CONV_SETTINGS = (
    *_WINDOW_SETTINGS,
    "groups",
    "padding_mode",
    "transposed",
    "output_padding",
    "precision",
)
_POOL_SETTINGS = (
    *_WINDOW_SETTINGS,
    "kernel_size",
    "ceil_mode",
    "output_size",
    "count_include_pad",
    "divisor_override",
    "return_indices",
)
_LARGE_BYTES = 16 << 20
_KINDS = ("Conv", "ConvTranspose", "MaxPool", "AvgPool", "AdaptiveMaxPool", "AdaptiveAvgPool")
# Each module's layer, and the state of the parameters that it was made from.
_layers: weakref.WeakKeyDictionary[nn.Module, tuple[object, Layer | None]] = (
    weakref.WeakKeyDictionary()
)


def _make_conv(module: Any, settings: dict[str, Any]) -> Layer:
    weight = module.weight.detach().float().numpy()
    bias = None if module.bias is None else module.bias.detach().float().numpy()
    return Conv(weight, bias, **settings)


def _make_pool(module: Any, settings: dict[str, Any]) -> Layer:
    if settings.pop("return_indices", False) or settings.get("output_size", 1) is None:
        raise ValueError("it needs indices, or keeps its size")
    return Pool("max" if "Max" in type(module).__name__ else "average", **settings)


def _find_layer(module: Any, parameters: list[Tensor]) -> Layer | None:
    names = _CONV_SETTINGS if parameters else _POOL_SETTINGS
    settings = {name: getattr(module, name) for name in names if hasattr(module, name)}
    versions = [
        (p.data_ptr(), p.shape, p.stride(), p.is_inference() or p._version) for p in parameters
    ]
    state = (repr(settings), versions)
    if module not in _layers or _layers[module][0] != state:
        _layers[module] = state, None
        _layers[module] = state, (_make_conv if parameters else _make_pool)(module, settings)
    return _layers[module][1]


def _is_plain(tensor: Tensor, dtype: torch.dtype) -> bool:
    return (
        type(tensor) in (Tensor, nn.Parameter)
        and (tensor.is_cpu, tensor.layout, tensor.dtype) == (True, torch.strided, dtype)
        and not torch._C._functorch.is_functorch_wrapped_tensor(tensor)
    )


class _Accelerated(nn.Module):  # type: ignore[misc]
    """Goes in front of one of PyTorch's classes, whose own forward takes what convpool does not."""

    rank: int
    precision: str

    def forward(self, input: Tensor, *arguments: Any, **keywords: Any) -> Any:
        parameters = [
            p for name in ("weight", "bias") if (p := getattr(self, name, None)) is not None
        ]
        tensors = (input, *parameters)
        backward = torch.is_grad_enabled() and any(t.requires_grad for t in tensors)
        if backward or any(forward_ad.unpack_dual(t).tangent is not None for t in tensors):
            raise RuntimeError(
                "convpool is for inference, and this call needs gradients; "
                "use torch.no_grad(), or the module that accelerate() was given"
            )
        suits = (
            input.dtype in _TYPES
            and input.dim() - self.rank in (1, 2)
            and all(_is_plain(t, input.dtype) for t in tensors)
            and all(extra is None for extra in (*arguments, *keywords.values()))
            and not (torch.is_autocast_enabled("cpu") or torch.jit.is_tracing())
            and not torch.compiler.is_compiling()
        )
        # What convpool refuses, PyTorch either computes or explains in its own words.
        with contextlib.suppress(ValueError):
            if suits and (layer := _find_layer(self, parameters)):
                if input.dim() - self.rank == 1:
                    return _run(layer, input.unsqueeze(0), parameters).squeeze(0)
                return _run(layer, input, parameters)
        return super().forward(input, *arguments, **keywords)


def _empty_like(x: Tensor, shape: tuple[int, ...]) -> Tensor:
    """The system maps a large block anew each time. NumPy asks for huge pages, which fault less."""
    size = math.prod(shape) * x.element_size()
    if size < _LARGE_BYTES:
        return x.new_empty(shape)
    block = np.empty(size + 64, np.uint8)
    start = -block.ctypes.data % 64
    return torch.from_numpy(block[start : start + size]).view(x.dtype).view(shape)


def _run(layer: Layer, x: Tensor, parameters: list[Tensor]) -> Any:
    # By PyTorch's own rule, since models rely on it when they view a result.
    last = any(suggest_memory_format(t) != torch.contiguous_format for t in (x, *parameters[:1]))
    src = (x.movedim(1, -1) if last else x).contiguous()

    def allocate(shape: tuple[int, ...]) -> tuple[Tensor, int]:
        dst = _empty_like(x, shape)
        return dst.movedim(-1, 1) if last else dst, dst.data_ptr()

    layer.threads = torch.get_num_threads()
    return layer.run(src.data_ptr(), tuple(x.shape), _TYPES[x.dtype], last, allocate)


def _derive(name: str, rank: int) -> tuple[type, type]:
    """The class is also a name of this module, so that it can be pickled."""
    original = getattr(nn, name)
    globals()[name] = type(name, (_Accelerated, original), {"rank": rank, "__module__": __name__})
    return original, globals()[name]


_SWAPS = dict(_derive(f"{kind}{rank}d", rank) for kind in _KINDS for rank in (1, 2, 3))


def accelerate(module: nn.Module, precision: str = "full") -> nn.Module:
    """A copy for inference that shares the parameters' memory. Subclasses are left alone."""
    if precision not in ("full", "reduced"):
        raise ValueError(f'precision is {precision!r}; must be "full" or "reduced"')
    shared: dict[int, Any] = {
        id(p): nn.Parameter(p.detach(), requires_grad=False)
        for p in module.parameters()
        if not nn.parameter.is_lazy(p)
    }
    # Weights that a hook computes cannot be copied, and change with each call.
    computed = [v for m in module.modules() for v in vars(m).values() if isinstance(v, Tensor)]
    shared.update({id(tensor): tensor.detach() for tensor in computed})
    fast = copy.deepcopy(module, shared).eval()
    for part in fast.modules():
        if type(part) in _SWAPS and "weight" not in vars(part):
            part.__class__ = _SWAPS[type(part)]
            part.precision = precision
    return fast
