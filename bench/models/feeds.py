"""A model's inputs, and how far two sets of its outputs are apart."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

Array = NDArray[Any]
Feeds = dict[str, Array]
_NUMPY_NAMES = {"float": "float32", "double": "float64"}


def _dtype(port: onnxruntime.NodeArg) -> np.dtype[Any]:
    name = port.type.removeprefix("tensor(").removesuffix(")")
    try:
        return np.dtype(str(_NUMPY_NAMES.get(name, name)))
    except TypeError:
        raise ValueError(f"{port.name} is a {port.type}, which NumPy cannot give") from None


def _name_all(given: dict[str, Any], names: list[str], option: str) -> dict[str, Any]:
    """An empty name stands for the first input."""
    named = {name or names[0]: value for name, value in given.items()}
    if unknown := named.keys() - set(names):
        raise ValueError(f"{option} names {min(unknown)}; the inputs are {', '.join(names)}")
    return named


def load_arrays(arguments: Sequence[str]) -> Feeds:
    """From [INPUT=]FILE.npy and FILE.npz."""
    arrays: Feeds = {}
    for argument in arguments:
        name, _, path = ("", "", argument) if Path(argument).exists() else argument.rpartition("=")
        loaded = np.load(path)
        if isinstance(loaded, np.ndarray):
            arrays[name] = loaded
        else:
            arrays.update({name if key == "arr_0" else key: loaded[key] for key in loaded})
    return arrays


def make_feeds(
    session: onnxruntime.InferenceSession, given: Feeds, shapes: dict[str, tuple[int, ...]]
) -> Feeds:
    """What is not given is normal for floats, uniform for bytes, and else 1. A free batch is 1."""
    ports = {port.name: port for port in session.get_inputs()}
    given, shapes = _name_all(given, [*ports], "--input"), _name_all(shapes, [*ports], "--shape")
    generator = np.random.default_rng(0)
    feeds: Feeds = {}
    for name, port in ports.items():
        dtype = _dtype(port)
        if name in given:
            feeds[name] = given[name].astype(dtype, casting="same_kind")
            continue
        sizes = [s if isinstance(s, int) else int(i == 0) for i, s in enumerate(port.shape)]
        shape = shapes.get(name, sizes)
        if name not in shapes and not all(sizes):
            example = "x".join(str(size or "?") for size in sizes)
            raise ValueError(f"the size of {name} is not fixed; give --shape {name}={example}")
        values: Array
        if dtype.kind == "f":
            values = generator.standard_normal(shape) if math.prod(shape) > 1 else np.ones(shape)
        else:
            values = generator.integers(0, 256, shape) if dtype.itemsize == 1 else np.ones(shape)
        feeds[name] = (
            np.asarray(values).astype(dtype) if dtype.kind != "b" else np.ones(shape, bool)
        )
    return feeds


def difference(actual: Any, expected: Any, floor: float = 0) -> float:
    """The largest error over the largest value or `floor`; for labels, the share that differ."""
    if isinstance(expected, dict):
        return difference([*actual.values()], [*expected.values()], floor)
    if isinstance(expected, list):
        same_length = len(actual) == len(expected)
        pairs = zip(actual, expected, strict=False)
        return max((difference(*p, floor) for p in pairs), default=0) if same_length else math.inf
    actual, expected = np.asarray(actual), np.asarray(expected)
    if actual.shape != expected.shape:
        return math.inf
    if expected.dtype.kind != "f" and (expected.dtype.kind not in "iu" or expected.itemsize > 1):
        return float(np.sum(actual != expected) / max(expected.size, 1))
    finite = np.isfinite(expected)
    if not np.array_equal(actual[~finite], expected[~finite], equal_nan=True):
        return math.inf
    wanted = expected[finite].astype(np.float64)
    error = np.abs(actual[finite] - wanted).max(initial=0)
    largest = np.abs(wanted).max(initial=max(floor, 1e-30))
    return math.inf if np.isnan(error) else float(error / largest)
