"""Refits the convolution costs in src/cpu/machine.def to the times of a sweep."""

import argparse
import ctypes
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import convpool
import numpy as np
from numpy.typing import NDArray
from workloads import COLUMNS, Layer, WorkloadError, parse_row, read_table

Floats = NDArray[np.float64]
ROOT = Path(__file__).resolve().parents[2]
TABLE = ROOT / "src/cpu/machine.def"
MODEL = ROOT / "build/compare/bench/compare/libcost_model.so"
COST = re.compile(r"^COST\((\w+), ([\d.]+), ([\d.]+)\)$", re.MULTILINE)
ISAS = {"simde": 1, "neon": 2, "avx2": 3, "avx512": 4}
LAYOUTS = ("first", "last", "blocked")
# A cost stays where it is unless the times say otherwise: this is the price of a factor of e.
INERTIA = 1.2
STEPS = 12
# In the order of cvp_type; "i8" has uint8 tensors.
DTYPES = ("f32", "f16", "bf16", "i8")
ONE = ctypes.c_float(1)


@dataclass(frozen=True)
class Sweep:
    descs: ctypes.Array[convpool.ConvDesc]
    log_times: Floats
    # Contenders with the same number compute the same layer in the same layouts.
    layers: NDArray[np.int64]


def describe(
    layer: Layer, layouts: tuple[str, str], name: str, isa: str, dtype: str
) -> convpool.ConvDesc:
    rank = len(layer.size)
    desc = convpool.ConvDesc(rank, layer.batch, layer.in_channels, layer.out_channels, layer.groups)
    desc.size[:rank], desc.output_pad[:rank] = layer.size, layer.output_pad
    window = desc.window
    window.kernel[:rank], window.stride[:rank] = layer.kernel, layer.stride
    window.dilation[:rank] = layer.dilation
    window.pad_before[:rank] = window.pad_after[:rank] = layer.pad
    desc.transposed = layer.op == "conv_transpose"
    desc.src.layout, desc.dst.layout = map(LAYOUTS.index, layouts)
    desc.isa = ISAS[isa]
    desc.type = DTYPES.index(dtype)
    operands = re.search(r" in (\w+)", name)
    desc.operands = operands[1].encode() if operands else b"float32"
    desc.precision = bool(operands) and dtype != "bf16"
    if dtype == "i8":
        desc.mixed_types, desc.dst_type, desc.weight_type = True, desc.type, desc.type + 1
        desc.src.scale = desc.dst.scale = 1
        desc.weight_scales, desc.weight_scale_count = ctypes.addressof(ONE), 1
    algorithm, tile = name.split()[:2]
    desc.algorithm = algorithm.encode()
    if algorithm == "winograd":
        outputs = [int(re.findall(r"\d+", axis)[0]) for axis in tile.split("x")]
        desc.tile[:rank] = ([1] * rank + outputs)[-rank:]
    return desc


def read_sweep(paths: list[Path], isa: str) -> Sweep:
    descs, times, layers = [], [], []
    numbers: dict[tuple[Layer, tuple[str, str], str], int] = {}
    for path in paths:
        for _, cells in read_table(path, (*COLUMNS, "dtype", "us", "algorithm")):
            row = parse_row(cells)
            pair = re.search(r"\[(\w+)>(\w+)\]", cells["algorithm"])
            layouts = (pair[1], pair[2]) if pair else (row.layout, row.layout)
            descs.append(describe(row.layer, layouts, cells["algorithm"], isa, cells["dtype"]))
            times.append(float(cells["us"]))
            layers.append(numbers.setdefault((row.layer, layouts, cells["dtype"]), len(numbers)))
    if not descs:
        raise WorkloadError("the sweep has no rows")
    return Sweep((convpool.ConvDesc * len(descs))(*descs), np.log(times), np.array(layers))


