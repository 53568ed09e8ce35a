"""convpool's front ends on NumPy arrays, for comparing with frameworks.

Loads build/release/libconvpool.so, or the file that CONVPOOL_LIBRARY names. Arrays are float32,
float16 or ml_dtypes.bfloat16, or 8-bit where ONNX has that, in any memory order. A wrong argument
raises ValueError with the library's message; a valid one that the library does not compute raises
its subclass UnsupportedError.
"""

from __future__ import annotations

import ctypes
import functools
import operator
from collections.abc import Callable, Sequence
from ctypes import byref, c_bool, c_char_p, c_float, c_int, c_int64, c_size_t, c_void_p
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from convpool.library import locate

Array = NDArray[Any]
IntOrInts = int | Sequence[int]

# In the order of cvp_type, with their numbers in ONNX.
_ONNX_TYPES = {"float32": 1, "float16": 10, "bfloat16": 16, "uint8": 2, "int8": 3, "int32": 6}
_TYPES = tuple(_ONNX_TYPES)
_FLOATS, _BYTES = _TYPES[:3], _TYPES[3:5]
_PRECISIONS = ("full", "reduced")
_CHANNELS_LAST = 1
_MAX_INTS = 8
_Axes = c_int64 * 3


class UnsupportedError(ValueError, NotImplementedError):
    """The request is valid in its framework, but convpool does not compute it."""


class _Ints(ctypes.Structure):
    _fields_ = (("count", c_size_t), ("values", c_int64 * _MAX_INTS))


class _Shape(ctypes.Structure):
    _fields_ = (("rank", c_int), ("batch", c_int64), ("channels", c_int64), ("size", _Axes))


class _Storage(ctypes.Structure):
    _fields_ = (
        ("layout", c_int),
        ("parent_channels", c_int64),
        ("first_channel", c_int64),
        ("scale", c_float),
        ("zero_point", c_int),
    )


def _fields(ctype: type, names: str) -> list[tuple[str, Any]]:
    return [(name, ctype) for name in names.split()]


class _Window(ctypes.Structure):
    _fields_ = (
        *_fields(_Axes, "kernel stride dilation"),
        ("padding", c_int),
        *_fields(_Axes, "pad_before pad_after"),
    )


class _Activation(ctypes.Structure):
    _fields_ = (("kind", c_int), *_fields(c_float, "min max slope"), ("slopes", c_void_p))


class ConvDesc(ctypes.Structure):
    """cvp_conv_desc."""

    _fields_ = (
        ("rank", c_int),
        *_fields(c_int64, "batch in_channels out_channels groups"),
        ("size", _Axes),
        ("window", _Window),
        ("transposed", c_bool),
        ("output_pad", _Axes),
        ("type", c_int),
        *_fields(_Storage, "src dst"),
        ("weight_order", c_int),
        ("residual", c_bool),
        ("activation", _Activation),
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
        ("size", _Axes),
        ("window", _Window),
        *_fields(c_bool, "ceil_mode count_include_pad"),
        ("divisor_override", c_int64),
        ("adaptive", c_bool),
        ("adaptive_size", _Axes),
        ("type", c_int),
        *_fields(_Storage, "src dst"),
        ("isa", c_int),
        ("mixed_types", c_bool),
        ("dst_type", c_int),
    )


class _TfConv2d(ctypes.Structure):
    _fields_ = (
        ("type", c_int),
        *_fields(_Ints, "input filter strides dilations"),
        ("padding", c_char_p),
        ("explicit_paddings", _Ints),
        ("data_format", c_char_p),
    )


class _MsConv3d(ctypes.Structure):
    _fields_ = (
        ("type", c_int),
        *_fields(_Ints, "x weight"),
        ("out_channel", c_int64),
        *_fields(_Ints, "kernel_size stride dilation"),
        ("mode", c_int64),
        ("pad_mode", c_char_p),
        ("pad", _Ints),
        ("group", c_int64),
        ("data_format", c_char_p),
    )


class _MsAvgPool3d(ctypes.Structure):
    _fields_ = (
        ("type", c_int),
        *_fields(_Ints, "x kernel_size strides"),
        ("pad_mode", c_char_p),
        ("pad", _Ints),
        *_fields(c_bool, "ceil_mode count_include_pad"),
        ("divisor_override", c_int64),
        ("data_format", c_char_p),
    )


class _OnnxNode(ctypes.Structure):
    _fields_ = (
        ("op_type", c_char_p),
        ("elem_type", c_int),
        *_fields(_Ints, "x w b"),
        ("indices", c_bool),
        ("auto_pad", c_char_p),
        *_fields(_Ints, "kernel_shape strides dilations pads output_padding output_shape"),
        *_fields(c_int64, "group ceil_mode count_include_pad"),
        *_fields(c_int, "w_type y_type"),
        *_fields(c_float, "x_scale y_scale"),
        *_fields(c_int, "x_zero_point y_zero_point"),
        *_fields(c_void_p, "w_scale w_zero_point"),
        *_fields(c_int64, "w_scale_count w_zero_point_count"),
    )


