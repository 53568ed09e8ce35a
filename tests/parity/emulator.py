"""Runs problems in emulated.c, built for aarch64. Both ABIs lay descriptors out alike."""

from __future__ import annotations

import subprocess

import numpy as np
from convpool import Array, Problem


class Emulator:
    def __init__(self, program: str) -> None:
        self.process = subprocess.Popen(
            ["qemu-aarch64", program], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )

    def __call__(self, problem: Problem) -> Array:
        assert self.process.stdin and self.process.stdout
        desc = bytes(problem.desc)
        arrays = [problem.src, problem.weights, problem.bias, problem.residual]
        arrays += [problem.weight_scales, problem.weight_zero_points]
        parts = [desc, b""] if problem.operator == "conv" else [b"", desc]
        parts += [b"" if array is None else array.tobytes() for array in arrays]
        dst = np.empty(problem.output_shape(), problem.output_type)
        sizes = np.array([*map(len, parts), dst.nbytes], np.uint64)
        self.process.stdin.writelines([sizes.tobytes(), *parts])
        self.process.stdin.flush()
        reply = self.process.stdout.read(dst.nbytes)
        if len(reply) != dst.nbytes:
            raise ChildProcessError(f"the emulator ended with status {self.process.wait()}")
        return np.frombuffer(reply, dst.dtype).reshape(dst.shape)
