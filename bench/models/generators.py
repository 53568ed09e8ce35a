"""Networks that no package of ours has, at their published sizes."""

from torch import Tensor, nn
from torch.nn import functional


class Residual(nn.Module):  # type: ignore[misc]
    def __init__(self, *layers: nn.Module, shortcut: nn.Module | None = None) -> None:
        super().__init__()
        self.body, self.shortcut = nn.Sequential(*layers), shortcut or nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return self.shortcut(x) + self.body(x)


class Mean(nn.ModuleList):  # type: ignore[misc]
    def forward(self, x: Tensor) -> Tensor:
        first, *others = (branch(x) for branch in self)
        return sum(others, first) / len(self)


class Attention(nn.Module):  # type: ignore[misc]
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.project, self.mix = nn.Linear(channels, 3 * channels), nn.Linear(channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        heads = self.project(x.flatten(2).transpose(1, 2)).unsqueeze(1).chunk(3, -1)
        mixed = self.mix(functional.scaled_dot_product_attention(*heads).squeeze(1))
        return mixed.transpose(1, 2).reshape(x.shape)


def vae_decoder() -> nn.Module:
    """Stable Diffusion's."""

    def normed_conv(inputs: int, outputs: int) -> list[nn.Module]:
        return [nn.GroupNorm(32, inputs, 1e-6), nn.SiLU(), nn.Conv2d(inputs, outputs, 3, padding=1)]

    def block(inputs: int, outputs: int) -> nn.Module:
        shortcut = None if inputs == outputs else nn.Conv2d(inputs, outputs, 1)
        layers = (*normed_conv(inputs, outputs), *normed_conv(outputs, outputs))
        return Residual(*layers, shortcut=shortcut)

    attention = Residual(nn.GroupNorm(32, 512, 1e-6), Attention(512))
    layers = [nn.Conv2d(4, 512, 3, padding=1), block(512, 512), attention, block(512, 512)]
    for inputs, width in ((512, 512), (512, 512), (512, 256), (256, 128)):
        layers += [block(inputs, width), block(width, width), block(width, width)]
        if width > 128:
            layers += [nn.Upsample(scale_factor=2), nn.Conv2d(width, width, 3, padding=1)]
    return nn.Sequential(*layers, *normed_conv(128, 3))


def hifi_gan() -> nn.Module:
    """The generator V1."""

    def leaky_conv(width: int, kernel: int, dilation: int) -> list[nn.Module]:
        return [
            nn.LeakyReLU(0.1),
            nn.Conv1d(width, width, kernel, 1, kernel // 2 * dilation, dilation),
        ]

    def branch(width: int, kernel: int) -> nn.Module:
        pairs = [(*leaky_conv(width, kernel, d), *leaky_conv(width, kernel, 1)) for d in (1, 3, 5)]
        return nn.Sequential(*(Residual(*pair) for pair in pairs))

    layers: list[nn.Module] = [nn.Conv1d(80, 512, 7, padding=3)]
    for width, rate in ((256, 8), (128, 8), (64, 2), (32, 2)):
        layers += [
            nn.LeakyReLU(0.1),
            nn.ConvTranspose1d(2 * width, width, 2 * rate, rate, rate // 2),
        ]
        layers.append(Mean(branch(width, kernel) for kernel in (3, 7, 11)))
    return nn.Sequential(*layers, nn.LeakyReLU(), nn.Conv1d(32, 1, 7, padding=3), nn.Tanh())


def upscaler() -> nn.Module:
    """Real-ESRGAN's compact one, without its shortcut."""
    layers: list[nn.Module] = []
    for inputs in (3, *[64] * 16):
        layers += [nn.Conv2d(inputs, 64, 3, padding=1), nn.PReLU(64)]
    return nn.Sequential(*layers, nn.Conv2d(64, 48, 3, padding=1), nn.PixelShuffle(4))


def style_transfer() -> nn.Module:
    """Johnson's, with reflected borders and instance normalisation."""

    def conv(inputs: int, outputs: int, kernel: int, stride: int = 1) -> list[nn.Module]:
        layer = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, padding_mode="reflect")
        return [layer, nn.InstanceNorm2d(outputs, affine=True), nn.ReLU()]

    layers = [*conv(3, 32, 9), *conv(32, 64, 3, 2), *conv(64, 128, 3, 2)]
    layers += [Residual(*conv(128, 128, 3), *conv(128, 128, 3)[:2]) for _ in range(5)]
    for width in (64, 32):
        layers += [nn.Upsample(scale_factor=2), *conv(2 * width, width, 3)]
    return nn.Sequential(*layers, conv(32, 3, 9)[0])