def estimator(sweep: Sweep) -> Callable[[Floats], Floats]:
    """From the logarithms of the costs to those of the contenders' cycles."""
    model = ctypes.CDLL(str(MODEL))

    def estimate(log_costs: Floats) -> Floats:
        costs, cycles = np.exp(log_costs), np.full(len(sweep.descs), np.nan)
        model.estimate_cycles(
            sweep.descs, ctypes.c_size_t(len(cycles)), costs.ctypes, cycles.ctypes
        )
        if np.isnan(cycles).any():
            raise WorkloadError("this build, on this CPU, does not plan what the sweep timed")
        return np.asarray(np.log(cycles))

    return estimate


def excess(sweep: Sweep, values: Floats) -> Floats:
    """How far each value is above the least of its layer."""
    least = np.full(sweep.layers.max() + 1, np.inf)
    np.minimum.at(least, sweep.layers, values)
    return np.asarray(values - least[sweep.layers])


def losses(sweep: Sweep, estimates: Floats) -> Floats:
    """How much slower than the best contender each layer's choice is."""
    return np.asarray(np.expm1(excess(sweep, sweep.log_times)[excess(sweep, estimates) == 0]))


def summary(lost: Floats) -> str:
    return f"the choice loses {lost.mean():.1%} in the mean, and {lost.max():.0%} at worst"


def improve(
    sweep: Sweep, estimate: Callable[[Floats], Floats], now: Floats, start: Floats
) -> Floats:
    """One Gauss-Newton step. Only the order within a layer matters, and most near its top."""
    estimates = estimate(now)
    weights = np.exp(-4 * np.minimum(excess(sweep, sweep.log_times), excess(sweep, estimates)))
    weights[excess(sweep, estimates) == 0] *= 3  # A wrong choice is what users pay for.
    totals = np.bincount(sweep.layers, weights)
    scale = np.sqrt(weights / np.sqrt(totals)[sweep.layers])

    def centred(values: Floats) -> Floats:
        means = np.bincount(sweep.layers, weights * values) / totals
        return np.asarray(scale * (values - means[sweep.layers]))

    nudge = 0.02
    identity = np.eye(len(now))
    slopes = [centred(estimate(now + nudge * unit) - estimates) / nudge for unit in identity]
    matrix = np.vstack([np.transpose(slopes), INERTIA * identity])
    wanted = np.concatenate([centred(sweep.log_times - estimates), INERTIA * (start - now)])
    return np.asarray(now + 0.6 * np.linalg.lstsq(matrix, wanted, rcond=None)[0])


def fit(options: argparse.Namespace) -> None:
    sweep = read_sweep(options.files, options.isa)
    estimate = estimator(sweep)
    text = TABLE.read_text()
    column = 1 if options.isa == "avx512" else 2
    entries = [list(entry) for entry in COST.findall(text)]
    start = np.log([float(entry[column]) for entry in entries])
    print(f"{len(sweep.descs)} times; before, {summary(losses(sweep, estimate(start)))}")
    steps = [start]
    for _ in range(STEPS):
        steps.append(improve(sweep, estimate, steps[-1], start))
    best = min(steps, key=lambda costs: np.square(losses(sweep, estimate(costs))).mean())
    print(f"after, {summary(losses(sweep, estimate(best)))}")
    for entry, old, new in zip(entries, start, best, strict=True):
        if abs(new - old) > 0.01:
            value = np.format_float_positional(np.exp(new), 3, fractional=False, trim="-")
            print(f"{entry[0]:28} {entry[column]:>8} -> {value}")
            entry[column] = value
    if options.write:
        fitted = iter(entries)
        TABLE.write_text(COST.sub(lambda _: f"COST({', '.join(next(fitted))})", text))


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/fit-costs", description=__doc__)
    add = parser.add_argument
    add("files", nargs="+", type=Path, metavar="FILE.csv", help="from --sweep --contenders")
    add("--isa", required=True, type=str.lower, choices=ISAS, help="that the sweep ran on")
    add("--write", action="store_true", help="put the result in that ISA's column")
    try:
        fit(parser.parse_args())
    except (WorkloadError, OSError, ValueError) as error:
        sys.exit(f"fit-costs: {error}")


if __name__ == "__main__":
    main()
