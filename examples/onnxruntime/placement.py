"""Decides where tensors lie: which are blocked, and which are written straight into a Concat."""

from collections import defaultdict
from dataclasses import dataclass

from fusion import Layer
from graph_index import GraphIndex, attribute, op_type, values_read
from onnx import NodeProto

BLOCK = 16
# With fewer channels, a blocked tensor is mostly spare lanes.
FEWEST_BLOCKED_CHANNELS = 8
ELEMENTWISE = {
    *("Abs", "Clip", "Elu", "Erf", "Exp", "Gelu", "HardSigmoid", "HardSwish", "Identity"),
    *("LeakyRelu", "Mish", "Neg", "Relu", "Selu", "Sigmoid", "Softplus", "Sqrt", "Tanh"),
    *("Add", "Div", "Max", "Min", "Mul", "PRelu", "Sub", "Sum"),
}


@dataclass(frozen=True)
class Slice:
    """A value that is some channels of a Concat's output."""

    parent: str
    first_channel: int


def joins_whole_blocks(graph: GraphIndex, node: NodeProto) -> bool:
    return (
        op_type(node) == "Concat"
        and all(map(graph.channels, (*node.input, *node.output)))
        and attribute(node, "axis", 0) % graph.rank(node.output[0]) == 1
        and all(graph.channels(name) % BLOCK == 0 for name in node.input[:-1])
    )


def shared_layout(graph: GraphIndex, node: NodeProto) -> list[str]:
    """The tensors of a node that works as well when all of them are blocked; else none."""
    if joins_whole_blocks(graph, node):
        return [*node.input, *node.output]
    if op_type(node) not in ELEMENTWISE:
        return []
    # Broadcasting over the batch or space is the same in both layouts; over channels it is not.
    tensors = [name for name in (*node.input, *node.output) if name and not graph.is_scalar(name)]
    alike = len({(graph.rank(name), graph.channels(name)) for name in tensors}) == 1
    return tensors if alike else []


def blocked_values(graph: GraphIndex, layers: list[Layer]) -> set[str]:
    """A value is blocked unless it is tied to one that has to be channels first."""
    replaced = {position for layer in layers for position in layer.positions}
    ties = [[layer.output, layer.residual] for layer in layers if layer.residual]
    writable = {layer.output for layer in layers}
    plain = set(graph.outputs)
    for position, node in enumerate(graph.nodes):
        if position in replaced:
            continue
        if tensors := shared_layout(graph, node):
            ties.append(tensors)
            writable.update(node.output)
        else:
            plain.update(values_read(node))

    blocked = {name for name in writable - plain if graph.channels(name) >= FEWEST_BLOCKED_CHANNELS}
    neighbours: dict[str, set[str]] = defaultdict(set)
    for tensors in ties:
        for name in tensors:
            neighbours[name].update(tensors)
    spreading = list(neighbours.keys() - blocked)
    while spreading:
        reached = neighbours[spreading.pop()] & blocked
        blocked -= reached
        spreading += reached
    return blocked


def slices(graph: GraphIndex, layers: list[Layer]) -> dict[str, Slice]:
    """The parts of each Concat whose inputs are all written, and otherwise read, by layers."""
    writers = {layer.output: layer for layer in layers}

    def can_be_slice(name: str) -> bool:
        as_source = sum(layer.source == name for layer in layers)
        only_concat_left = len(graph.private_readers(name)) == as_source + 1
        # A residual has to be stored like the destination.
        return name in writers and not writers[name].residual and only_concat_left

    found = {}
    for node in graph.nodes:
        if joins_whole_blocks(graph, node) and all(map(can_be_slice, node.input)):
            first_channel = 0
            for name in node.input:
                found[name] = Slice(node.output[0], first_channel)
                first_channel += graph.channels(name)
    return found