@functools.cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(str(locate("convpool")))
    library.cvp_isa_available.restype = c_bool
    library.cvp_conv_algorithm.restype = c_char_p
    library.cvp_pool_algorithm.restype = c_char_p
    library.cvp_onnx_defaults.restype = _OnnxNode
    return library


def _call(function: str, *arguments: object) -> None:
    message = ctypes.create_string_buffer(256)
    status = getattr(_library(), function)(*arguments, message)
    if status:
        exception = (ValueError, UnsupportedError, MemoryError)[status - 1]
        raise exception(message.value.decode(errors="replace"))


def _isa(name: str) -> int:
    isa = c_int()
    _call("cvp_isa_parse", name.encode(), byref(isa))
    return isa.value


def isa_available(name: str) -> bool:
    """Whether this CPU runs "avx512", "avx2", "neon" or "simde"."""
    return bool(_library().cvp_isa_available(_isa(name)))


@dataclass
class Problem:
    """A front end's translation of a call: a descriptor and its dense arrays."""

    desc: ConvDesc | PoolDesc
    src: Array
    weights: Array | None = None
    bias: Array | None = None
    residual: Array | None = None
    # What the descriptor points at.
    weight_scales: Array | None = None
    weight_zero_points: Array | None = None

    @property
    def output_type(self) -> np.dtype[Any]:
        return np.dtype(_TYPES[self.desc.dst_type]) if self.desc.mixed_types else self.src.dtype

    @property
    def operator(self) -> str:
        return "conv" if isinstance(self.desc, ConvDesc) else "pool"

    @property
    def inputs(self) -> list[Array | None]:
        """In the order of cvp_conv_compute or cvp_pool_compute."""
        if self.operator == "pool":
            return [self.src]
        return [self.src, self.weights, self.bias, self.residual]

    def output_shape(self) -> tuple[int, ...]:
        shape = _Shape()
        _call(f"cvp_{self.operator}_infer_shape", byref(self.desc), byref(shape))
        size = shape.size[: shape.rank]
        if self.desc.dst.layout == _CHANNELS_LAST:
            return (shape.batch, *size, shape.channels)
        return (shape.batch, shape.channels, *size)

    def algorithm(self, isa: str = "auto") -> str:
        """What the library chooses for this problem."""
        self.desc.isa = _isa(isa)
        plan = c_void_p()
        _call(f"cvp_{self.operator}_create", byref(self.desc), byref(plan))
        name: bytes = getattr(_library(), f"cvp_{self.operator}_algorithm")(plan)
        getattr(_library(), f"cvp_{self.operator}_destroy")(plan)
        return name.decode()


def compute(problem: Problem, isa: str = "auto") -> Array:
    """Runs a problem on one thread. It is the default `run` of each front end below."""
    problem.desc.isa = _isa(isa)
    dst = np.empty(problem.output_shape(), problem.output_type)
    buffers = [None if a is None else c_void_p(a.ctypes.data) for a in (*problem.inputs, dst)]
    _call(f"cvp_{problem.operator}_compute", byref(problem.desc), *buffers, None)
    return dst


Runner = Callable[[Problem], Array]


def _dense(types: Sequence[str] = _FLOATS, **tensors: ArrayLike) -> list[Array]:
    """The tensors in C order and native byte order. They must share a type that we compute."""
    arrays = {name: np.asarray(tensor) for name, tensor in tensors.items()}
    first, *others = arrays
    dtype = arrays[first].dtype.name
    if dtype not in types:
        raise UnsupportedError(f"{first} is {dtype}; only {', '.join(types)} are computed")
    for name in others:
        if arrays[name].dtype.name != dtype:
            raise ValueError(f"{name} is {arrays[name].dtype.name}; must be {dtype} like {first}")
    return [np.require(array, dtype, ["C", "A"]) for array in arrays.values()]


def _int64(name: str, value: Any) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise ValueError(f"{name} holds {value!r}; must be an integer") from None
    if c_int64(number).value != number:
        raise ValueError(f"{name} holds {number}; must fit in 64 bits")
    return number


def _to_c(name: str, ctype: type, value: Any) -> object:
    if ctype is _Ints:
        numbers = [_int64(name, item) for item in np.array(value, object, ndmin=1)]
        return _Ints(len(numbers), tuple(numbers[:_MAX_INTS]))
    if ctype is c_char_p:
        text = value.encode() if isinstance(value, str) else value
        if not isinstance(text, bytes) or b"\0" in text:
            raise ValueError(f"{name} is {value!r}; must be a string")
        return text
    return _int64(name, bool(value) if isinstance(value, np.bool_) else value)


