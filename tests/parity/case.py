"""One comparison with a framework, and the error that it may show."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from convpool import Array, Problem, Runner


@dataclass
class Case:
    function: Callable[..., Array]
    arguments: tuple[object, ...]
    keywords: dict[str, object]
    expected: Array | None
    """None if the library must decline the call as unsupported."""
    exact: bool = False
    extend: Callable[[Problem], None] | None = None
    """Sets options of the descriptor that no front end reaches."""
    remark: str = ""
    slack: float = 0
    """How far `expected` itself may be off."""
    peak: float = 1
    norm: float = 0
    """The largest sum and the norm of all, if an activation hides them."""
    reduced: bool = False
    rounds_operands: bool = False
    """Whether a run was allowed 16-bit multiplies."""

    def __str__(self) -> str:
        words = [
            f"{a.dtype}{list(a.shape)}" if isinstance(a, np.ndarray) else repr(a)
            for a in self.arguments
        ]
        words += [f"{name}={value!r}" for name, value in self.keywords.items()]
        return f"{self.function.__name__}({', '.join(words)}) {self.remark}".rstrip()

    def run(self, runner: Runner) -> Array:
        def extended(problem: Problem) -> Array:
            if self.extend:
                self.extend(problem)
            if problem.operator == "conv":
                problem.desc.precision = self.reduced
                self.rounds_operands = self.reduced or problem.src.dtype.name == "bfloat16"
            return runner(problem)

        return self.function(*self.arguments, **self.keywords, run=extended)


def difference(actual: Array, expected: Array, case: Case) -> str | None:
    """Says how `actual` breaks the library's error bounds, if it does."""
    if actual.shape != expected.shape:
        return f"shape {actual.shape}, expected {expected.shape}"
    ours, theirs = actual.astype(np.float64), expected.astype(np.float64)
    close = np.zeros(theirs.shape, bool) if case.exact else np.isfinite(theirs)
    if not np.array_equal(ours[~close], theirs[~close], equal_nan=True):
        return "a value that must be exact differs"
    if not close.any():
        return None

    magnitude = np.abs(theirs[close])
    half_unit = {"float16": 2.0**-11, "bfloat16": 2.0**-8}.get(actual.dtype.name)
    rounding = np.maximum(magnitude * half_unit, 2.0**-25) if half_unit else 0
    error = np.maximum(np.abs(ours[close] - theirs[close]) - rounding - case.slack, 0)
    # The terms of every sum are of order 1. Where a handful of outputs happen to cancel, the error
    # is measured against that.
    l2 = np.linalg.norm(error) / max(float(np.linalg.norm(magnitude)), 1)
    largest = error.max() / max(magnitude.max(), case.peak)
    if case.rounds_operands:
        # The bound is on the sums before the activation.
        l2 = np.linalg.norm(error) / max(float(np.linalg.norm(magnitude)), case.norm, 2 * case.peak)
    most_l2, most = (
        (3e-3 if case.reduced else 1.8e-3, 1.5e-2) if case.rounds_operands else (5e-6, 2e-5)
    )
    if l2 <= most_l2 and largest <= most:
        return None
    return f"relative L2 error {l2:.1e}, largest error {largest:.1e}"
