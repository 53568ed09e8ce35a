"""The C interface: its libraries, structs and errors. A test checks each struct's layout."""

from __future__ import annotations

import ctypes
import functools
import os
from collections.abc import Sequence
from ctypes import byref, c_bool, c_char_p, c_float, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

_PACKAGE = Path(__file__).resolve().parent
_BUILDS = _PACKAGE.parents[1] / "build"
# With the preset that builds each in a checkout.
_PRESETS = {
    "convpool": "release",
    "convpool_onnxruntime": "onnxruntime",
    "convpool_python": "python",
}


def locate(name: str) -> Path:
    """The file that NAME_LIBRARY names; or the one in this package, or the checkout's newest."""
    if given := os.environ.get(f"{name.upper()}_LIBRARY"):
        return Path(given)
    preset = _PRESETS[name]
    for folders in ([_PACKAGE], [_BUILDS / build for build in _PRESETS.values()]):
        paths = [f / f"lib{name}.{suffix}" for f in folders for suffix in ("so", "dylib", "dll")]
        if found := [path for path in paths if path.exists()]:
            return max(found, key=os.path.getmtime)
    raise OSError(
        f"lib{name} is missing; build it with: "
        f"cmake --preset {preset} && cmake --build --preset {preset}"
    )


Array = NDArray[Any]
IntOrInts = int | Sequence[int]

# In the order of cvp_type, with their numbers in ONNX.
ONNX_TYPES = {"float32": 1, "float16": 10, "bfloat16": 16, "uint8": 2, "int8": 3, "int32": 6}
TYPES = tuple(ONNX_TYPES)
FLOATS, BYTES = TYPES[:3], TYPES[3:5]
PRECISIONS = ("full", "reduced")
CHANNELS_LAST = 1
MAX_INTS = 8
Axes = c_int64 * 3


class UnsupportedError(ValueError, NotImplementedError):
    """The request is valid in its framework, but convpool does not compute it."""


class Ints(ctypes.Structure):
    _fields_ = (("count", c_size_t), ("values", c_int64 * MAX_INTS))


class Shape(ctypes.Structure):
    _fields_ = (("rank", c_int), ("batch", c_int64), ("channels", c_int64), ("size", Axes))


class Storage(ctypes.Structure):
    _fields_ = (
        ("layout", c_int),
        ("parent_channels", c_int64),
        ("first_channel", c_int64),
        ("scale", c_float),
        ("zero_point", c_int),
    )


def _fields(ctype: type, names: str) -> list[tuple[str, Any]]:
    return [(name, ctype) for name in names.split()]


class Window(ctypes.Structure):
    _fields_ = (
        *_fields(Axes, "kernel stride dilation"),
        ("padding", c_int),
        *_fields(Axes, "pad_before pad_after"),
    )


class Activation(ctypes.Structure):
    _fields_ = (("kind", c_int), *_fields(c_float, "min max slope"), ("slopes", c_void_p))


class ConvDesc(ctypes.Structure):
    """cvp_conv_desc."""

    _fields_ = (
        ("rank", c_int),
        *_fields(c_int64, "batch in_channels out_channels groups"),
        ("size", Axes),
        ("window", Window),
        ("transposed", c_bool),
        ("output_pad", Axes),
        ("type", c_int),
        *_fields(Storage, "src dst"),
        ("weight_order", c_int),
        ("residual", c_bool),
        ("activation", Activation),
        ("isa", c_int),
        ("algorithm", c_char_p),
        ("tile", c_int * 3),
        ("mixed_types", c_bool),
        *_fields(c_int, "dst_type weight_type precision"),
        ("operands", c_char_p),
        *_fields(c_void_p, "weight_scales weight_zero_points"),
        *_fields(c_int64, "weight_scale_count weight_zero_point_count"),
        ("residual_scale", c_float),
        *_fields(c_int, "residual_zero_point border"),
    )


class PoolDesc(ctypes.Structure):
    """cvp_pool_desc."""

    _fields_ = (
        *_fields(c_int, "rank kind"),
        *_fields(c_int64, "batch channels"),
        ("size", Axes),
        ("window", Window),
        *_fields(c_bool, "ceil_mode count_include_pad"),
        ("divisor_override", c_int64),
        ("adaptive", c_bool),
        ("adaptive_size", Axes),
        ("type", c_int),
        *_fields(Storage, "src dst"),
        ("isa", c_int),
        ("mixed_types", c_bool),
        ("dst_type", c_int),
    )


class TfConv2d(ctypes.Structure):
    _fields_ = (
        ("type", c_int),
        *_fields(Ints, "input filter strides dilations"),
        ("padding", c_char_p),
        ("explicit_paddings", Ints),
        ("data_format", c_char_p),
    )


class MsConv3d(ctypes.Structure):
    _fields_ = (
        ("type", c_int),
        *_fields(Ints, "x weight"),
        ("out_channel", c_int64),
        *_fields(Ints, "kernel_size stride dilation"),
        ("mode", c_int64),
        ("pad_mode", c_char_p),
        ("pad", Ints),
        ("group", c_int64),
        ("data_format", c_char_p),
    )


class MsAvgPool3d(ctypes.Structure):
    _fields_ = (
        ("type", c_int),
        *_fields(Ints, "x kernel_size strides"),
        ("pad_mode", c_char_p),
        ("pad", Ints),
        *_fields(c_bool, "ceil_mode count_include_pad"),
        ("divisor_override", c_int64),
        ("data_format", c_char_p),
    )


class OnnxNode(ctypes.Structure):
    _fields_ = (
        ("op_type", c_char_p),
        ("elem_type", c_int),
        *_fields(Ints, "x w b"),
        ("indices", c_bool),
        ("auto_pad", c_char_p),
        *_fields(Ints, "kernel_shape strides dilations pads output_padding output_shape"),
        *_fields(c_int64, "group ceil_mode count_include_pad"),
        *_fields(c_int, "w_type y_type"),
        *_fields(c_float, "x_scale y_scale"),
        *_fields(c_int, "x_zero_point y_zero_point"),
        *_fields(c_void_p, "w_scale w_zero_point"),
        *_fields(c_int64, "w_scale_count w_zero_point_count"),
    )


@functools.cache
def library() -> ctypes.CDLL:
    loaded = ctypes.CDLL(str(locate("convpool")))
    loaded.cvp_isa_available.restype = c_bool
    loaded.cvp_conv_algorithm.restype = c_char_p
    loaded.cvp_pool_algorithm.restype = c_char_p
    loaded.cvp_onnx_defaults.restype = OnnxNode
    loaded.cvp_graph_output_shape.restype = Shape
    loaded.cvp_graph_workspace_bytes.restype = c_size_t
    return loaded


def call(function: str, *arguments: object, within: ctypes.CDLL | None = None) -> None:
    message = ctypes.create_string_buffer(256)
    status = getattr(within or library(), function)(*arguments, message)
    if status:
        exception = (ValueError, UnsupportedError, MemoryError)[min(status, 3) - 1]
        raise exception(message.value.decode(errors="replace"))


def parse_isa(name: str) -> int:
    isa = c_int()
    call("cvp_isa_parse", name.encode(), byref(isa))
    return isa.value


def isa_available(name: str) -> bool:
    """Whether this CPU runs "avx512", "avx2", "neon" or "simde"."""
    return bool(library().cvp_isa_available(parse_isa(name)))
