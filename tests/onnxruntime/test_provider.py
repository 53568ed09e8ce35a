"""The provider against stock ONNX Runtime. Run with scripts/onnxruntime --test."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import convpool.onnxruntime
import ml_dtypes
import numpy as np
import onnxruntime
from builder import Builder, ProviderTest, choices_for, sessions, unet
from feeds import make_feeds
from onnx import TensorProto, helper
from onnxruntime import quantization


class Sessions(ProviderTest):
    def test_a_unet_is_taken_whole(self):
        for size in ((32,), (12, 10), (6, 8, 10)):
            self.check(unet(2, 4, *size))
        self.check(unet(1, 4, 8, 8, dtype=np.float16), tolerance=5e-3)

    def test_bfloat16_which_stock_cannot_run(self):
        def model(dtype):
            b = Builder(1, 4, 9, 9, opset=22)
            kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
            b.dtype = dtype
            y = b.op("Relu", b.conv(b.op("Cast", "x", to=kind), 4, 16))
            return b.model(b.op("Cast", b.conv(y, 16, 4), to=TensorProto.FLOAT))

        _, stock = sessions(model(np.float32))
        feeds = make_feeds(stock, {}, {})
        ours = convpool.onnxruntime.session(model(ml_dtypes.bfloat16))
        self.assert_same(ours.run(None, feeds), stock.run(None, feeds), 1e-2)

    def test_sizes_change_between_calls(self):
        # More sizes than a kernel keeps plans for, then far larger, then the first again.
        shapes = [(n % 3 + 1, 4, 2 * n, 6) for n in (*range(1, 20), 400, 1)]
        self.check(unet("n", 4, "h", "w"), shapes=shapes)

    def test_many_threads_share_a_session(self):
        ours, stock = sessions(unet("n", 4, "h", "w"))
        feeds = [make_feeds(stock, {}, {"": (1, 4, 2 + 2 * (n % 20), 16)}) for n in range(200)]
        with ThreadPoolExecutor(8) as pool:
            results = list(pool.map(lambda feed: ours.run(None, feed), feeds))
        for feed, result in zip(feeds, results, strict=True):
            self.assert_same(result, stock.run(None, feed))

    def test_parallel_execution_mode(self):
        b = Builder(1, 8, 20, 20)
        branches = [b.conv(b.op("Softmax", b.conv("x", 8, 16), axis=1), 16, 16) for _ in range(4)]
        model = b.model(b.op("Concat", *branches, axis=1))
        options = onnxruntime.SessionOptions()
        options.execution_mode = onnxruntime.ExecutionMode.ORT_PARALLEL
        options.inter_op_num_threads = 4
        ours, stock = convpool.onnxruntime.session(model, 2, options=options), sessions(model)[1]
        feeds = make_feeds(stock, {}, {})
        for _ in range(20):
            self.assert_same(ours.run(None, feeds), stock.run(None, feeds))

    def test_options(self):
        b = Builder(1, 64, 24, 24)
        model = b.model(b.conv("x", 64, 64))
        full, stock = sessions(model)
        feeds = make_feeds(stock, {}, {})
        for options, tolerance in (
            ({"precision": "reduced"}, 1e-2),
            ({"max_packed_bytes": 1}, 2e-5),
        ):
            result = convpool.onnxruntime.session(model, **options).run(None, feeds)
            self.assert_same(result, stock.run(None, feeds), tolerance)
        self.assertFalse(np.array_equal(result[0], full.run(None, feeds)[0]))
        with self.assertRaisesRegex(ValueError, "precision"):
            convpool.onnxruntime.session(model, precision="half")
        with self.assertRaisesRegex(Exception, "max_packed_bytes"):
            convpool.onnxruntime.session(model, max_packed_bytes=-1)

    def test_options_serve_several_sessions(self):
        options = onnxruntime.SessionOptions()
        for precision in ("full", "full", "reduced"):
            session = convpool.onnxruntime.session(unet(1, 4, 8), 1, precision, options=options)
            self.assertEqual(session.get_providers()[0], convpool.onnxruntime.PROVIDER)

    def test_a_size_that_stock_refuses_is_an_error(self):
        ours, _ = sessions(unet(1, 4, "h", "w"))
        with self.assertRaisesRegex(Exception, "size of 6 and of 7"):
            ours.run(None, {"x": np.zeros((1, 4, 7, 8), np.float32)})


class Spellings(ProviderTest):
    def test_activations(self):
        def six(b, y):
            gate = b.op("Clip", b.op("Add", y, b.constant(3)), b.constant(0), b.constant(6))
            return b.op("Div", b.op("Mul", y, gate), b.constant(6))

        def erf(b, y):
            gate = b.op("Add", b.op("Erf", b.op("Div", y, b.constant(2**0.5))), b.constant(1))
            return b.op("Mul", b.op("Mul", y, gate), b.constant(0.5))

        for activation in (
            six,
            erf,
            lambda b, y: b.op("Mul", b.op("Sigmoid", y), y),
            lambda b, y: b.op("HardSwish", y),
            lambda b, y: b.op("HardSigmoid", y, alpha=0.3, beta=0.4),
            lambda b, y: b.op("Gelu", y),
            lambda b, y: b.op("Gelu", y, approximate="tanh"),
            lambda b, y: b.op("PRelu", y, b.normal(20, 1, 1)),
            lambda b, y: b.op("Sub", b.constant(1), b.op("Pow", b.op("Tanh", y), b.constant(3))),
        ):
            b = Builder(1, 5, 9, 9)
            self.check(b.model(activation(b, b.conv("x", 5, 20))))

    def test_group_normalisation(self):
        for shape in ((2, 5, 9, 9), ("n", 5, "h", 9)):
            b = Builder(*shape)
            y = b.conv("x", 5, 24)
            grouped = b.norm(b.op("Reshape", y, b.ints(0, 4, -1)), 4)
            y = b.op("Mul", b.op("Reshape", grouped, b.op("Shape", y)), b.normal(24, 1, 1))
            y = b.op("GroupNormalization", y, b.normal(24), b.normal(24), num_groups=3)
            self.check(b.model(b.conv(y, 24, 3)), shapes=[(2, 5, 9, 9)], tolerance=1e-4)

    def check_normalisation(self, x):
        b = Builder(*x.shape)
        y = b.op("Conv", "x", b.constant(np.eye(16).reshape(16, 16, 1, 1)))
        ones, zeros = b.constant(np.ones(16)), b.constant(np.zeros(16))
        ours, _ = sessions(b.model(b.op("InstanceNormalization", y, ones, zeros)))
        x = x.astype(np.float32)
        centred = x - x.mean((2, 3), np.float64, keepdims=True)
        expected = centred / np.sqrt(centred.var((2, 3), keepdims=True) + 1e-5)
        self.assert_same(ours.run(None, {"x": x})[0], expected, 1e-5)

    def test_normalisation_bears_large_means_outliers_and_long_sums(self):
        self.check_normalisation(np.random.default_rng(2).normal(size=(1, 16, 40, 40)) + 10000)
        x = np.full((1, 16, 40, 40), 0.7)
        x[0, :, 0, 0] = np.linspace(1000.3, 9999.7, 16)
        self.check_normalisation(x)
        self.check_normalisation(np.resize([0.7, 0.1], (1, 16, 1024, 1024)))

    def test_the_bodies_of_if_and_loop(self):
        b = Builder(1, 8, 7, 7)
        y, shared = b.conv("x", 8, 8), b.normal(8, 8, 1, 1)
        branches = {}
        for name in ("then_branch", "else_branch"):
            body = Builder(1, 8, 7, 7, prefix=name)
            body.inputs = []
            branches[name] = body.graph(body.op("Conv", body.conv(y, 8, 8), shared))
        chosen = b.op("If", b.input("flag", [1], bool), **branches)
        body = Builder(1, 8, 7, 7, prefix="loop")
        body.inputs = []
        body.input("turn", [], np.int64)
        go_on = body.op("Identity", body.input("going", [], bool))
        state = body.op("Add", body.op("Tanh", body.conv(body.input("state", None), 8, 8)), y)
        looped = b.op("Loop", b.constant(3, np.int64), "", chosen, body=body.graph(go_on, state))
        for flag in (False, True):
            self.check(
                b.model(looped), ["If", "Loop", "Identity"], given={"flag": np.array([flag])}
            )

    def test_quantised_models(self):
        class Calibration(quantization.CalibrationDataReader):
            def __init__(self):
                self.left = [
                    {"x": np.random.default_rng(0).normal(size=(1, 4, 12, 12)).astype("f")}
                ]

            def get_next(self):
                return self.left.pop() if self.left else None

        b = Builder(1, 4, 12, 12)
        y = b.op("MaxPool", b.op("Relu", b.conv("x", 4, 32)), kernel_shape=[2, 2])
        y = b.op("Add", y, b.conv(y, 32, 32))
        model = b.model(b.op("GlobalAveragePool", b.conv(y, 32, 8, kernel=1)), y)
        types, formats = quantization.QuantType, quantization.QuantFormat
        with tempfile.TemporaryDirectory() as folder:
            real, path = Path(folder, "real.onnx"), Path(folder, "quantised.onnx")
            real.write_bytes(model)
            for form, kind in (
                (formats.QDQ, types.QUInt8),
                (formats.QDQ, types.QInt8),
                (formats.QOperator, types.QUInt8),
            ):
                quantization.quantize_static(
                    real, path, Calibration(), form, per_channel=True, activation_type=kind
                )
                self.check(path.read_bytes(), tolerance=0.01)
            quantization.quantize_dynamic(real, path, weight_type=types.QUInt8)
            self.check(path.read_bytes(), None, tolerance=0.01)
            self.assertIn(("ConvInteger", ""), choices_for(path.read_bytes()))


class Pitfalls(ProviderTest):
    def test_concat_on_a_negative_axis(self):
        for shape, left in (((1, 5, 7, 7), []), ((1, 5, 7, 7, 7), ["Concat"])):
            b = Builder(*shape)
            y = b.op("Concat", b.conv("x", 5, 16), b.conv("x", 5, 16), axis=-3)
            self.check(b.model(b.op("MaxPool", y, kernel_shape=[2] * b.rank)), left)

    def test_an_add_that_broadcasts_only_at_run_time(self):
        b = Builder("n", 5, "h", "w")
        other = b.conv(b.input("z", ["m", 5, "i", "j"]), 5, 16)
        model = b.model(b.op("Add", b.conv("x", 5, 16), other))
        sizes = ((2, 5, 4, 6), (1, 5, 1, 1), (1, 5, 4, 1), (2, 5, 1, 6))
        self.check(model, shapes=[{"x": x, "z": z} for x in sizes for z in sizes])

    def test_averages_that_stock_counts_in_its_own_way(self):
        for opset in (11, 18, 19, 22):
            for attributes in (
                {"ceil_mode": 1},
                {"ceil_mode": 1, "pads": [1] * 4},
                {"ceil_mode": 1, "count_include_pad": 1},
                {"auto_pad": "SAME_UPPER", "count_include_pad": 1},
            ):
                b = Builder(1, 5, "h", "w", opset=opset)
                y = b.conv("x", 5, 16)
                y = b.op("AveragePool", y, kernel_shape=[3, 3], strides=[2, 2], **attributes)
                self.check(b.model(y), None, [(1, 5, n, n + 1) for n in range(2, 9)])

    def test_convolutions_that_stock_pads_in_its_own_way(self):
        b = Builder(1, 8, "h", 8)
        y = b.conv("x", 8, 8, kernel=1, strides=[4, 4], auto_pad="SAME_UPPER")
        self.check(b.model(y), ["Conv"], [(1, 8, n, 8) for n in range(1, 9)])
        b = Builder(1, 8, 9)
        y = b.op("ConvTranspose", "x", b.normal(8, 8, 5), strides=[2], output_shape=[1, 8, 20])
        self.check(b.model(y), ["ConvTranspose"])
        b = Builder(1, 8, 9, 9)
        y = b.op("MaxPool", "x", kernel_shape=[3, 3], auto_pad="VALID", pads=[1] * 4)
        self.check(b.model(y), ["MaxPool"])

    def test_a_resize_after_a_size_that_onnx_infers_wrongly(self):
        b = Builder(1, 4, 5, 5)
        window = {"kernel_shape": [2, 2], "strides": [2, 2], "pads": [1] * 4, "ceil_mode": 1}
        y = b.op("MaxPool", b.conv("x", 4, 8), **window)
        self.check(b.model(b.op("Resize", y, "", "", b.ints(1, 8, 8, 8))))

    def test_a_constant_of_high_rank(self):
        b = Builder(1, 4, 5, 5)
        self.check(b.model(b.op("Add", b.conv("x", 4, 8), b.normal(2, *[1] * 8))), ["Add"])

    def test_clip_without_bounds_on_inf(self):
        for bounds in ((), ("", 3), (-3,)):
            b = Builder(1, 1, 4)
            y = b.op("Conv", "x", b.constant([[[1]]]))
            y = b.op("Clip", y, *(bound and b.constant(bound) for bound in bounds))
            self.check(b.model(y), given={"x": np.array([[[np.inf, -np.inf, 1, 2]]])})

    def test_windows_longer_than_the_input_and_empty_tensors(self):
        for kind in ("MaxPool", "AveragePool"):
            b = Builder("n", 4, "h", "w")
            y = b.op(kind, b.conv("x", 4, 4), kernel_shape=[3, 3], strides=[2, 2])
            sizes = [(1, 4, 2, 2), (1, 4, 2, 9), (1, 4, 1, 5), (0, 4, 5, 5)]
            self.check(b.model(b.op("Relu", y)), shapes=sizes)

    def test_unsupported_nodes_are_left_alone(self):
        b = Builder(1, 4, 8, 8)
        variable_weights = b.op("Conv", "x", b.op("Abs", "x"))
        infinite_weights = b.op("Conv", "x", b.constant(np.full((2, 4, 1, 1), np.inf)))
        top, where = b.op("MaxPool", "x", outputs=2, kernel_shape=[2, 2])
        four_axes = b.op("Conv", b.op("Unsqueeze", "x", b.ints(2, 3)), b.normal(2, 4, 1, 1, 3, 3))
        model = b.model(
            variable_weights, infinite_weights, top, where, four_axes, b.conv("x", 4, 4)
        )
        self.check(model, ["Abs", "Conv", "Conv", "Conv", "MaxPool", "Unsqueeze"])
