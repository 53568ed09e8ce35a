"""Runs ONNX models with and without convpool, checks that the outputs agree, and times both."""

import argparse
import math
import os
import re
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import convpool.onnxruntime
import onnxruntime
from feeds import Feeds, difference, load_arrays, make_feeds
from onnxruntime import InferenceSession as Session
from openvino import OpenVino

# By the coarsest arithmetic in a model.
TOLERANCES = {"float32": 1e-4, "float16": 1e-2, "reduced": 3e-2, "8-bit": 1e-1}
# Outputs are measured against at least this, since small ones are what is left of larger sums.
FLOOR = 0.01
SHARE_OF_LABELS = 1e-3
# The faster peer's time over ours, at full and at reduced precision; on two threads, 95% of it.
# PP-OCR's is against stock alone.
TARGETS = {
    "dynunet": (3.6, 2.5),
    "r3d_18": (4.0, 2.8),
    "segresnet": (3.4, 1.8),
    "vae_decoder": (3.2, 2.4),
    "hifi_gan": (2.2, 1.8),
    "resnet50": (1.5, 1.25),
    "efficientnet_b0": (1.15, 1.1),
    "mobilenet_v3_large": (1.1, 1.0),
    "pp_ocr": (3.0, None),
    "resnet18_int8": (1.15, None),
    "mobilenet_v2_int8": (1.15, None),
}


def stock_session(path: Path, threads: int, exact: bool = False) -> Session:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    # Without VNNI, its quick 8-bit kernels saturate.
    options.add_session_config_entry("session.x64quantprecision", str(int(exact)))
    return Session(path, options, ["CPUExecutionProvider"])


def our_session(path: Path, threads: int, options: argparse.Namespace, log: int = 3) -> Session:
    settings = onnxruntime.SessionOptions()
    settings.log_severity_level = log
    return convpool.onnxruntime.session(
        path,
        threads,
        options.precision,
        max_packed_bytes=options.max_packed_bytes,
        options=settings,
    )


def logged_choices(make_session: Callable[[], object]) -> list[tuple[str, str]]:
    """Each node's operator, and why the provider left it; "" if it took it."""
    with tempfile.TemporaryFile() as log:
        stderr = os.dup(2)
        os.dup2(log.fileno(), 2)
        try:
            make_session()
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)
        log.seek(0)
        text = log.read().decode(errors="replace")
    # The runtime may ask more than once, and the last answer counts.
    lines = re.findall(r'convpool (?:takes|leaves) (\w+) "(.*?)"(?:: ([^\x1b\n]*))?', text)
    return [*{name: (operator, reason) for operator, name, reason in lines}.values()]


def describe(choices: list[tuple[str, str]]) -> str:
    left: dict[str, Counter[str]] = {}
    for operator, reason in choices:
        if reason:
            left.setdefault(reason, Counter())[operator] += 1
    lines = [f"convpool takes {sum(not reason for _, reason in choices)} of {len(choices)} nodes"]
    for reason, operators in left.items():
        counts = ", ".join(f"{count} {name}" for name, count in operators.most_common())
        lines.append(f"  left to the runtime: {counts} ({reason})")
    return "\n".join(lines)


def check(ours: Session, stock: Session, feeds: Feeds, tolerance: float) -> str:
    worst = 0.0
    results = zip(stock.get_outputs(), ours.run(None, feeds), stock.run(None, feeds), strict=True)
    for port, actual, expected in results:
        error = difference(actual, expected, FLOOR)
        labels = not re.search("float|double|int8", port.type)
        if error > (max(tolerance, SHARE_OF_LABELS) if labels else tolerance):
            measure = "of its elements" if labels else "of its largest value"
            raise ValueError(f"{port.name} differs by {error:.1e} {measure}; see --tolerance")
        worst = max(worst, error)
    return f"outputs agree to {worst:.1e}"


def least_times(runs: list[Callable[[], object]], seconds: float) -> list[float]:
    """In alternating turns, with a pause in which the others' threads go to sleep."""
    least = [math.inf] * len(runs)
    end = time.perf_counter() + seconds
    rounds = 0
    while rounds < 2 or time.perf_counter() < end:
        for index, run in enumerate(runs):
            time.sleep(0.1)
            turn_end = time.perf_counter() + 0.3
            while (start := time.perf_counter()) < turn_end:
                run()
                least[index] = min(least[index], time.perf_counter() - start)
        rounds += 1
    return least


def resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def start_up(path: Path, options: argparse.Namespace, ours: bool, feeds: Feeds) -> list[float]:
    """In a fresh process: seconds to load and for the first run, and the bytes that both add."""
    before, start = resident_bytes(), time.perf_counter()
    threads = options.threads[0]
    session = our_session(path, threads, options) if ours else stock_session(path, threads)
    loaded = time.perf_counter()
    session.run(None, feeds)
    first = time.perf_counter()
    session.run(None, feeds)
    return [loaded - start, first - loaded, resident_bytes() - before]


