"""Rewrites an ONNX model so that convpool computes its convolutions and pooling."""

import tempfile
from pathlib import Path

import onnx
import onnxruntime
from fusion import Layer, find_layers
from graph_index import GraphIndex, attribute, values_read
from onnx import NodeProto, helper
from placement import Slice, blocked_values, slices

DOMAIN = "ai.convpool"


def simplified(model: onnx.ModelProto) -> onnx.ModelProto:
    """After the runtime's portable passes, which fold constants and BatchNormalization."""
    with tempfile.TemporaryDirectory() as folder:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(Path(folder, "model.onnx"))
        options.intra_op_num_threads = 1
        onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
        return onnx.load(options.optimized_model_filepath)


def layers_and_layouts(graph: GraphIndex) -> tuple[list[Layer], set[str]]:
    """Only a blocked result can be normalised, and each one that is not may unblock others."""
    without_norm: set[int] = set()
    while True:
        layers = find_layers(graph, without_norm)
        blocked = blocked_values(graph, layers)
        misfits = [layer for layer in layers if layer.norm and layer.output not in blocked]
        if not misfits:
            return layers, blocked
        without_norm.update(layer.positions[0] for layer in misfits)


def custom_nodes(
    graph: GraphIndex, layers: list[Layer], blocked: set[str], parts: dict[str, Slice]
) -> list[NodeProto]:
    """One for each layer. The writers of a Concat hand the whole tensor on, one to the next."""
    last_part = {parts[x.output].parent: x.output for x in layers if x.output in parts}
    renamed = {part: parent for parent, part in last_part.items()}
    written_so_far: dict[str, str] = {}

    def storage(name: str) -> list[int]:
        part = parts.get(name)
        place = [graph.channels(part.parent), part.first_channel] if part else [0, 0]
        return [int(name in blocked), *place]

    nodes = []
    for layer in layers:
        output = renamed.get(layer.output, layer.output)
        weights, bias = [*layer.node.input[1:], "", ""][:2]
        inputs = [renamed.get(layer.source, layer.source), "", weights, bias, layer.residual]
        attributes = {"src": storage(layer.source), "dst": storage(layer.output)}
        extras = dict(layer.activation)
        if layer.source in blocked or layer.source in parts:
            extras["channels"] = graph.channels(layer.source)
        if layer.norm:
            inputs += layer.norm.input[1:]
            extras["epsilon"] = attribute(layer.norm, "epsilon", 1e-5)
        if part := parts.get(layer.output):
            inputs[1] = written_so_far.get(part.parent, "")
            written_so_far[part.parent] = output
            # Keeps the runtime from merging equal nodes that write to different tensors.
            extras["concat"] = part.parent
        node = helper.make_node("Layer", inputs, [output], layer.node.name, domain=DOMAIN)
        for name, value in {"op_type": layer.node.op_type, **attributes, **extras}.items():
            node.attribute.append(helper.make_attribute(name, value))
        node.attribute.extend(layer.node.attribute)
        nodes.append(node)
    return nodes


def rewrite(original: onnx.ModelProto) -> onnx.ModelProto:
    """A model with the same inputs and outputs, to run with libconvpool_onnxruntime.so."""
    model = simplified(original)
    graph = GraphIndex(model)
    layers, blocked = layers_and_layouts(graph)
    parts = slices(graph, layers)

    parents = {part.parent for part in parts.values()}
    nodes = {i: node for i, node in enumerate(graph.nodes) if parents.isdisjoint(node.output)}
    for layer, node in zip(layers, custom_nodes(graph, layers, blocked, parts), strict=True):
        for position in layer.positions:
            del nodes[position]
        nodes[max(layer.positions)] = node
    del model.graph.node[:]
    model.graph.node.extend(nodes[position] for position in sorted(nodes))

    needed = {name for node in nodes.values() for name in values_read(node)} | graph.outputs
    needed.update(value.name for value in model.graph.input)
    for tensor in [tensor for tensor in model.graph.initializer if tensor.name not in needed]:
        model.graph.initializer.remove(tensor)

    # The runtime cannot infer shapes through our nodes, so tell it those that still hold.
    kept = {name for node in nodes.values() for name in node.output} - blocked - parts.keys()
    del model.graph.value_info[:]
    model.graph.value_info.extend(value for value in graph.value_info if value.name in kept)
    model.opset_import.append(helper.make_opsetid(DOMAIN, 1))
    return model