def _describe(function: str, op: ctypes.Structure, **arguments: object) -> ConvDesc | PoolDesc:
    ctypes_by_name = {field[0]: field[1] for field in op._fields_}
    for name, value in arguments.items():
        setattr(op, name, _to_c(name, ctypes_by_name[name], value))
    desc = PoolDesc() if "pool" in function else ConvDesc()
    _call(function, byref(op), byref(desc))
    return desc


def _with_precision(desc: ConvDesc | PoolDesc, precision: str) -> ConvDesc | PoolDesc:
    if precision not in _PRECISIONS:
        raise ValueError(f'precision is {precision!r}; must be "full" or "reduced"')
    if isinstance(desc, ConvDesc):
        desc.precision = _PRECISIONS.index(precision)
    return desc


def tf_conv2d(
    input: ArrayLike,
    filter: ArrayLike,
    strides: IntOrInts,
    padding: str | Sequence[Sequence[int]],
    data_format: str | None = None,
    dilations: IntOrInts | None = 1,
    *,
    precision: str = "full",
    run: Runner = compute,
) -> Array:
    """tf.nn.conv2d. `padding` is "SAME", "VALID" or four pairs in `data_format` order."""
    src, weights = _dense(input=input, filter=filter)
    named = isinstance(padding, str | bytes)
    pairs = np.array(() if named else padding, object)
    if not named and pairs.shape != (4, 2):
        raise ValueError(f'padding is {padding!r}; must be "SAME", "VALID" or four pairs')
    desc = _describe(
        "cvp_tf_describe_conv2d",
        _TfConv2d(type=_TYPES.index(src.dtype.name)),
        input=src.shape,
        filter=weights.shape,
        strides=strides,
        dilations=1 if dilations is None else dilations,
        padding=padding if named else "EXPLICIT",
        explicit_paddings=pairs.ravel(),
        data_format="NHWC" if data_format is None else data_format,
    )
    return run(Problem(_with_precision(desc, precision), src, weights))


def ms_conv3d(
    x: ArrayLike,
    weight: ArrayLike,
    pad_mode: str = "valid",
    pad: IntOrInts = 0,
    stride: IntOrInts = 1,
    dilation: IntOrInts = 1,
    group: int = 1,
    *,
    precision: str = "full",
    run: Runner = compute,
) -> Array:
    """MindSpore's ops.Conv3D, with `out_channel` and `kernel_size` from the weight's shape."""
    src, weights = _dense(x=x, weight=weight)
    desc = _describe(
        "cvp_ms_describe_conv3d",
        _MsConv3d(type=_TYPES.index(src.dtype.name), data_format=b"NCDHW"),
        x=src.shape,
        weight=weights.shape,
        out_channel=weights.shape[0] if weights.ndim else 0,
        kernel_size=weights.shape[2:],
        pad_mode=pad_mode,
        pad=pad,
        stride=stride,
        dilation=dilation,
        group=group,
    )
    return run(Problem(_with_precision(desc, precision), src, weights))


def ms_avg_pool3d(
    x: ArrayLike,
    kernel_size: IntOrInts = 1,
    strides: IntOrInts = 1,
    pad_mode: str = "valid",
    pad: IntOrInts = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int = 0,
    *,
    run: Runner = compute,
) -> Array:
    """MindSpore's ops.AvgPool3D."""
    (src,) = _dense(x=x)
    desc = _describe(
        "cvp_ms_describe_avg_pool3d",
        _MsAvgPool3d(type=_TYPES.index(src.dtype.name), data_format=b"NCDHW"),
        x=src.shape,
        kernel_size=kernel_size,
        strides=strides,
        pad_mode=pad_mode,
        pad=pad,
        ceil_mode=ceil_mode,
        count_include_pad=count_include_pad,
        divisor_override=divisor_override,
    )
    return run(Problem(desc, src))


_WINDOW_ATTRIBUTES = {"auto_pad", "kernel_shape", "strides", "dilations", "pads"}
_ONNX_ATTRIBUTES = {
    "Conv": _WINDOW_ATTRIBUTES | {"group"},
    "QLinearConv": _WINDOW_ATTRIBUTES | {"group"},
    "ConvInteger": _WINDOW_ATTRIBUTES | {"group"},
    "ConvTranspose": _WINDOW_ATTRIBUTES | {"group", "output_padding", "output_shape"},
    "AveragePool": _WINDOW_ATTRIBUTES | {"ceil_mode", "count_include_pad"},
    "MaxPool": _WINDOW_ATTRIBUTES | {"ceil_mode", "storage_order", "indices"},
    "GlobalAveragePool": set(),
    "GlobalMaxPool": set(),
}


