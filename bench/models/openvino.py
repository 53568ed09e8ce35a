"""OpenVINO on the CPU, through its C interface."""

import ctypes
from ctypes import POINTER, byref, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path

from feeds import Feeds

FLOAT32 = 4


class _Shape(ctypes.Structure):
    _fields_ = (("rank", c_int64), ("dims", POINTER(c_int64)))


class OpenVino:
    """One model with float32 inputs, compiled for the lowest latency."""

    def __init__(
        self, prefix: Path, model: Path, threads: int, reduced: bool, feeds: Feeds
    ) -> None:
        self._library = ctypes.CDLL(str(next((prefix / "lib").glob("libopenvino_c.so*"))))
        self._core, self._compiled, self._request = c_void_p(), c_void_p(), c_void_p()
        self._feeds = feeds
        settings = [b"INFERENCE_NUM_THREADS", b"%d" % threads, b"PERFORMANCE_HINT", b"LATENCY"]
        if not reduced:  # Its default is bfloat16 where the CPU has that.
            settings += [b"INFERENCE_PRECISION_HINT", b"f32"]
        settings += [b"ENABLE_CPU_PINNING", b"NO"]
        self._call("core_create", byref(self._core))
        self._call(
            "core_compile_model_from_file",
            *(self._core, bytes(model), b"CPU", c_size_t(len(settings))),
            *(byref(self._compiled), *settings),
        )
        self._call("compiled_model_create_infer_request", self._compiled, byref(self._request))
        for name, array in feeds.items():
            tensor, shape = c_void_p(), _Shape(array.ndim, (c_int64 * array.ndim)(*array.shape))
            data = c_void_p(array.ctypes.data)
            self._call("tensor_create_from_host_ptr", c_int(FLOAT32), shape, data, byref(tensor))
            self._call("infer_request_set_tensor", self._request, name.encode(), tensor)

    def _call(self, function: str, *arguments: object) -> None:
        if status := getattr(self._library, f"ov_{function}")(*arguments):
            raise RuntimeError(f"OpenVINO's {function} gave status {status}")

    def run(self) -> None:
        self._call("infer_request_infer", self._request)

    def __del__(self) -> None:
        self._library.ov_infer_request_free(self._request)
        self._library.ov_compiled_model_free(self._compiled)
        self._library.ov_core_free(self._core)
