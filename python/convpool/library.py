"""Finding convpool's shared libraries."""

import os
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
_BUILDS = _PACKAGE.parents[1] / "build"
# With the preset that builds each in a checkout.
_PRESETS = {"convpool": "release", "convpool_onnxruntime": "onnxruntime"}


def locate(name: str) -> Path:
    """The file that NAME_LIBRARY names; or the one in this package, or in the checkout's build."""
    if given := os.environ.get(f"{name.upper()}_LIBRARY"):
        return Path(given)
    preset = _PRESETS[name]
    for folder in (_PACKAGE, _BUILDS / preset, _BUILDS / "release"):
        for suffix in ("so", "dylib", "dll"):
            if (path := folder / f"lib{name}.{suffix}").exists():
                return path
    raise OSError(
        f"lib{name} is missing; build it with: "
        f"cmake --preset {preset} && cmake --build --preset {preset}"
    )
