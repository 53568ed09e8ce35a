"""Times MONAI's DynUNet in eager PyTorch and through `accelerate`. The target is 2.8."""

from functools import partial

import torch
from compare_models import least_times
from convpool.torch import accelerate
from export_models import DYN_UNET, VOLUME


def main() -> None:
    torch.manual_seed(0)
    eager, x = DYN_UNET().eval(), torch.randn(VOLUME)
    fast = accelerate(eager)
    for threads in (1, 2):
        torch.set_num_threads(threads)
        with torch.inference_mode():
            error = (fast(x) - eager(x)).abs().max() / eager(x).abs().max()
            theirs, ours = least_times([partial(eager, x), partial(fast, x)], 8)
        print(
            f"{threads} thread(s): eager {theirs * 1e3:.0f} ms, convpool {ours * 1e3:.0f} ms: "
            f"{theirs / ours:.2f} times as fast; outputs agree to {error:.1e}"
        )


if __name__ == "__main__":
    main()
