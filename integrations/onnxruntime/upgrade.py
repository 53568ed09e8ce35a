"""Turns a model that convpool 0.1 rewrote, with ai.convpool nodes, into a plain ONNX model.

An ai.convpool.Layer has the inputs X, parent, W, B, residual, and an instance normalisation's scale
and bias. Its attributes are its operator's own and those in OURS. Its tensors may be blocked, and
its result a slice of a concatenation, which passes from part to part as `parent`.
"""

import argparse
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import NodeProto, helper, numpy_helper

DOMAIN = "ai.convpool"
OURS = {
    *("op_type", "src", "dst", "channels", "concat"),
    *("activation", "alpha", "min", "max", "epsilon"),
}


class Upgrade:
    def __init__(self, model: onnx.ModelProto) -> None:
        self.graph = model.graph
        self.opset = max(o.version for o in model.opset_import if o.domain in ("", "ai.onnx"))
        self.nodes: list[NodeProto] = []
        self.names = {name for node in self.graph.node for name in (*node.input, *node.output)}
        # The parts of each concatenation, by their first channel; and each by its stored name.
        self.parts: dict[bytes, dict[int, str]] = defaultdict(dict)
        self.part_behind: dict[str, str] = {}

    def fresh(self, stem: str) -> str:
        while stem in self.names:
            stem += "_"
        self.names.add(stem)
        return stem

    def add(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        output = self.fresh(f"{op_type}_{len(self.nodes)}")
        self.nodes.append(helper.make_node(op_type, inputs, [output], **attributes))
        return output

    def constant(self, value: float) -> str:
        name = self.fresh(f"bound_{len(self.graph.initializer)}")
        self.graph.initializer.append(numpy_helper.from_array(np.array(value, np.float32), name))
        return name

    def activate(self, x: str, ours: dict[str, Any]) -> str:
        kind = ours["activation"].decode()
        if kind == "Clip" and self.opset >= 11:
            return self.add(kind, x, self.constant(ours["min"]), self.constant(ours["max"]))
        if kind == "Swish":
            return self.add("Mul", x, self.add("Sigmoid", x))
        if kind == "HardSwish":
            return self.add("Mul", x, self.add("HardSigmoid", x, alpha=1 / 6))
        return self.add(kind, x, **{k: ours[k] for k in ("alpha", "min", "max") if k in ours})

    def add_layer(self, layer: NodeProto) -> None:
        ours = {a.name: helper.get_attribute_value(a) for a in layer.attribute if a.name in OURS}
        x, _, weights, bias, residual, scale, shift = [*layer.input, *[""] * 7][:7]
        source = self.part_behind[x] if ours["src"][1] else x
        y = self.add(ours["op_type"].decode(), *filter(None, (source, weights, bias)))
        self.nodes[-1].name = layer.name
        self.nodes[-1].attribute.extend(a for a in layer.attribute if a.name not in OURS)
        if residual:
            y = self.add("Add", y, residual)
        if scale:
            y = self.add("InstanceNormalization", y, scale, shift, epsilon=ours["epsilon"])
        if "activation" in ours:
            y = self.activate(y, ours)
        (output,) = layer.output
        if "concat" in ours:
            parts = self.parts[ours["concat"]]
            parts[ours["dst"][2]] = self.part_behind[output] = y
            if output != ours["concat"].decode():
                return
            self.add("Concat", *(parts[first] for first in sorted(parts)), axis=1)
        self.nodes[-1].output[0] = output


def upgrade(model: onnx.ModelProto) -> None:
    """In place. Other nodes stay: what they did to blocked tensors, they do to plain ones."""
    opsets = [opset for opset in model.opset_import if opset.domain == DOMAIN]
    if not opsets:
        raise ValueError(f"it has no {DOMAIN} nodes, and needs no upgrade")
    # Beside ours, a file may have the version that the runtime gave the domain.
    if all(opset.version != 1 for opset in opsets):
        raise ValueError(f"its {DOMAIN} nodes have version {opsets[0].version}; only 1 is known")
    state = Upgrade(model)
    for node in model.graph.node:
        if node.domain == DOMAIN:
            state.add_layer(node)
        else:
            state.nodes.append(node)
    del model.graph.node[:]
    model.graph.node.extend(state.nodes)
    for opset in opsets:
        model.opset_import.remove(opset)


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/onnxruntime")
    parser.add_argument("--upgrade", type=Path, required=True, metavar="OLD")
    parser.add_argument("--output", type=Path, required=True, metavar="NEW")
    options = parser.parse_args()
    try:
        model = onnx.load(options.upgrade)
        upgrade(model)
        onnx.save(model, options.output)
    except Exception as error:
        sys.exit(f"{options.upgrade}: {error}")
    print(f"wrote {options.output}")


if __name__ == "__main__":
    main()