# The inputs of each operator that has several, and how many of them it needs.
_ONNX_INPUTS = {
    "Conv": ("X W B", 2),
    "ConvTranspose": ("X W B", 2),
    "ConvInteger": ("x w x_zero_point w_zero_point", 2),
    "QLinearConv": ("x x_scale x_zero_point w w_scale w_zero_point y_scale y_zero_point B", 8),
}


def _name_inputs(op_type: str, inputs: Sequence[ArrayLike | None]) -> dict[str, ArrayLike]:
    listed, needed = _ONNX_INPUTS.get(op_type, ("X", 1))
    names = listed.split()
    given = {name: t for name, t in zip(names, inputs, strict=False) if t is not None}
    if len(inputs) > len(names) or any(name not in given for name in names[:needed]):
        optional = "".join(f" and an optional {name}" for name in names[needed:])
        expected = ", ".join(names[:needed]) + (optional if len(names) > 1 else " alone")
        raise ValueError(f"the inputs of {op_type} must be {expected}")
    return given


def _parameter(given: dict[str, ArrayLike], name: str, dtypes: Sequence[str]) -> Array | None:
    """A scale or a zero point, as a list. Only those of w may have several values."""
    if name not in given:
        return None
    array = np.asarray(given[name])
    if type(given[name]) in (int, float) and array.dtype.kind in (np.dtype(dtypes[0]).kind, "i"):
        if array.dtype.kind == "i" and array.astype(dtypes[0]) != array:
            raise ValueError(f"{name} is {array}; must fit {dtypes[0]}")
        array = array.astype(dtypes[0])
    if array.dtype.name not in dtypes:
        raise ValueError(f"{name} is {array.dtype.name}; must be {' or '.join(dtypes)}")
    if array.ndim > 1 or array.size == 0 or (array.size > 1 and not name.startswith("w")):
        raise ValueError(f"{name} has shape {array.shape}; must be a scalar")
    return np.require(array.ravel(), array.dtype.name, ["C", "A"])


def _read_quantized(node: _OnnxNode, given: dict[str, ArrayLike]) -> list[Array | None]:
    """Fills in the node's quantization, and gives the arrays of its Problem."""
    (x,), (w,) = _dense(_BYTES, x=given["x"]), _dense(_BYTES, w=given["w"])
    node.w_type = _ONNX_TYPES[w.dtype.name]
    lists = {}
    for side, types in (("x", [x.dtype.name]), ("w", [w.dtype.name]), ("y", _BYTES)):
        for name, dtypes in ((f"{side}_scale", ["float32"]), (f"{side}_zero_point", types)):
            if (values := _parameter(given, name, dtypes)) is None:
                continue
            lists[name] = values
            setattr(node, name, values.ctypes.data if side == "w" else values.item())
            if side == "w":
                setattr(node, f"{name}_count", values.size)
    if "y_zero_point" in lists:
        node.y_type = _ONNX_TYPES[lists["y_zero_point"].dtype.name]
    if "B" in given and np.asarray(given["B"]).dtype.name != "int32":
        raise ValueError(f"B is {np.asarray(given['B']).dtype.name}; must be int32")
    bias = _dense(["int32"], B=given["B"])[0] if "B" in given else None
    return [x, w, bias, None, lists.get("w_scale"), lists.get("w_zero_point")]


def onnx_op(
    op_type: str,
    *inputs: ArrayLike | None,
    precision: str = "full",
    run: Runner = compute,
    **attributes: object,
) -> Array:
    """An ONNX node's first output. `indices=True` says that a MaxPool also has its second."""
    if op_type not in _ONNX_ATTRIBUTES:
        raise UnsupportedError(f"op_type is {op_type!r}; must be one of {list(_ONNX_ATTRIBUTES)}")
    if unknown := attributes.keys() - _ONNX_ATTRIBUTES[op_type]:
        raise ValueError(f"{op_type} has no attribute {min(unknown)}")
    attributes.pop("storage_order", None)  # It orders only the indices.

    given = _name_inputs(op_type, inputs)
    node = _library().cvp_onnx_defaults(None)
    types = _FLOATS + _BYTES if op_type == "MaxPool" else _FLOATS
    arrays: list[Any] = _read_quantized(node, given) if "x" in given else _dense(types, **given)
    shapes = {name: a.shape for name, a in zip("xwb", arrays, strict=False) if a is not None}
    if shapes.get("b") == ():
        raise ValueError("B has rank 0; must have rank 1")  # In C, an empty shape is an absent B.

    desc = _describe(
        "cvp_onnx_describe_conv" if op_type in _ONNX_INPUTS else "cvp_onnx_describe_pool",
        node,
        op_type=op_type,
        elem_type=_ONNX_TYPES[arrays[0].dtype.name],
        **shapes,
        **attributes,
    )
    return run(Problem(_with_precision(desc, precision), *arrays))
