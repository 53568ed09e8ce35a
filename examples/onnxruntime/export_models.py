"""Exports DynUNet, r3d_18 and resnet50 with random weights: export_models.py FOLDER."""

import sys
import warnings
from pathlib import Path

import torch
from monai.networks.nets import DynUNet
from torchvision.models import resnet50
from torchvision.models.video import r3d_18


def nnunet3d() -> torch.nn.Module:
    return DynUNet(
        spatial_dims=3,
        in_channels=4,
        out_channels=3,
        kernel_size=[3] * 5,
        strides=[1, 2, 2, 2, 2],
        upsample_kernel_size=[2] * 4,
        filters=[32, 64, 128, 256, 320],
    )


NETWORKS = {
    "nnunet3d": (nnunet3d, (1, 4, 64, 64, 64)),
    "r3d_18": (r3d_18, (1, 3, 16, 112, 112)),
    "resnet50": (resnet50, (1, 3, 224, 224)),
}


def main() -> None:
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    # The exporter that needs no further package warns that it is the older of two.
    warnings.simplefilter("ignore")
    for name, (make, shape) in NETWORKS.items():
        torch.manual_seed(0)
        path = folder / f"{name}.onnx"
        torch.onnx.export(
            make().eval(), (torch.zeros(shape),), path, input_names=["x"], dynamo=False
        )
        print(f"exported {path}")


if __name__ == "__main__":
    main()
