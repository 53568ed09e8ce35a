"""The convpool package. The front ends behind it have their own tests, in C."""

import unittest
from ctypes import byref, c_void_p

import convpool
import numpy as np
from numpy.testing import assert_array_equal


def iota(*shape, dtype="float32"):
    return np.arange(np.prod(shape), dtype=dtype).reshape(shape)


IMAGE = iota(1, 12, 15, 1)
FILTER = 6 - iota(2, 3, 1, 1)
VOLUME = iota(1, 3, 3, 3, 3)
WEIGHT = iota(4, 3, 2, 2, 2)


class Results(unittest.TestCase):
    def test_tf_conv2d(self):
        y = convpool.tf_conv2d(IMAGE, FILTER, [1, 2, 2, 1], "SAME")
        self.assertEqual((y.shape, y.dtype, y.sum()), ((1, 6, 8, 1), np.float32, 79728))
        assert_array_equal(convpool.tf_conv2d(IMAGE, FILTER, 2, "SAME", data_format=None), y)
        pairs = [[0, 0], [0, 0], [1, 1], [0, 0]]
        assert_array_equal(convpool.tf_conv2d(IMAGE, FILTER, 2, pairs), y)

    def test_ms_conv3d(self):
        y = convpool.ms_conv3d(VOLUME, WEIGHT, "pad", 1)
        self.assertEqual((y.shape, y.flat[0], y.flat[-1]), ((1, 4, 4, 4, 4), 1647, 13152))

    def test_ms_avg_pool3d_keeps_float16(self):
        y = convpool.ms_avg_pool3d(iota(1, 2, 2, 2, 3, dtype="float16"), 2)
        self.assertEqual((y.dtype, y.ravel().tolist()), (np.float16, [5, 6, 17, 18]))

    def test_integer_convolutions(self):
        x, w = np.uint8([[[10, 20, 250]]]), np.int8([[[1, -2]], [[127, 127]]])
        y = convpool.onnx_op("ConvInteger", x, w, np.uint8(10), np.int8([0, 1]), pads=[1, 0])
        self.assertEqual((y.dtype, y.tolist()), (np.int32, [[[0, -20, -470], [0, 1260, 31500]]]))
        scaled = (x, 0.5, 10, w, np.float32([1, 0.25]), 0, 2.0, np.int8(-3), np.int32([2, 0]))
        y = convpool.onnx_op("QLinearConv", *scaled)
        self.assertEqual((y.dtype, y.tolist()), (np.int8, [[[-7, -120], [76, 127]]]))
        for index, value, words in (
            (1, 0.0, "x_scale"),
            (2, 256, "x_zero_point"),
            (5, np.uint8(0), "w_zero_point"),
            (8, np.int64([1, 2]), "B is"),
        ):
            with self.assertRaisesRegex(ValueError, words):
                convpool.onnx_op("QLinearConv", *scaled[:index], value, *scaled[index + 1 :])

    def test_max_pool_keeps_bytes(self):
        y = convpool.onnx_op("MaxPool", np.int8([[[-5, -7, 3]]]), kernel_shape=[2], pads=[1, 0])
        self.assertEqual((y.dtype, y.tolist()), (np.int8, [[[-5, -5, 3]]]))

    def test_reduced_precision_is_a_permission(self):
        x, w = (
            np.random.default_rng(1).standard_normal(s, "float32")
            for s in ((1, 256, 40), (64, 256, 1))
        )
        full, reduced = (convpool.onnx_op("Conv", x, w, precision=p) for p in ("full", "reduced"))
        self.assertLess(np.linalg.norm(full - reduced), 3e-3 * np.linalg.norm(full))
        with self.assertRaisesRegex(ValueError, "precision"):
            convpool.onnx_op("Conv", x, w, precision="half")

    def test_onnx_op(self):
        x, w, b = iota(1, 1, 3), iota(1, 1, 2) + 1, np.float32([10])
        assert_array_equal(convpool.onnx_op("Conv", x, w, b, auto_pad=b"VALID"), [[[12, 15]]])
        assert_array_equal(convpool.onnx_op("Conv", x, w, None), [[[2, 5]]])
        assert_array_equal(convpool.onnx_op("MaxPool", x, kernel_shape=[2]), [[[1, 2]]])

    def test_memory_order_does_not_matter(self):
        expected = convpool.ms_conv3d(VOLUME, WEIGHT)
        unaligned = np.frombuffer(b"\0" + VOLUME.tobytes(), "float32", offset=1)
        for x in (
            np.asfortranarray(VOLUME),
            np.repeat(VOLUME, 2, axis=-1)[..., ::2],
            VOLUME.astype(">f4"),
            unaligned.reshape(VOLUME.shape),
        ):
            assert_array_equal(convpool.ms_conv3d(x, np.asfortranarray(WEIGHT)), expected)

    def test_empty_batch(self):
        self.assertEqual(convpool.ms_conv3d(VOLUME[:0], WEIGHT).shape, (0, 4, 2, 2, 2))

    def test_the_last_field_of_each_descriptor_reaches_the_library(self):
        def spoil_weight_type(problem):
            problem.desc.mixed_types, problem.desc.weight_type = True, 77
            return convpool.compute(problem)

        def spoil_dst_type(problem):
            problem.desc.mixed_types, problem.desc.dst_type = True, 77
            convpool.native.call("cvp_pool_create", byref(problem.desc), byref(c_void_p()))

        with self.assertRaisesRegex(ValueError, "weight_type is 77"):
            convpool.ms_conv3d(VOLUME, WEIGHT, run=spoil_weight_type)
        with self.assertRaisesRegex(ValueError, "dst_type is 77"):
            convpool.ms_avg_pool3d(VOLUME, run=spoil_dst_type)


