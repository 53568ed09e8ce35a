"""The installed package, with PyTorch and ONNX Runtime. scripts/check-wheel runs it."""

import copy
import io
import pickle
import unittest

import convpool.onnxruntime
import torch
from convpool.torch import accelerate
from torch import nn

torch.manual_seed(0)


def swapped(module):
    return type(module).__module__ == "convpool.torch"


class Wheel(unittest.TestCase):
    def check(self, module, x, tolerance=2e-5):
        fast = accelerate(module)
        with torch.no_grad():
            expected = module.eval()(x)
        torch.testing.assert_close(fast(x), expected, atol=tolerance, rtol=tolerance)
        return fast

    def test_every_kind_of_module_in_every_rank(self):
        for rank in (1, 2, 3):

            def make(kind, *arguments, rank=rank, **keywords):
                return getattr(nn, f"{kind}{rank}d")(*arguments, **keywords)

            for module in (
                make("Conv", 6, 20, 3, 2, 1),
                make("Conv", 6, 6, 4, padding="same", dilation=1, groups=3, bias=False),
                *(
                    make("Conv", 6, 4, 3, padding=2, padding_mode=mode)
                    for mode in ("reflect", "replicate", "circular")
                ),
                make("ConvTranspose", 6, 4, 3, 2, 1, 1, groups=2),
                make("MaxPool", 3, 2, 1, 2, ceil_mode=True),
                make("AvgPool", 3, 2, 1, ceil_mode=True),
                make("AvgPool", 2, count_include_pad=False),
                make("AdaptiveAvgPool", 3),
                make("AdaptiveMaxPool", 5),
            ):
                with self.subTest(module):
                    x = torch.randn(2, 6, *[8] * rank)
                    self.assertTrue(swapped(self.check(module, x)))
                    self.assertFalse(swapped(module))
                    self.check(module, x[0])
                    self.check(module, x[..., 1:])

    def test_channels_last_and_16_bits_stay(self):
        x = torch.randn(2, 8, 9, 9).to(memory_format=torch.channels_last)
        model = nn.Sequential(nn.Conv2d(8, 16, 3), nn.MaxPool2d(2))
        self.assertTrue(self.check(model, x)(x).is_contiguous(memory_format=torch.channels_last))
        for dtype in (torch.float16, torch.bfloat16):
            self.check(copy.deepcopy(model).to(dtype), x.to(dtype), 2e-2)

    def test_results_have_pytorchs_strides(self):
        last = torch.randn(2, 9, 9, 8).permute(0, 3, 1, 2)
        for module, x in (
            (nn.Conv1d(8, 4, 3), last[:, :, 0]),
            (nn.Conv2d(8, 4, 3), last[0]),
            (nn.Conv2d(2, 4, 3), last[:, :2]),
            (nn.Conv2d(8, 4, 3).to(memory_format=torch.channels_last), last.contiguous()),
        ):
            self.assertEqual(self.check(module, x)(x).stride(), module(x).stride())

    def test_weights_in_a_buffer_and_changed_settings(self):
        module, x = nn.Conv1d(4, 4, 3, bias=False), torch.randn(1, 4, 9)
        del module.weight
        module.register_buffer("weight", torch.randn(4, 4, 3))
        fast = self.check(module, x)
        fast.stride = module.stride = (2,)
        torch.testing.assert_close(fast(x), module(x))

    def test_what_it_does_not_support_is_left_alone(self):
        class Doubled(nn.Conv1d):
            def forward(self, x):
                return 2 * super().forward(x)

        x = torch.randn(1, 4, 9)
        self.assertFalse(swapped(self.check(Doubled(4, 4, 3), x)))
        self.check(nn.utils.parametrizations.weight_norm(nn.Conv1d(4, 4, 3)), x)
        self.check(nn.utils.spectral_norm(nn.Conv1d(4, 4, 3)), x)
        self.check(nn.AvgPool2d(2, divisor_override=-3), x)
        self.check(nn.MaxPool1d(2, return_indices=True), x)
        self.check(nn.AdaptiveAvgPool2d((None, 2)), x)
        self.check(nn.Conv1d(4, 4, 3).double(), x.double())
        transposed = accelerate(nn.ConvTranspose1d(4, 4, 3, 2))
        self.assertEqual(transposed(x, output_size=[20]).shape[-1], 20)

    def test_gradients_are_an_error(self):
        with self.assertRaisesRegex(RuntimeError, "needs gradients"):
            accelerate(nn.Conv1d(4, 4, 3))(torch.randn(1, 4, 9, requires_grad=True))

    def test_new_weights_are_packed_and_a_model_can_be_pickled(self):
        x, other = torch.randn(1, 4, 9), nn.Conv1d(4, 4, 3)
        fast = self.check(nn.Conv1d(4, 4, 3), x)
        fast.load_state_dict(other.state_dict())
        for module in (fast, pickle.loads(pickle.dumps(fast))):
            torch.testing.assert_close(module(x), other(x))

    def test_the_provider_is_inside(self):
        module, x, file = nn.Conv2d(4, 4, 3), torch.randn(1, 4, 9, 9), io.BytesIO()
        torch.onnx.export(module, (x,), file, input_names=["x"], dynamo=False)
        session = convpool.onnxruntime.session(file.getvalue())
        self.assertEqual(session.get_providers()[0], convpool.onnxruntime.PROVIDER)
        torch.testing.assert_close(torch.tensor(session.run(None, {"x": x.numpy()})[0]), module(x))
