"""Layers that plan and pack once. They run on several threads, and without the GIL."""

from __future__ import annotations

import ctypes
import functools
import os
import threading
from collections.abc import Callable, Sequence
from ctypes import byref, c_void_p
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from convpool.frontends import as_int64, dense
from convpool.native import (
    FLOATS,
    PRECISIONS,
    TYPES,
    Array,
    ConvDesc,
    IntOrInts,
    PoolDesc,
    Shape,
    UnsupportedError,
    call,
    library,
    locate,
)

_KEPT_PLANS = 16
_BORDERS = ("zeros", "reflect", "replicate", "circular")
_SAME_UPPER = 1
# Guards each graph while its plans are made or freed. Finalisers may take it at any time.
_planning = threading.RLock()
_per_thread = threading.local()


@functools.cache
def _helper() -> ctypes.CDLL:
    library()
    return ctypes.CDLL(str(locate("convpool_python")))


def _choose(name: str, value: str, choices: Sequence[str]) -> int:
    if value not in choices:
        raise ValueError(f"{name} is {value!r}; must be one of {', '.join(choices)}")
    return choices.index(value)


def _per_axis(name: str, value: IntOrInts, rank: int) -> tuple[int, ...]:
    numbers = tuple(as_int64(name, item) for item in np.array(value, object, ndmin=1))
    if len(numbers) not in (1, rank):
        raise ValueError(f"{name} has {len(numbers)} values; must have 1 or {rank}")
    return numbers * (rank // len(numbers))


def _fill_window(desc: ConvDesc | PoolDesc, padding: IntOrInts | str, **axes: IntOrInts) -> None:
    if not 1 <= desc.rank <= 3:
        raise UnsupportedError(f"there are {desc.rank} spatial axes; must be 1 to 3")
    if isinstance(padding, str):
        desc.window.padding = _choose("padding", padding, ("valid", "same")) * _SAME_UPPER
    else:
        desc.window.pad_before = desc.window.pad_after = _per_axis("padding", padding, desc.rank)
    for name, value in axes.items():
        setattr(desc.window, name, _per_axis(name, value, desc.rank))


class _Graph:
    def __init__(
        self, desc: ConvDesc | PoolDesc, weights: Array | None, bias: Array | None
    ) -> None:
        self.handle, self._weights = c_void_p(), weights
        self._destroy = library().cvp_graph_destroy
        conv, pool = (byref(desc), None) if isinstance(desc, ConvDesc) else (None, byref(desc))
        arrays = [None if a is None else c_void_p(a.ctypes.data) for a in (weights, bias)]
        call(
            "cvp_python_create_graph",
            desc.precision if conv else 0,
            byref(self.handle),
            within=_helper(),
        )
        call("cvp_python_add_layer", self.handle, conv, *arrays, pool, within=_helper())
        self.users = 1

    def release(self) -> None:
        """Its plans and its layer may be collected in any order, and the last one frees it."""
        with _planning:
            self.users -= 1
            if not self.users:
                self._destroy(self.handle)


class _Plan:
    def __init__(self, graph: _Graph, shape: Shape) -> None:
        self.handle, self._graph = c_void_p(), graph
        self._destroy = library().cvp_graph_plan_destroy
        graph.users += 1
        call("cvp_graph_plan_create", graph.handle, byref(shape), byref(self.handle))
        output = library().cvp_graph_output_shape(self.handle, 0)
        self.output = (output.batch, output.channels, *output.size[: output.rank])

    def __del__(self) -> None:
        with _planning:
            self._destroy(self.handle)
            self._graph.release()


def _workspace(size: int) -> c_void_p:
    """One for each thread, which grows."""
    if len(getattr(_per_thread, "workspace", ())) < size:
        _per_thread.workspace = np.empty(size, np.uint8)
    return c_void_p(_per_thread.workspace.ctypes.data)


class Layer:
    """Takes arrays of [batch, channels, sizes...]. One that lies channels last gives another."""

    def __init__(
        self, threads: int, weights: Array | None = None, bias: Array | None = None
    ) -> None:
        self._graphs: dict[tuple[object, ...], _Graph] = {}
        self._plans: dict[tuple[object, ...], _Plan] = {}
        self._weights, self._bias = weights, bias
        if not 0 <= as_int64("threads", threads) <= 4096:
            raise ValueError(f"threads is {threads}; must be from 0, for all CPUs, to 4096")
        self.threads = threads or os.cpu_count() or 1

    def __del__(self) -> None:
        for graph in getattr(self, "_graphs", {}).values():
            graph.release()

    def __reduce__(self) -> str:
        raise TypeError("a layer cannot be copied or pickled; make another from its arguments")

    def _describe(self, shape: Sequence[int]) -> ConvDesc | PoolDesc:
        raise NotImplementedError

    def _make_plan(self, shape: Sequence[int], dtype: str, last: bool) -> _Plan:
        desc = self._describe(shape)
        if len(shape) != desc.rank + 2:
            raise ValueError(f"x has {len(shape)} axes; must have {desc.rank + 2}")
        desc.type, desc.src.layout = TYPES.index(dtype), last
        desc.batch, desc.size = shape[0], tuple(shape[2:])
        kind = "conv" if isinstance(desc, ConvDesc) else "pool"
        call(f"cvp_{kind}_infer_shape", byref(desc), byref(Shape()))
        key = (len(shape), shape[1], dtype, last)
        if key not in self._graphs:
            self._graphs[key] = _Graph(desc, self._weights, self._bias)
        return _Plan(self._graphs[key], Shape(desc.rank, shape[0], shape[1], desc.size))

    def run(
        self,
        src: int,
        shape: Sequence[int],
        dtype: str,
        last: bool,
        allocate: Callable[[tuple[int, ...]], tuple[Any, int]],
    ) -> Any:
        """On a dense tensor. For a shape, `allocate` gives the result and its address."""
        key = (*shape, dtype, last)
        with _planning:
            plan = self._plans.pop(key, None) or self._make_plan(shape, dtype, last)
            self._plans[key] = plan
            if len(self._plans) > _KEPT_PLANS:
                del self._plans[next(iter(self._plans))]
        batch, channels, *size = plan.output
        result, dst = allocate((batch, *size, channels) if last else plan.output)
        threads = self.threads
        workspace = _workspace(library().cvp_graph_workspace_bytes(plan.handle, threads))
        call(
            "cvp_python_run",
            plan.handle,
            c_void_p(src),
            c_void_p(dst),
            workspace,
            threads,
            within=_helper(),
        )
        return result

    def __call__(self, x: ArrayLike) -> Array:
        x = np.asarray(x)
        if x.ndim < 3:
            raise ValueError(f"x has {x.ndim} axes; must have batch, channels and sizes")
        last = not x.flags.c_contiguous and np.moveaxis(x, 1, -1).flags.c_contiguous
        (src,) = dense(x=np.moveaxis(x, 1, -1) if last else x)

        def allocate(shape: tuple[int, ...]) -> tuple[Array, int]:
            dst = np.empty(shape, src.dtype)
            return np.moveaxis(dst, -1, 1) if last else dst, dst.ctypes.data

        result: Array = self.run(src.ctypes.data, x.shape, src.dtype.name, last, allocate)
        return result


class Conv(Layer):
    """With the weights and arguments of PyTorch's ConvNd or ConvTransposeNd."""

    def __init__(
        self,
        weight: ArrayLike,
        bias: ArrayLike | None = None,
        stride: IntOrInts = 1,
        padding: IntOrInts | str = 0,
        dilation: IntOrInts = 1,
        groups: int = 1,
        *,
        padding_mode: str = "zeros",
        transposed: bool = False,
        output_padding: IntOrInts = 0,
        precision: str = "full",
        threads: int = 0,
    ) -> None:
        arrays = dense(FLOATS, weight=weight, **({} if bias is None else {"bias": bias}))
        super().__init__(threads, *(array.copy() for array in arrays))
        shape, groups = arrays[0].shape, as_int64("groups", groups)
        desc = self._desc = ConvDesc(
            rank=len(shape) - 2, groups=groups, transposed=transposed, mixed_types=True
        )
        _fill_window(desc, padding, kernel=shape[2:], stride=stride, dilation=dilation)
        channels = (shape[0], shape[1] * groups)
        desc.in_channels, desc.out_channels = channels if transposed else reversed(channels)
        desc.weight_type = TYPES.index(arrays[0].dtype.name)
        desc.output_pad = _per_axis("output_padding", output_padding, desc.rank)
        desc.border = _choose("padding_mode", padding_mode, _BORDERS)
        desc.precision = _choose("precision", precision, PRECISIONS)
        if bias is not None and arrays[1].shape != (desc.out_channels,):
            raise ValueError(f"bias has shape {arrays[1].shape}; must have ({desc.out_channels},)")

    def _describe(self, shape: Sequence[int]) -> ConvDesc:
        if shape[1] != self._desc.in_channels:
            raise ValueError(f"x has {shape[1]} channels; must have {self._desc.in_channels}")
        return ConvDesc.from_buffer_copy(self._desc)


class Pool(Layer):
    """Of the kind "average" or "max", with PyTorch's arguments; adaptive with `output_size`."""

    def __init__(
        self,
        kind: str,
        kernel_size: IntOrInts = 1,
        stride: IntOrInts | None = None,
        padding: IntOrInts = 0,
        dilation: IntOrInts = 1,
        *,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
        output_size: IntOrInts | None = None,
        threads: int = 0,
    ) -> None:
        super().__init__(threads)
        self._desc = PoolDesc(
            kind=_choose("kind", kind, ("average", "max")),
            ceil_mode=ceil_mode,
            count_include_pad=count_include_pad and kind == "average",
            divisor_override=as_int64("divisor_override", divisor_override or 0),
            adaptive=output_size is not None,
        )
        self._padding, self._output_size = padding, 1 if output_size is None else output_size
        stride = kernel_size if stride is None else stride
        self._axes = {"kernel": kernel_size, "stride": stride, "dilation": dilation}

    def _describe(self, shape: Sequence[int]) -> PoolDesc:
        desc = PoolDesc.from_buffer_copy(self._desc)
        desc.rank, desc.channels = len(shape) - 2, shape[1]
        _fill_window(desc, self._padding, **self._axes)
        desc.adaptive_size = _per_axis("output_size", self._output_size, desc.rank)
        return desc
