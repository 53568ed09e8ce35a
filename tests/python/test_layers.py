"""The layers, and the structs that the package mirrors."""

import ctypes
import gc
import subprocess
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import convpool
import numpy as np
from convpool import native

RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.normal(size=shape).astype(np.float32)


class Structs(unittest.TestCase):
    def test_each_has_the_layout_of_its_header(self):
        names = {
            native.Ints: "cvp_ints",
            native.Shape: "cvp_shape",
            native.Storage: "cvp_storage",
            native.Window: "cvp_window",
            native.Activation: "cvp_activation",
            native.ConvDesc: "cvp_conv_desc",
            native.PoolDesc: "cvp_pool_desc",
            native.TfConv2d: "cvp_tf_conv2d",
            native.MsConv3d: "cvp_ms_conv3d",
            native.MsAvgPool3d: "cvp_ms_avg_pool3d",
            native.OnnxNode: "cvp_onnx_node",
        }
        ours = [s for s in ctypes.Structure.__subclasses__() if s.__module__.startswith("convpool")]
        claims = ["sizeof(cvp_error) == 256"]
        for struct in ours:
            claims.append(f"sizeof({names[struct]}) == {ctypes.sizeof(struct)}")
            for name, _ in struct._fields_:
                field = getattr(struct, name)
                claims.append(f"offsetof({names[struct]}, {name}) == {field.offset}")
                claims.append(f"sizeof((({names[struct]} *)0)->{name}) == {field.size}")
        lines = [f'_Static_assert({claim}, "{claim}");' for claim in claims]
        include = Path(__file__).resolve().parents[2] / "include"
        with tempfile.NamedTemporaryFile("w", suffix=".c") as source:
            print("#include <convpool/convpool.h>", *lines, sep="\n", file=source, flush=True)
            subprocess.run(["cc", "-fsyntax-only", f"-I{include}", source.name], check=True)


class Layers(unittest.TestCase):
    def assert_close(self, actual, expected):
        np.testing.assert_allclose(actual, expected, atol=2e-5 * np.abs(expected).max())

    def test_a_convolution_takes_any_size_and_keeps_the_layout(self):
        weight, bias = normal(24, 8, 3, 3), normal(24)
        layer = convpool.Conv(weight, bias, stride=(1, 2), padding=1, groups=2, threads=2)
        for size in (*range(3, 24), 3):
            x = normal(2, size, 40, 16).transpose(0, 3, 1, 2)
            expected = convpool.onnx_op(
                "Conv", x, weight, bias, strides=[1, 2], pads=[1] * 4, group=2
            )
            self.assert_close(layer(x), expected)
            self.assert_close(layer(x.copy()), expected)
            self.assertTrue(layer(x).transpose(0, 2, 3, 1).flags.c_contiguous)
        self.assertEqual(layer(x.astype(np.float16)).dtype, np.float16)

    def test_transposed_and_reflected(self):
        x, weight = normal(1, 4, 9), normal(4, 4, 3)
        layer = convpool.Conv(weight, stride=2, transposed=True, output_padding=1)
        self.assert_close(
            layer(x), convpool.onnx_op("ConvTranspose", x, weight, strides=[2], output_padding=[1])
        )
        padded = np.pad(x, ((0, 0), (0, 0), (2, 2)), "reflect")
        layer = convpool.Conv(weight, padding=2, padding_mode="reflect")
        self.assert_close(layer(x), convpool.onnx_op("Conv", padded, weight))

    def test_pooling(self):
        x = normal(2, 5, 4, 6)
        self.assert_close(convpool.Pool("max", 2)(x), x.reshape(2, 5, 2, 2, 3, 2).max((3, 5)))
        self.assert_close(convpool.Pool("average", output_size=1)(x), x.mean((2, 3), keepdims=True))

    def test_threads_share_a_layer_which_outlives_its_arguments(self):
        weight = normal(16, 16, 3)
        layer = convpool.Conv(weight, threads=2)
        inputs = [normal(1, 16, 3 + n % 40) for n in range(200)]
        expected = [convpool.onnx_op("Conv", x, weight) for x in inputs]
        weight[:] = np.nan
        gc.collect()
        with ThreadPoolExecutor(4) as pool:
            for actual, wanted in zip(pool.map(layer, inputs), expected, strict=True):
                self.assert_close(actual, wanted)

    def test_errors_name_the_argument(self):
        weight, x = normal(4, 3, 3), normal(1, 3, 9)
        for word, attempt in (
            ("bias", lambda: convpool.Conv(weight, normal(3))),
            ("stride", lambda: convpool.Conv(weight, stride=(1, 1))),
            ("stride", lambda: convpool.Conv(weight, stride=0)(x)),
            ("padding_mode", lambda: convpool.Conv(weight, padding_mode="mirror")),
            ("threads", lambda: convpool.Conv(weight, threads=-1)),
            ("channels", lambda: convpool.Conv(weight)(x[:, :2])),
            ("axes", lambda: convpool.Conv(weight)(x[..., None])),
            ("float64", lambda: convpool.Conv(weight)(x.astype(float))),
            ("finite", lambda: convpool.Conv(weight * np.inf)(x)),
            ("kernel", lambda: convpool.Pool("max", 10)(x)),
        ):
            with self.assertRaisesRegex(ValueError, word):
                attempt()
