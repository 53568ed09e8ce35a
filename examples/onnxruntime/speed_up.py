"""Rewrites ONNX models for convpool, checks that the outputs agree, and prints both times."""

import argparse
import math
import sys
import time
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from fusion import CONVOLUTIONS, POOLS
from numpy.typing import NDArray
from rewrite import DOMAIN, rewrite

LIBRARY = Path(__file__).resolve().parents[2] / (
    "build/onnxruntime/examples/onnxruntime/libconvpool_onnxruntime.so"
)
TOLERANCE = 1e-4
Feeds = dict[str, NDArray[Any]]


def session(model: onnx.ModelProto, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    if any(opset.domain == DOMAIN for opset in model.opset_import):
        options.register_custom_ops_library(str(LIBRARY))
        options.add_session_config_entry("convpool.workers", str(threads))
    return onnxruntime.InferenceSession(
        model.SerializeToString(), options, ["CPUExecutionProvider"]
    )


def random_feeds(model: onnx.ModelProto, shapes: dict[str, tuple[int, ...]]) -> Feeds:
    """Normal values for floating-point inputs, and zeros for others. A free batch size is 1."""
    constants = {tensor.name for tensor in model.graph.initializer}
    inputs = {v.name: v.type.tensor_type for v in model.graph.input if v.name not in constants}
    if unknown := shapes.keys() - inputs.keys() - {""}:
        raise ValueError(f"--shape names {min(unknown)}; the inputs are {', '.join(inputs)}")
    generator = np.random.default_rng(0)
    feeds: Feeds = {}
    for name, tensor in inputs.items():
        fixed = [dim.dim_value or int(axis == 0) for axis, dim in enumerate(tensor.shape.dim)]
        shape = shapes.get(name) or (shapes.get("") if not feeds else None) or fixed
        if not all(shape):
            example = "x".join(str(size or "?") for size in shape)
            raise ValueError(f"the size of {name} is not fixed; give --shape {name}={example}")
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        feeds[name] = (generator.standard_normal(shape) * (dtype.kind == "f")).astype(dtype)
    return feeds


def difference(actual: NDArray[Any], expected: NDArray[Any]) -> float:
    """The largest error over the largest value. Infinite if shapes or non-finite values differ."""
    finite = np.isfinite(expected)
    if actual.shape != expected.shape or not np.array_equal(
        actual[~finite], expected[~finite], equal_nan=True
    ):
        return math.inf
    wanted = expected[finite].astype(np.float64)
    error = np.abs(actual[finite] - wanted).max(initial=0)
    return math.inf if np.isnan(error) else float(error / np.abs(wanted).max(initial=1e-30))


def least_times(
    sessions: list[onnxruntime.InferenceSession], feeds: Feeds, seconds: float
) -> list[float]:
    """In alternating turns, with a pause in which the other session's threads go to sleep."""
    least = [math.inf] * len(sessions)
    end = time.perf_counter() + seconds
    rounds = 0
    while rounds < 2 or time.perf_counter() < end:
        for index, runner in enumerate(sessions):
            time.sleep(0.1)
            turn_end = time.perf_counter() + 0.3
            while (start := time.perf_counter()) < turn_end:
                runner.run(None, feeds)
                least[index] = min(least[index], time.perf_counter() - start)
        rounds += 1
    return least


def describe(model: onnx.ModelProto) -> str:
    ours = sum(node.domain == DOMAIN for node in model.graph.node)
    others = Counter(node.op_type for node in model.graph.node if node.domain != DOMAIN)
    left = sum(others[kind] for kind in (*CONVOLUTIONS, *POOLS))
    rest = ", ".join(f"{count} {kind}" for kind, count in others.most_common()) or "none"
    return f"{ours} of {ours + left} convolutions and poolings rewritten; other nodes: {rest}"


def speed_up(path: Path, options: argparse.Namespace) -> None:
    original = onnx.load(path)
    if any(opset.domain == DOMAIN for opset in original.opset_import):
        raise ValueError("it is already rewritten; give the original")
    feeds = random_feeds(original, dict(options.shape))
    rewritten = rewrite(original)
    print(f"{path}: {describe(rewritten)}")
    for threads in options.threads:
        sessions = [session(original, threads), session(rewritten, threads)]
        expected, actual = (runner.run(None, feeds) for runner in sessions)
        error = max(map(difference, actual, expected))
        if error > TOLERANCE:
            raise ValueError(f"the outputs differ by {error:.1e} of the largest; nothing written")
        stock, ours = least_times(sessions, feeds, options.seconds)
        print(
            f"  {threads} thread(s): stock {stock * 1e3:.2f} ms, convpool {ours * 1e3:.2f} ms, "
            f"{stock / ours:.2f} times as fast; outputs agree to {error:.1e} of the largest",
            flush=True,
        )
    output = options.output or path.with_suffix(".convpool.onnx")
    onnx.save(rewritten, output)
    print(f"  wrote {output}")


def shape(text: str) -> tuple[str, tuple[int, ...]]:
    name, _, sizes = text.rpartition("=")
    return name, tuple(map(int, sizes.split("x")))


def thread_counts(text: str) -> list[int]:
    counts = list(map(int, text.split(",")))
    if min(counts) < 1:
        raise ValueError
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="scripts/onnxruntime",
        description=__doc__,
        epilog="With --networks first, the models are DynUNet, r3d_18 and resnet50. "
        "--test runs the tests.",
    )
    add = parser.add_argument
    add("models", nargs="+", type=Path, metavar="MODEL.onnx")
    add("--output", type=Path, help="where the model goes; by default MODEL.convpool.onnx")
    add(
        "--shape",
        type=shape,
        action="append",
        default=[],
        metavar="[INPUT=]1x3x224x224",
        help="the size to check and time at, where the model leaves it free",
    )
    add("--threads", type=thread_counts, default=[1], metavar="N,..", help="each is timed")
    add("--seconds", type=float, default=5, help="of timing, for each model and thread count")
    add("--no-build", action="store_true", help="use the last build as it is")
    options = parser.parse_args()
    if options.output and len(options.models) > 1:
        parser.error("--output takes one model")
    for path in options.models:
        try:
            speed_up(path, options)
        except Exception as error:
            sys.exit(f"{path}: {error}")
    print(f"Sessions load {LIBRARY} with register_custom_ops_library.")


if __name__ == "__main__":
    main()
