"""Builds small ONNX models, and compares them with and without convpool."""

import unittest

import convpool.onnxruntime
import numpy as np
import onnx
import onnxruntime
from compare_models import logged_choices
from feeds import difference, make_feeds
from onnx import helper, numpy_helper


class Builder:
    """Its first input is "x"."""

    def __init__(self, *shape, dtype=np.float32, opset=21, seed=1, prefix=""):
        self.rank, self.dtype, self.opset, self.prefix = len(shape) - 2, dtype, opset, prefix
        self.inputs, self.nodes, self.constants = [], [], []
        self.random = np.random.default_rng(seed)
        self.input("x", shape)

    def input(self, name, shape, dtype=None):
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype or self.dtype))
        self.inputs.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def constant(self, values, dtype=None):
        name = f"{self.prefix}constant{len(self.constants)}"
        array = np.asarray(values).astype(dtype or self.dtype)
        self.constants.append(numpy_helper.from_array(array, name))
        return name

    def ints(self, *values):
        return self.constant(values, np.int64)

    def normal(self, *shape):
        return self.constant(self.random.normal(size=shape) / np.sqrt(np.prod(shape[1:])))

    def op(self, kind, *inputs, outputs=1, **attributes):
        names = [f"{self.prefix}value{len(self.nodes)}_{i}" for i in range(outputs)]
        self.nodes.append(helper.make_node(kind, inputs, names, **attributes))
        return names if outputs > 1 else names[0]

    def conv(self, x, channels_in, channels_out, kernel=3, **attributes):
        weights = self.normal(channels_out, channels_in, *[kernel] * self.rank)
        if "auto_pad" not in attributes:
            attributes.setdefault("pads", [kernel // 2] * 2 * self.rank)
        return self.op("Conv", x, weights, self.normal(channels_out), **attributes)

    def norm(self, x, channels):
        return self.op("InstanceNormalization", x, self.normal(channels), self.normal(channels))

    def graph(self, *outputs):
        declared = [helper.make_empty_tensor_value_info(name) for name in outputs]
        return helper.make_graph(self.nodes, "test", self.inputs, declared, self.constants)

    def model(self, *outputs):
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(self.graph(*outputs), ir_version=10, opset_imports=opsets)
        return onnx.shape_inference.infer_shapes(model).SerializeToString()


def unet(*shape, **options):
    b = Builder(*shape, **options)
    twos = [2] * b.rank
    skip = b.op("LeakyRelu", b.norm(b.conv("x", 4, 24), 24), alpha=0.1)
    low = b.op("Relu", b.conv(b.op("MaxPool", skip, kernel_shape=twos, strides=twos), 24, 48))
    low = b.op("Relu", b.op("Add", low, b.conv(low, 48, 48)))
    up = b.op("ConvTranspose", low, b.normal(48, 16, *twos), strides=twos)
    return b.model(b.conv(b.op("Concat", up, skip, axis=1), 40, 3, kernel=1))


def settings(log=4):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = log
    options.intra_op_num_threads = 2
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # Its blocked pooling divides by zero on an empty result; its quick 8-bit kernels saturate.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.add_session_config_entry("session.x64quantprecision", "1")
    return options


def sessions(model, log=4):
    ours = convpool.onnxruntime.session(model, options=settings(log))
    return ours, onnxruntime.InferenceSession(model, settings())


def choices_for(model):
    return logged_choices(lambda: sessions(model, log=1))


class ProviderTest(unittest.TestCase):
    def assert_same(self, actual, expected, tolerance=2e-5):
        self.assertLessEqual(difference(actual, expected, 1), tolerance)

    def check(self, model, left=(), shapes=({},), given=None, tolerance=2e-5):
        """Compares at each set of shapes, and expects the operators `left`, unless that is None."""
        if left is not None:
            choices = choices_for(model)
            self.assertTrue(choices)
            self.assertEqual(sorted(op for op, reason in choices if reason), sorted(left), choices)
        ours, stock = sessions(model)
        for shape in shapes:
            feeds = make_feeds(
                stock, given or {}, shape if isinstance(shape, dict) else {"": shape}
            )
            self.assert_same(ours.run(None, feeds), stock.run(None, feeds), tolerance)
