"""ONNX Runtime sessions whose convolutions, and what lies between them, run in convpool."""

from __future__ import annotations

import functools
import os
from pathlib import Path
from typing import Any

import onnxruntime

from convpool.native import locate

PROVIDER = "ConvpoolExecutionProvider"
_MOST_PROVIDERS = 64


@functools.cache
def _devices(name: str) -> list[Any]:
    onnxruntime.register_execution_provider_library(name, str(locate("convpool_onnxruntime")))
    return [device for device in onnxruntime.get_ep_devices() if device.ep_name == name]


def _add_provider(options: onnxruntime.SessionOptions, name: str, settings: dict[str, str]) -> None:
    """Options that have served a session have the provider already, and take only the settings."""
    entries = {f"ep.{name.lower()}.{key}": value for key, value in settings.items()}
    try:
        changed = {k: v for k, v in entries.items() if options.get_session_config_entry(k) != v}
    except RuntimeError:
        options.add_provider_for_devices(_devices(name), settings)
        return
    for key, value in changed.items():
        options.add_session_config_entry(key, value)


def _count_providers(model: str | bytes | os.PathLike[str]) -> int:
    """ONNX Runtime 1.24 needs one for each graph. Bodies show by their attribute's name."""
    if not onnxruntime.__version__.startswith("1.24."):
        return 1
    data = model if isinstance(model, bytes) else Path(model).read_bytes()
    bodies = 2 * data.count(b"\n\x0bthen_branch") + data.count(b"\n\x04body")
    return min(1 + bodies, _MOST_PROVIDERS)


def session(
    path_or_bytes: str | bytes | os.PathLike[str],
    threads: int = 0,
    precision: str = "full",
    *,
    max_packed_bytes: int = 0,
    options: onnxruntime.SessionOptions | None = None,
) -> onnxruntime.InferenceSession:
    """A session on `threads` threads; with 0, as `options` or else the runtime chooses."""
    if threads < 0:
        raise ValueError(f"threads is {threads}; must be at least 0")
    if precision not in ("full", "reduced"):
        raise ValueError(f'precision is {precision!r}; must be "full" or "reduced"')
    options = options or onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads or options.intra_op_num_threads
    settings = {"precision": precision, "max_packed_bytes": str(max_packed_bytes)}
    settings["workers"] = str(options.intra_op_num_threads or os.cpu_count() or 1)
    for index in range(_count_providers(path_or_bytes)):
        _add_provider(options, f"{PROVIDER}{index or ''}", settings)
    try:
        return onnxruntime.InferenceSession(path_or_bytes, options, enable_fallback=False)
    except Exception as error:
        if "ai.convpool" not in str(error):
            raise
        raise ValueError(
            "convpool 0.1 rewrote this model; first run "
            "scripts/onnxruntime --upgrade OLD --output NEW"
        ) from error
