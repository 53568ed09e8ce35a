"""Random models against stock. CONVPOOL_SEEDS=FIRST:END tries others."""

import os
import random

import numpy as np
import onnx
import onnxruntime
from builder import Builder, ProviderTest, choices_for, sessions, settings
from feeds import make_feeds


class Grower:
    """Its values are pairs of a name and channels. Sizes may not fit: then stock refuses them."""

    def __init__(self, seed):
        self.r = r = random.Random(seed)
        self.rank = r.choice([1, 2, 2, 2, 3])
        channels = self.channels()
        self.shapes = [
            (r.choice([1, 1, 2]), channels, *self.each(1, 2, 3, 5, 8, 11)) for _ in range(4)
        ]
        shape = ("n", channels, *"dhw"[: self.rank])
        if r.random() < 0.4:
            shape, *_ = self.shapes = self.shapes[:1]
        self.b = Builder(*shape, opset=r.choice([10, 11, 13, 17, 18, 19, 21, 22]), seed=seed)
        self.values = [("x", channels)]

    def channels(self):
        return self.r.choice([1, 3, 4, 8, 16, 16, 20, 32])

    def each(self, *choices):
        return [self.r.choice(choices) for _ in range(self.rank)]

    def window(self, dilates):
        kernel = self.each(1, 2, 3, 3, 4)
        attributes = {"kernel_shape": kernel, "strides": self.each(1, 1, 1, 2, 2, 3, 4)}
        if dilates and self.r.random() < 0.2:
            attributes["dilations"] = self.each(1, 2, 3)
        if self.r.random() < 0.3:
            attributes["auto_pad"] = self.r.choice(["SAME_UPPER", "SAME_LOWER", "VALID"])
        else:
            pads = [self.r.randrange(k) for k in kernel * 2]
            attributes["pads"] = pads if self.r.random() < 0.4 else pads[: self.rank] * 2
        return attributes

    def conv(self, x, channels):
        outputs, attributes = self.channels(), self.window(dilates=True)
        groups = self.r.choice([1, 1, channels, np.gcd(channels, outputs)])
        outputs *= groups if outputs % groups else 1
        outputs = min(outputs, 2 * groups) if outputs > 32 else outputs
        kind, shape = "Conv", (outputs, channels // groups)
        if self.r.random() < 0.25:
            kind, shape = "ConvTranspose", (channels, outputs // groups)
            attributes["output_padding"] = [self.r.randrange(s) for s in attributes["strides"]]
        weights, bias = self.b.normal(*shape, *attributes["kernel_shape"]), self.b.normal(outputs)
        return self.b.op(kind, x, weights, bias, group=int(groups), **attributes), int(outputs)

    def same_conv(self, x, channels):
        outputs = self.r.choice([channels, self.channels()])
        return self.b.conv(x, channels, outputs, self.r.choice([1, 3])), outputs

    def pool(self, x, channels):
        kind = self.r.choice(
            ["MaxPool", "AveragePool"] * 3 + ["GlobalMaxPool", "GlobalAveragePool"]
        )
        if "Global" in kind:
            return self.b.op(kind, x), channels
        attributes = self.window(dilates=kind == "MaxPool" or self.b.opset >= 19)
        if kind == "AveragePool":
            attributes["count_include_pad"] = self.r.randrange(2)
        return self.b.op(kind, x, ceil_mode=self.r.randrange(2), **attributes), channels

    def arithmetic(self, x, channels):
        others = [name for name, c in self.values if c in (1, channels)]
        shape = self.r.choice(
            [(), (1,), (channels, *[1] * self.rank), (1, channels, *[1] * self.rank)]
        )
        constant = self.b.constant(self.b.random.uniform(0.5, 1.5, shape))
        pair = self.r.sample([x, self.r.choice([constant, others[-1], *others])], 2)
        kinds = ["Add", "Sub", "Mul"] + ["Div"] * (pair[1] == constant)
        return self.b.op(self.r.choice(kinds), *pair), channels

    def activation(self, x, channels):
        kinds = ["Relu", "LeakyRelu", "Sigmoid", "Tanh", "Erf", "HardSigmoid", "Neg", "Abs", "Elu"]
        return self.b.op(self.r.choice(kinds), x), channels

    def norm(self, x, channels):
        parameters = [self.b.constant(self.b.random.uniform(0.5, 1, channels)) for _ in range(4)]
        if self.r.random() < 0.5:
            return self.b.op("BatchNormalization", x, *parameters), channels
        return self.b.op("InstanceNormalization", x, *parameters[:2], epsilon=0.1), channels

    def resize(self, x, channels):
        scales = self.b.constant([1, 1, *self.each(1, 2, 2, 3, 0.5, 1.5, 2.5, 0.75)])
        mode = self.r.choice(["nearest", "linear"])
        if self.b.opset < 11:
            return self.b.op("Resize", x, scales, mode=mode), channels
        placings = ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]
        roundings = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
        inputs = [x, self.b.constant([]), scales]
        if len(self.shapes) == 1 and self.r.random() < 0.5:
            sizes = self.b.ints(self.shapes[0][0], channels, *self.each(1, 2, 4, 7, 10, 16))
            inputs[2:] = [self.b.constant([]), sizes]
        y = self.b.op(
            "Resize",
            *inputs,
            mode=mode,
            coordinate_transformation_mode=self.r.choice(placings),
            nearest_mode=self.r.choice(roundings),
        )
        return y, channels

    def pad(self, x, channels):
        pads = [0, 0, *self.each(0, 1, 1, 2), 0, 0, *self.each(0, 1, 1, 2)]
        mode = self.r.choice(["constant", "reflect", "edge"] + ["wrap"] * (self.b.opset >= 19))
        # Stock reads past a tensor that is no longer than such a pad.
        if mode in ("reflect", "wrap"):
            x, channels = self.values[0]
            pads = [min(pad, min(min(shape[2:]) for shape in self.shapes) - 1) for pad in pads]
        if self.b.opset < 11:
            return self.b.op("Pad", x, pads=pads, mode=mode), channels
        return self.b.op("Pad", x, self.b.ints(*pads), mode=mode), channels

    def rearrange(self, x, channels):
        if self.rank == 2 and channels % 4 == 0 and self.b.opset > 10 and self.r.random() < 0.3:
            mode = self.r.choice(["DCR", "CRD"])
            return self.b.op("DepthToSpace", x, blocksize=2, mode=mode), channels // 4
        if channels > 1 and self.r.random() < 0.4:
            first = self.r.randrange(1, channels)
            if self.b.opset >= 13:
                parts = self.b.op(
                    "Split", x, self.b.ints(first, channels - first), axis=1, outputs=2
                )
                return parts[1], channels - first
            return self.b.op(
                "Slice", x, *(self.b.ints(v) for v in (0, -first, 1))
            ), channels - first
        other, more = self.r.choice(self.values[-3:])
        return self.b.op("Concat", x, other, axis=1), channels + more

    def grow(self):
        kinds = [self.conv, self.same_conv, self.same_conv, self.pool, self.arithmetic]
        kinds += [self.activation, self.norm, self.resize, self.pad, self.rearrange]
        for _ in range(self.r.randint(1, 7)):
            source = self.values[-1] if self.r.random() < 0.8 else self.r.choice(self.values)
            self.values.append(self.r.choice(kinds)(*source))
        return self.b.model(*sorted({self.values[-1][0], self.r.choice(self.values[1:])[0]}))


def empties(model, shape):
    """Whether a tensor would be empty, on which some of stock's kernels crash."""
    fixed = onnx.load_from_string(model)
    for dim, size in zip(fixed.graph.input[0].type.tensor_type.shape.dim, shape, strict=True):
        dim.dim_value = size
    del fixed.graph.value_info[:], fixed.graph.output[:]
    values = onnx.shape_inference.infer_shapes(fixed).graph.value_info
    return any(dim.dim_value < 1 for v in values for dim in v.type.tensor_type.shape.dim)


class Fuzz(ProviderTest):
    def test_random_models(self):
        first, end = map(int, os.environ.get("CONVPOOL_SEEDS", "0:1000").split(":"))
        compared = taken = 0
        for seed in range(first, end):
            grower = Grower(seed)
            model = grower.grow()
            try:
                stock = onnxruntime.InferenceSession(model, settings())
            except Exception:
                continue
            ours, _ = sessions(model)
            taken += seed % 10 == 0 and any(not reason for _, reason in choices_for(model))
            for shape in (s for s in grower.shapes if not empties(model, s)):
                feeds = make_feeds(stock, {}, {"": shape})
                try:
                    expected = stock.run(None, feeds)
                except Exception:
                    continue
                with self.subTest(seed=seed, shape=shape):
                    self.assert_same(ours.run(None, feeds), expected, 1e-4)
                compared += 1
        self.assertGreater(compared, end - first)
        self.assertGreater(taken, (end - first) / 20)
