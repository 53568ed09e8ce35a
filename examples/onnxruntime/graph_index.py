"""Look-ups on an ONNX graph."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

Shape = tuple[int | None, ...]


def attribute(node: NodeProto, name: str, default: Any) -> Any:
    return next((helper.get_attribute_value(a) for a in node.attribute if a.name == name), default)


def op_type(node: NodeProto) -> str:
    """Empty for an operator outside the standard."""
    return str(node.op_type) if node.domain in ("", "ai.onnx") else ""


def values_read(node: NodeProto) -> Iterator[str]:
    """With those that the bodies of If, Loop and Scan read."""
    yield from filter(None, node.input)
    for body in (a.g for a in node.attribute if a.HasField("g")):
        yield from (value.name for value in body.output)
        for inner in body.node:
            yield from values_read(inner)


class GraphIndex:
    """Nodes are known by their position in `nodes`, which is in running order."""

    def __init__(self, model: onnx.ModelProto) -> None:
        graph = onnx.shape_inference.infer_shapes(model, data_prop=True).graph
        self.nodes = list(graph.node)
        self.value_info = list(graph.value_info)
        self.outputs = {value.name for value in graph.output}
        self.readers: dict[str, list[int]] = defaultdict(list)
        for position, node in enumerate(self.nodes):
            for name in values_read(node):
                self.readers[name].append(position)

        # From IR version 4 on, a caller may replace an initializer that is also an input.
        replaceable = {value.name for value in graph.input if model.ir_version >= 4}
        self._constants = {t.name: t for t in graph.initializer if t.name not in replaceable}
        # The shapes of the float tensors. A size that is not fixed is None.
        self.shapes: dict[str, Shape] = {
            value.name: tuple(dim.dim_value or None for dim in value.type.tensor_type.shape.dim)
            for value in (*graph.input, *graph.value_info, *graph.output)
            if value.type.tensor_type.elem_type == TensorProto.FLOAT
        }
        for tensor in self._constants.values():
            if tensor.data_type == TensorProto.FLOAT:
                self.shapes[tensor.name] = tuple(tensor.dims)

    def constant(self, name: str) -> NDArray[Any] | None:
        tensor = self._constants.get(name)
        return None if tensor is None else numpy_helper.to_array(tensor)

    def is_finite_constant(self, name: str) -> bool:
        values = self.constant(name)
        return values is not None and values.dtype == np.float32 and bool(np.isfinite(values).all())

    def is_scalar(self, name: str) -> bool:
        return name in self._constants and all(size == 1 for size in self._constants[name].dims)

    def rank(self, name: str) -> int:
        """0 if unknown."""
        return len(self.shapes.get(name, ()))

    def channels(self, name: str) -> int:
        """0 if unknown."""
        return (self.rank(name) >= 3 and self.shapes[name][1]) or 0

    def private_readers(self, name: str) -> list[int]:
        """The nodes that read a value; none if the value also leaves the graph."""
        return [] if name in self.outputs else self.readers[name]
