"""The frameworks' operators on NumPy arrays. Each call plans and packs anew."""

from __future__ import annotations

import ctypes
import operator
from collections.abc import Callable, Sequence
from ctypes import byref, c_char_p, c_int64, c_void_p
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from convpool.native import (
    BYTES,
    CHANNELS_LAST,
    FLOATS,
    MAX_INTS,
    ONNX_TYPES,
    PRECISIONS,
    TYPES,
    Array,
    ConvDesc,
    IntOrInts,
    Ints,
    MsAvgPool3d,
    MsConv3d,
    OnnxNode,
    PoolDesc,
    Shape,
    TfConv2d,
    UnsupportedError,
    call,
    library,
    parse_isa,
)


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
        return np.dtype(TYPES[self.desc.dst_type]) if self.desc.mixed_types else self.src.dtype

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
        shape = Shape()
        call(f"cvp_{self.operator}_infer_shape", byref(self.desc), byref(shape))
        size = shape.size[: shape.rank]
        if self.desc.dst.layout == CHANNELS_LAST:
            return (shape.batch, *size, shape.channels)
        return (shape.batch, shape.channels, *size)

    def algorithm(self, isa: str = "auto") -> str:
        """What the library chooses for this problem."""
        self.desc.isa = parse_isa(isa)
        plan = c_void_p()
        call(f"cvp_{self.operator}_create", byref(self.desc), byref(plan))
        name: bytes = getattr(library(), f"cvp_{self.operator}_algorithm")(plan)
        getattr(library(), f"cvp_{self.operator}_destroy")(plan)
        return name.decode()


def compute(problem: Problem, isa: str = "auto") -> Array:
    """Runs a problem on one thread. It is the default `run` of each front end below."""
    problem.desc.isa = parse_isa(isa)
    dst = np.empty(problem.output_shape(), problem.output_type)
    buffers = [None if a is None else c_void_p(a.ctypes.data) for a in (*problem.inputs, dst)]
    call(f"cvp_{problem.operator}_compute", byref(problem.desc), *buffers, None)
    return dst


Runner = Callable[[Problem], Array]


def dense(types: Sequence[str] = FLOATS, **tensors: ArrayLike) -> list[Array]:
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


def as_int64(name: str, value: Any) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise ValueError(f"{name} holds {value!r}; must be an integer") from None
    if c_int64(number).value != number:
        raise ValueError(f"{name} holds {number}; must fit in 64 bits")
    return number


def _to_c(name: str, ctype: type, value: Any) -> object:
    if ctype is Ints:
        numbers = [as_int64(name, item) for item in np.array(value, object, ndmin=1)]
        return Ints(len(numbers), tuple(numbers[:MAX_INTS]))
    if ctype is c_char_p:
        text = value.encode() if isinstance(value, str) else value
        if not isinstance(text, bytes) or b"\0" in text:
            raise ValueError(f"{name} is {value!r}; must be a string")
        return text
    return as_int64(name, bool(value) if isinstance(value, np.bool_) else value)


def _describe(function: str, op: ctypes.Structure, **arguments: object) -> ConvDesc | PoolDesc:
    ctypes_by_name = {field[0]: field[1] for field in op._fields_}
    for name, value in arguments.items():
        setattr(op, name, _to_c(name, ctypes_by_name[name], value))
    desc = PoolDesc() if "pool" in function else ConvDesc()
    call(function, byref(op), byref(desc))
    return desc


def _with_precision(desc: ConvDesc | PoolDesc, precision: str) -> ConvDesc | PoolDesc:
    if precision not in PRECISIONS:
        raise ValueError(f'precision is {precision!r}; must be "full" or "reduced"')
    if isinstance(desc, ConvDesc):
        desc.precision = PRECISIONS.index(precision)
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
    src, weights = dense(input=input, filter=filter)
    named = isinstance(padding, str | bytes)
    pairs = np.array(() if named else padding, object)
    if not named and pairs.shape != (4, 2):
        raise ValueError(f'padding is {padding!r}; must be "SAME", "VALID" or four pairs')
    desc = _describe(
        "cvp_tf_describe_conv2d",
        TfConv2d(type=TYPES.index(src.dtype.name)),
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
    src, weights = dense(x=x, weight=weight)
    desc = _describe(
        "cvp_ms_describe_conv3d",
        MsConv3d(type=TYPES.index(src.dtype.name), data_format=b"NCDHW"),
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
    (src,) = dense(x=x)
    desc = _describe(
        "cvp_ms_describe_avg_pool3d",
        MsAvgPool3d(type=TYPES.index(src.dtype.name), data_format=b"NCDHW"),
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


def _read_quantized(node: OnnxNode, given: dict[str, ArrayLike]) -> list[Array | None]:
    """Fills in the node's quantization, and gives the arrays of its Problem."""
    (x,), (w,) = dense(BYTES, x=given["x"]), dense(BYTES, w=given["w"])
    node.w_type = ONNX_TYPES[w.dtype.name]
    lists = {}
    for side, types in (("x", [x.dtype.name]), ("w", [w.dtype.name]), ("y", BYTES)):
        for name, dtypes in ((f"{side}_scale", ["float32"]), (f"{side}_zero_point", types)):
            if (values := _parameter(given, name, dtypes)) is None:
                continue
            lists[name] = values
            setattr(node, name, values.ctypes.data if side == "w" else values.item())
            if side == "w":
                setattr(node, f"{name}_count", values.size)
    if "y_zero_point" in lists:
        node.y_type = ONNX_TYPES[lists["y_zero_point"].dtype.name]
    if "B" in given and np.asarray(given["B"]).dtype.name != "int32":
        raise ValueError(f"B is {np.asarray(given['B']).dtype.name}; must be int32")
    bias = dense(["int32"], B=given["B"])[0] if "B" in given else None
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
    node = library().cvp_onnx_defaults(None)
    types = FLOATS + BYTES if op_type == "MaxPool" else FLOATS
    arrays: list[Any] = _read_quantized(node, given) if "x" in given else dense(types, **given)
    shapes = {name: a.shape for name, a in zip("xwb", arrays, strict=False) if a is not None}
    if shapes.get("b") == ():
        raise ValueError("B has rank 0; must have rank 1")  # In C, an empty shape is an absent B.

    desc = _describe(
        "cvp_onnx_describe_conv" if op_type in _ONNX_INPUTS else "cvp_onnx_describe_pool",
        node,
        op_type=op_type,
        elem_type=ONNX_TYPES[arrays[0].dtype.name],
        **shapes,
        **attributes,
    )
    return run(Problem(_with_precision(desc, precision), *arrays))
