"""Rewritten models against stock ONNX Runtime. Run with scripts/onnxruntime --test."""

import unittest
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
from graph_index import attribute
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument
from rewrite import DOMAIN, rewrite
from speed_up import difference, random_feeds, session


class Builder:
    """Builds a model whose input is "x"."""

    def __init__(self, *shape):
        self.rank = len(shape) - 2
        self.inputs = [helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)]
        self.nodes, self.constants = [], []
        self.random = np.random.default_rng(1)

    def constant(self, values, dtype=np.float32):
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def normal(self, *shape):
        return self.constant(self.random.normal(size=shape) / np.sqrt(np.prod(shape[1:])))

    def op(self, kind, *inputs, **attributes):
        name = f"value{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [name], **attributes))
        return name

    def conv(self, x, channels_in, channels_out, kernel=3, **attributes):
        weights = self.normal(channels_out, channels_in, *[kernel] * self.rank)
        pads = [kernel // 2] * 2 * self.rank
        return self.op("Conv", x, weights, self.normal(channels_out), pads=pads, **attributes)

    def norm(self, x, channels):
        return self.op("InstanceNormalization", x, self.normal(channels), self.normal(channels))

    def model(self, *outputs):
        declared = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph(self.nodes, "test", self.inputs, declared, self.constants)
        model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)])
        return onnx.shape_inference.infer_shapes(model)


def unet(*shape):
    b = Builder(*shape)
    twos = [2] * b.rank
    skip = b.op("LeakyRelu", b.norm(b.conv("x", 4, 24), 24), alpha=0.1)
    low = b.op("Relu", b.conv(b.op("MaxPool", skip, kernel_shape=twos, strides=twos), 24, 48))
    low = b.op("Relu", b.op("Add", low, b.conv(low, 48, 48)))
    up = b.op("ConvTranspose", low, b.normal(48, 16, *twos), strides=twos)
    return b.model(b.conv(b.op("Concat", up, skip, axis=1), 40, 3, kernel=1))


def others(model):
    return sorted(node.op_type for node in model.graph.node if node.domain != DOMAIN)


def blocked_outputs(model):
    return [attribute(node, "dst", None)[0] for node in model.graph.node if node.domain == DOMAIN]


