"""ONNX's own backend tests, from Debian's libonnx-testdata and from the onnx package."""

from __future__ import annotations

from pathlib import Path

import convpool
import onnx
from case import Case
from draw import Draw
from onnx import helper, numpy_helper

DEBIAN = Path("/usr/share/libonnx-testdata/data")
PACKAGE = Path(onnx.__file__).parent / "backend/test/data"
OPERATORS = {
    "Conv",
    "ConvTranspose",
    "QLinearConv",
    "ConvInteger",
    "AveragePool",
    "MaxPool",
    "GlobalAveragePool",
    "GlobalMaxPool",
}
# PyTorch's exporter once wrote 1D pooling as 2D pooling between these.
RESHAPES = {"Unsqueeze", "Squeeze"}
# This test's input and output were both rounded before they were stored.
FOUR_DECIMALS = "test_averagepool_2d_ceil_last_window_starts_on_pad"


def computing_nodes(model: onnx.ModelProto) -> list[onnx.NodeProto]:
    return [node for node in model.graph.node if node.op_type not in RESHAPES]


def find_tests(folder: Path) -> list[Path]:
    tests = []
    for path in sorted(folder.glob("*/*/model.onnx")):
        nodes = computing_nodes(onnx.load(path))
        if len(nodes) == 1 and nodes[0].op_type in OPERATORS:
            tests.append(path.parent)
    if not tests:
        raise FileNotFoundError(f"no backend tests in {folder}")
    return tests


TESTS = find_tests(DEBIAN) + find_tests(PACKAGE)
COUNT = len(TESTS)
AGAINST = f"the backend tests of libonnx-testdata and ONNX {onnx.__version__}"


def make(_draw: Draw, index: int) -> Case:
    test = TESTS[index]

    def load(name: str) -> convpool.Array:
        return numpy_helper.to_array(onnx.load_tensor(test / "test_data_set_0" / name))

    model = onnx.load(test / "model.onnx")
    tensors = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    fed = [value.name for value in model.graph.input if value.name not in tensors]
    tensors |= {name: load(f"input_{i}.pb") for i, name in enumerate(fed)}
    expected = load("output_0.pb")
    for reshape in model.graph.node:
        if reshape.op_type == "Unsqueeze":
            tensors[reshape.output[0]] = tensors[reshape.input[0]][..., None]
            expected = expected[..., None]

    (node,) = computing_nodes(model)
    inputs = [tensors[name] for name in node.input]
    attributes = {a.name: helper.get_attribute_value(a) for a in node.attribute}
    if len(node.output) > 1:
        attributes["indices"] = True
    computed = len(node.output) == 1
    return Case(
        convpool.onnx_op,
        (node.op_type, *inputs),
        attributes,
        expected if computed else None,
        exact="Max" in node.op_type or expected.dtype.kind != "f",
        remark=test.name,
        slack=1e-4 if test.name == FOUR_DECIMALS else 0,
    )