def compare_start_up(path: Path, options: argparse.Namespace, feeds: Feeds) -> str:
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        stock, ours = (
            pool.submit(start_up, path, options, o, feeds).result() for o in (False, True)
        )
    return (
        f"  loading: stock {stock[0]:.2f} s, convpool {ours[0]:.2f} s; "
        f"first run: {stock[1] * 1e3:.1f} ms, {ours[1] * 1e3:.1f} ms; "
        f"resident: {stock[2] / 2**20:.0f} MiB, {ours[2] / 2**20:.0f} MiB"
    )


def usual_tolerance(choices: list[tuple[str, str]], stock: Session, precision: str) -> float:
    if any(re.search("Quantize|QLinear", operator) for operator, _ in choices):
        return TOLERANCES["8-bit"]
    if precision == "reduced":
        return TOLERANCES["reduced"]
    ports = (*stock.get_inputs(), *stock.get_outputs())
    halves = any("float16" in p.type for p in ports) or ("Cast", "") in choices
    return TOLERANCES["float16" if halves else "float32"]


def time_model(path: Path, threads: int, options: argparse.Namespace, feeds: Feeds) -> str:
    sessions = [stock_session(path, threads), our_session(path, threads, options)]
    runs: list[Callable[[], object]] = [lambda: sessions[0].run(None, feeds)]
    runs.append(lambda: sessions[1].run(None, feeds))
    if options.openvino and all(array.dtype == "float32" for array in feeds.values()):
        reduced = options.precision == "reduced"
        runs.append(OpenVino(options.openvino, path, threads, reduced, feeds).run)
    stock, ours, *openvino = least_times(runs, options.seconds)
    others = "".join(f", OpenVINO {seconds * 1e3:.2f} ms" for seconds in openvino)
    ratio = min([stock, *openvino]) / ours
    verdict = f"{ratio:.2f} times as fast" if ratio >= 1 else f"SLOWER, at {ratio:.2f} of the speed"
    return (
        f"  {threads} thread(s): stock {stock * 1e3:.2f} ms{others}, "
        f"convpool {ours * 1e3:.2f} ms: {verdict}"
    )


def compare(path: Path, options: argparse.Namespace) -> None:
    choices = logged_choices(lambda: our_session(path, 1, options, log=1))
    print(f"{path}: {describe(choices)}", flush=True)
    stock = stock_session(path, 1, exact=True)
    feeds = make_feeds(stock, load_arrays(options.input), dict(options.shape))
    tolerance = options.tolerance
    if tolerance is None:
        tolerance = usual_tolerance(choices, stock, options.precision)
    print(f"  {check(our_session(path, options.threads[-1], options), stock, feeds, tolerance)}")
    for threads in options.threads:
        print(time_model(path, threads, options, feeds), flush=True)
    target = TARGETS.get(path.stem, (None, None))[options.precision == "reduced"]
    if target and options.openvino:
        print(f"  target: {target}")
    if options.start_up:
        print(compare_start_up(path, options, feeds), flush=True)


def shape(text: str) -> tuple[str, tuple[int, ...]]:
    name, _, sizes = text.rpartition("=")
    return name, tuple(map(int, sizes.lower().split("x")))


def thread_counts(text: str) -> list[int]:
    counts = list(map(int, text.split(",")))
    if min(counts) < 1:
        raise ValueError
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="scripts/onnxruntime",
        description=__doc__,
        epilog="As the first argument: --networks [NAME,..] or --more-networks [NAME,..] compares "
        "our own models, with OpenVINO too; --test runs the tests; --upgrade OLD --output NEW "
        "turns a model that convpool 0.1 rewrote into a plain one.",
    )
    add = parser.add_argument
    add("models", nargs="+", type=Path, metavar="MODEL.onnx")
    add("--input", action="append", default=[], metavar="[INPUT=]FILE", help=".npy or .npz")
    add(
        "--shape",
        type=shape,
        action="append",
        default=[],
        metavar="[INPUT=]1x3x224x224",
        help="of a random input, where the model leaves it free",
    )
    add("--tolerance", type=float, help="of the largest output; by default it follows the types")
    add("--precision", choices=["full", "reduced"], default="full")
    add("--max-packed-bytes", type=int, default=0, metavar="N")
    add("--threads", type=thread_counts, default=[1], metavar="N,..", help="each is timed")
    add("--seconds", type=float, default=5, help="of timing, for each model and thread count")
    add("--start-up", action="store_true", help="also compare loading, the first run and memory")
    add("--openvino", type=Path, metavar="PREFIX", help="also time the OpenVINO installed there")
    add("--no-build", action="store_true", help="use the last build as it is")
    options = parser.parse_args()
    failed = False
    for path in options.models:
        try:
            compare(path, options)
        except Exception as error:
            print(f"{path}: {error}", file=sys.stderr)
            failed = True
    sys.exit(failed)


if __name__ == "__main__":
    main()