class Errors(unittest.TestCase):
    def expect(self, kind, words, function, *arguments, **keywords):
        with self.assertRaisesRegex(ValueError, words) as caught:
            function(*arguments, **keywords)
        self.assertIs(type(caught.exception), kind)

    def test_invalid_options(self):
        for words, keywords in (
            ("stride is 0; must be at least 1", {"stride": 0}),
            ("stride has length 20", {"stride": [1] * 20}),
            ("stride holds 1.5", {"stride": 1.5}),
            ("group holds 18446744073709551617", {"group": 2**64 + 1}),
            ("pad_mode is None", {"pad_mode": None}),
            ("pad_mode is 'same", {"pad_mode": "same\0"}),
        ):
            self.expect(ValueError, words, convpool.ms_conv3d, VOLUME, WEIGHT, **keywords)
        self.expect(ValueError, "padding is", convpool.tf_conv2d, IMAGE, FILTER, 1, [1, 1])
        self.expect(ValueError, "attribute stride", convpool.onnx_op, "MaxPool", IMAGE, stride=2)

    def test_invalid_tensors(self):
        half = WEIGHT.astype("float16")
        self.expect(ValueError, "weight is float16", convpool.ms_conv3d, VOLUME, half)
        self.expect(ValueError, "weight has rank 4", convpool.ms_conv3d, VOLUME, WEIGHT[0])
        self.expect(ValueError, "inputs of Conv", convpool.onnx_op, "Conv", VOLUME)
        scalar = np.float32(1)
        self.expect(ValueError, "B has rank 0", convpool.onnx_op, "Conv", VOLUME, WEIGHT, scalar)

    def test_unsupported(self):
        unsupported, op = convpool.UnsupportedError, convpool.onnx_op
        self.expect(unsupported, "X is uint8", op, "GlobalMaxPool", IMAGE.astype("uint8"))
        self.expect(unsupported, "Indices", op, "MaxPool", IMAGE, kernel_shape=[1, 1], indices=True)
        self.expect(unsupported, "op_type is 'LpPool'", op, "LpPool", IMAGE)


if __name__ == "__main__":
    unittest.main()