class RewriteTest(unittest.TestCase):
    def assert_same(self, actual, expected):
        self.assertLess(max(map(difference, actual, expected)), 2e-5)

    def check(self, model, left, shapes=((),)):
        """Rewrites, compares at each input shape, and expects the standard nodes `left`."""
        rewritten = rewrite(model)
        self.assertEqual(others(rewritten), sorted(left))
        stock, ours = session(model, 1), session(rewritten, 2)
        for shape in shapes:
            feeds = random_feeds(model, {"": shape})
            self.assert_same(ours.run(None, feeds), stock.run(None, feeds))
        return rewritten

    def test_a_unet_is_fused_and_blocked_throughout(self):
        for size in ((32,), (12, 10), (6, 8, 10)):
            with self.subTest(size):
                rewritten = self.check(unet(2, 4, *size), left=[])
                self.assertEqual(blocked_outputs(rewritten), [1, 1, 1, 1, 1, 0])

    def test_sizes_change_between_calls(self):
        # More sizes than a node keeps plans for, then far larger, then the first again.
        shapes = [(1 + n % 3, 4, 2 * n, 6) for n in (*range(1, 20), 400, 1)]
        self.check(unet("n", 4, "h", "w"), left=[], shapes=shapes)

    def test_many_threads_share_a_session(self):
        model = unet("n", 4, "h", "w")
        stock, ours = session(model, 1), session(rewrite(model), 2)
        feeds = [random_feeds(model, {"": (1, 4, 2 + 2 * (n % 20), 16)}) for n in range(200)]
        with ThreadPoolExecutor(8) as pool:
            results = list(pool.map(lambda feed: ours.run(None, feed), feeds))
        for feed, result in zip(feeds, results, strict=True):
            self.assert_same(result, stock.run(None, feed))

    def test_activations_are_fused(self):
        activations = {
            "relu": lambda b, y: b.op("Relu", y),
            "relu6": lambda b, y: b.op("Clip", y, b.constant(0), b.constant(6)),
            "upper bound": lambda b, y: b.op("Clip", y, "", b.constant(0.5)),
            "leaky": lambda b, y: b.op("LeakyRelu", y),
            "sigmoid": lambda b, y: b.op("Sigmoid", y),
            "silu": lambda b, y: b.op("Mul", b.op("Sigmoid", y), y),
            "hard-swish": lambda b, y: b.op("HardSwish", y),
            "gelu": lambda b, y: b.op("Gelu", y),
        }
        for name, activation in activations.items():
            with self.subTest(name):
                b = Builder(1, 5, 9, 9)
                self.check(b.model(activation(b, b.conv("x", 5, 20))), left=[])

    def test_batch_normalization_is_folded(self):
        b = Builder(1, 5, 9, 9)
        statistics = [b.normal(20), b.normal(20), b.normal(20), b.constant(np.arange(1, 21))]
        self.check(b.model(b.op("BatchNormalization", b.conv("x", 5, 20), *statistics)), left=[])

    def test_a_value_that_others_need_is_not_fused_away(self):
        b = Builder(1, 5, 9, 9)
        y = b.conv("x", 5, 20)
        self.check(b.model(y, b.op("Relu", y)), left=["Relu"])

    def test_tensors_stay_blocked_through_elementwise_nodes(self):
        b = Builder(2, 5, 9, 9)
        y = b.op("Tanh", b.conv("x", 5, 20))
        gate = b.conv(b.op("GlobalAveragePool", y), 20, 20, kernel=1)
        y = b.op("Mul", b.op("Add", y, gate), b.constant(3))
        rewritten = self.check(b.model(b.conv(y, 20, 20)), left=["Add", "Mul", "Tanh"])
        self.assertEqual(blocked_outputs(rewritten), [1, 1, 1, 0])

    def test_broadcasting_over_channels_stays_plain(self):
        b = Builder(1, 5, 9, 16)
        y = b.op("Mul", b.conv("x", 5, 16), b.conv("x", 5, 1))
        rewritten = self.check(b.model(b.conv(y, 16, 16)), left=["Mul"])
        self.assertEqual(blocked_outputs(rewritten), [0, 0, 0])

    def test_a_normalisation_before_a_foreign_node_is_left_alone(self):
        b = Builder(1, 5, 9, 9)
        y = b.op("Softmax", b.norm(b.conv("x", 5, 20), 20), axis=1)
        self.check(b.model(y), left=["InstanceNormalization", "Softmax"])

    def check_normalisation(self, x):
        b = Builder(*x.shape)
        y = b.op("Conv", "x", b.constant(np.eye(16).reshape(16, 16, 1, 1)))
        model = b.model(b.op("MaxPool", b.norm(y, 16), kernel_shape=[1, 1]))
        x = x.astype(np.float32)
        scale, bias = (numpy_helper.to_array(c).reshape(16, 1, 1) for c in b.constants[1:])
        centred = x - x.mean((2, 3), np.float64, keepdims=True)
        expected = centred / np.sqrt(centred.var((2, 3), keepdims=True) + 1e-5) * scale + bias
        rewritten = rewrite(model)
        self.assertEqual(others(rewritten), [])
        self.assertLess(difference(session(rewritten, 1).run(None, {"x": x})[0], expected), 1e-5)

    def test_normalisation_survives_a_large_mean(self):
        self.check_normalisation(np.random.default_rng(2).normal(size=(1, 16, 40, 40)) + 10000)

    def test_normalisation_survives_an_outlier_in_a_flat_field(self):
        x = np.full((1, 16, 40, 40), 0.7)
        x[0, :, 0, 0] = np.linspace(1000.3, 9999.7, 16)
        self.check_normalisation(x)

    def test_normalisation_survives_a_long_sum_of_equal_terms(self):
        self.check_normalisation(np.resize([0.7, 0.1], (1, 16, 1024, 1024)))

    def test_concatenations(self):
        for channels, leaves_graph, left in (
            (16, False, []),
            (16, True, []),
            (20, False, ["Concat"]),
        ):
            with self.subTest(channels=channels, leaves_graph=leaves_graph):
                b = Builder(2, 5, 7, 7)
                first = b.conv("x", 5, channels)
                pooled = b.op("AveragePool", first, kernel_shape=[3, 3], pads=[1] * 4)
                y = b.op("Concat", first, pooled, b.conv(first, channels, 9), axis=-3)
                self.check(b.model(y if leaves_graph else b.conv(y, 2 * channels + 9, 4)), left)

    def test_a_value_in_two_concatenations_is_copied(self):
        b = Builder(1, 5, 7, 7)
        shared = b.conv("x", 5, 16)
        joined = [b.op("Concat", shared, b.conv("x", 5, 16), axis=1) for _ in range(2)]
        self.check(b.model(*(b.conv(y, 32, 4) for y in joined)), left=["Concat", "Concat"])

    def test_transposed_pads_that_follow_from_the_size(self):
        b = Builder(1, 8, "w")
        y = b.op("ConvTranspose", "x", b.normal(8, 8, 5), strides=[2], output_shape=[20])
        self.check(b.model(y), left=[], shapes=[(1, 8, 10), (1, 8, 9), (1, 8, 10)])

    def test_unsupported_nodes_are_left_alone(self):
        b = Builder(1, 4, 8, 8)
        variable_weights = b.op("Conv", "x", b.op("Neg", "x"))
        infinite_weights = b.op("Conv", "x", b.constant(np.full((2, 4, 1, 1), np.inf)))
        b.nodes.append(helper.make_node("MaxPool", ["x"], ["top", "where"], kernel_shape=[2, 2]))
        integers = b.op("MaxPool", b.op("Cast", "x", to=TensorProto.INT8), kernel_shape=[2, 2])
        four_axes = b.op("Unsqueeze", "x", b.constant([2, 3], np.int64))
        four_axes = b.op("Conv", four_axes, b.normal(2, 4, 1, 1, 3, 3))
        outputs = (variable_weights, infinite_weights, "top", "where", integers, four_axes)
        model = b.model(*outputs, b.conv("x", 4, 4))
        left = ["Cast", "Conv", "Conv", "Conv", "MaxPool", "MaxPool", "Neg", "Unsqueeze"]
        self.check(model, left)

    def test_a_value_that_a_subgraph_reads_stays_plain(self):
        b = Builder(1, 5, 7, 7)
        b.inputs.append(helper.make_tensor_value_info("flag", TensorProto.BOOL, [1]))
        y = b.conv("x", 5, 16)
        branches = {
            name: helper.make_graph(
                [helper.make_node("Softmax", [y], [name], axis=1)],
                name,
                [],
                [helper.make_tensor_value_info(name, TensorProto.FLOAT, None)],
            )
            for name in ("then_branch", "else_branch")
        }
        self.check(b.model(b.op("If", "flag", **branches), b.conv(y, 16, 4)), left=["If"])

    def test_a_size_that_does_not_fit_is_an_error(self):
        ours = session(rewrite(unet(1, 4, "h", "w")), 1)
        with self.assertRaisesRegex(InvalidArgument, "parts of a Concat differ in size"):
            ours.run(None, {"x": np.zeros((1, 4, 7, 8), np.float32)})
