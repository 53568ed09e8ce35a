"""Finds the nodes that convpool computes, and the steps after each that it can take over."""

import math
from dataclasses import dataclass, field

from graph_index import GraphIndex, attribute, op_type
from onnx import NodeProto

CONVOLUTIONS = ("Conv", "ConvTranspose")
POOLS = ("AveragePool", "MaxPool", "GlobalAveragePool", "GlobalMaxPool")
Attributes = dict[str, str | float]


@dataclass
class Layer:
    """A convolution or pooling node with its fused steps."""

    node: NodeProto
    # Of all the nodes that it replaces. It runs where the last one stood.
    positions: list[int]
    output: str
    residual: str = ""
    norm: NodeProto | None = None
    activation: Attributes = field(default_factory=dict)

    @property
    def source(self) -> str:
        return str(self.node.input[0])

    def absorb(self, graph: GraphIndex, positions: list[int]) -> None:
        self.positions += positions
        self.output = graph.nodes[max(positions)].output[0]


def is_supported(graph: GraphIndex, node: NodeProto) -> bool:
    if op_type(node) in CONVOLUTIONS:
        constant = all(graph.is_finite_constant(name) for name in node.input[1:] if name)
        return constant and 3 <= graph.rank(node.input[1]) <= 5
    has_indices = any(node.output[1:])
    return op_type(node) in POOLS and not has_indices and 3 <= graph.rank(node.input[0]) <= 5


def clip_bounds(graph: GraphIndex, node: NodeProto) -> Attributes:
    """From attributes, or from inputs since opset 11. Empty unless constant and in order."""
    bounds = [attribute(node, "min", -math.inf), attribute(node, "max", math.inf)]
    for side, name in enumerate(node.input[1:]):
        if name:
            value = graph.constant(name)
            bounds[side] = math.nan if value is None else value.item()
    valid = bounds[0] <= bounds[1]
    return {"activation": "Clip", "min": bounds[0], "max": bounds[1]} if valid else {}


def gated_activation(gate: NodeProto, product: NodeProto) -> Attributes:
    """Exporters write SiLU and hard-swish as x * gate(x)."""
    if op_type(product) != "Mul" or list(gate.output[:1]) not in [[x] for x in product.input]:
        return {}
    if op_type(gate) == "Sigmoid":
        return {"activation": "Swish"}
    sixth = math.isclose(attribute(gate, "alpha", 0.2), 1 / 6, rel_tol=1e-6)
    if op_type(gate) == "HardSigmoid" and sixth and attribute(gate, "beta", 0.5) == 0.5:
        return {"activation": "HardSwish"}
    return {}


def activation_of(graph: GraphIndex, positions: list[int]) -> Attributes:
    """What the readers of a value compute, if all that they do is one activation."""
    nodes = [graph.nodes[position] for position in positions]
    if len(nodes) == 2 and graph.private_readers(nodes[0].output[0]) == positions[1:]:
        return gated_activation(*nodes)
    if len(nodes) != 1:
        return {}
    kind = op_type(nodes[0])
    if kind == "Clip":
        return clip_bounds(graph, nodes[0])
    if kind == "LeakyRelu":
        return {"activation": kind, "alpha": attribute(nodes[0], "alpha", 0.01)}
    exact_gelu = kind == "Gelu" and attribute(nodes[0], "approximate", b"none") == b"none"
    return {"activation": kind} if exact_gelu or kind in ("Relu", "Sigmoid", "HardSwish") else {}


def fuse(graph: GraphIndex, layer: Layer, taken: set[int], with_norm: bool) -> None:
    def sole_reader(kind: str) -> NodeProto | None:
        readers = graph.private_readers(layer.output)
        if len(readers) != 1 or readers[0] in taken:
            return None
        return graph.nodes[readers[0]] if op_type(graph.nodes[readers[0]]) == kind else None

    if add := sole_reader("Add"):
        other = next(name for name in add.input if name != layer.output)
        if graph.channels(other) and graph.shapes[other] == graph.shapes.get(layer.output):
            layer.residual = other
            layer.absorb(graph, graph.readers[layer.output])

    norm = sole_reader("InstanceNormalization")
    if with_norm and norm and all(map(graph.is_finite_constant, norm.input[1:])):
        layer.norm = norm
        layer.absorb(graph, graph.readers[layer.output])

    readers = graph.private_readers(layer.output)
    activation = activation_of(graph, readers)
    if activation and (not layer.norm or activation["activation"] in ("Relu", "LeakyRelu")):
        layer.activation = activation
        layer.absorb(graph, readers)


def find_layers(graph: GraphIndex, without_norm: set[int]) -> list[Layer]:
    """In running order. Convolutions at the positions `without_norm` take no normalisation."""
    layers = []
    taken: set[int] = set()
    # Backwards, so that an Add of two convolutions goes to the later one.
    for position, node in reversed(list(enumerate(graph.nodes))):
        if is_supported(graph, node):
            layer = Layer(node, [position], node.output[0])
            if op_type(node) in CONVOLUTIONS:
                fuse(graph, layer, taken, with_norm=position not in without_norm)
            taken.update(layer.positions)
            layers.append(layer)
    return sorted(layers, key=lambda layer: max(layer.positions))
