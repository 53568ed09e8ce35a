"""Times convpool against oneDNN and ONNX Runtime on listed or on random layers."""

import argparse
import csv
import dataclasses
import os
import re
import signal
import sys
from pathlib import Path
from typing import TextIO

import report
from generate import generate
from measure import DATA, DTYPE_BYTES, MeasureError, Measurement, measure
from workloads import COLUMNS, LAYOUTS, Layer, Row, WorkloadError, read_workload

PROGRAM = Path(__file__).resolve().parents[2] / "build/compare/bench/compare/time_layer"
# Under --layout blocked, the best layout for these may be a plain one.
PLAIN_FAMILIES = ("stem", "few_channels", "tiny")


def names(text: str) -> list[str]:
    return [name.strip().lower() for name in text.split(",") if name.strip()]


def counts(text: str) -> list[int]:
    numbers = [int(name) for name in names(text)]
    if not numbers or not all(2 <= number <= 1024 for number in numbers):
        raise ValueError
    return numbers


def tile(text: str) -> str:
    if not re.fullmatch(r"\d+(x\d+){0,2}", text):
        raise ValueError
    return text


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/compare", description=__doc__)
    add = parser.add_argument
    add("files", nargs="*", type=Path, metavar="FILE.csv")
    add("--random", type=int, default=0, metavar="N", help="also N generated layers")
    add("--seed", type=int, default=0, metavar="S", help="of the generated layers")
    add("--family", type=names, default=[], metavar="F,..", help="only these families")
    add("--network", type=names, default=[], metavar="N,..", help="only these networks")
    add("--match", default="", metavar="REGEX", help="only rows that match, as printed or as CSV")
    add(
        "--isa",
        type=str.lower,
        choices=("auto", "avx512", "avx2", "neon", "simde"),
        default=os.environ.get("CONVPOOL_ISA") or "auto",
        help="caps oneDNN too",
    )
    add("--threads", type=int, default=1, metavar="N")
    add("--layout", type=str.lower, choices=LAYOUTS, help="in place of each row's own")
    add("--data", type=str.lower, choices=DATA, default=DATA[0], help="what the tensors hold")
    add("--dtype", type=str.lower, choices=DTYPE_BYTES, default="f32", help="of our side")
    add("--precision", type=str.lower, choices=("full", "reduced"), default="full")
    add(
        "--simulate",
        type=counts,
        default=[],
        metavar="N,..",
        help="model 2 to 1024 workers, with no peer",
    )
    add("--csv", type=Path, metavar="OUT", help="also write the rows with their times")
    add("--contenders", type=Path, metavar="OUT", help="also write each forced choice's time")
    add("--algorithm", metavar="NAME", help="force our convolution algorithm")
    add("--tile", type=tile, metavar="AxBxC", help="force the Winograd tile of the last axes")
    add("--budget", type=float, default=1, metavar="X", help="scale the time spent on each row")
    add("--verbose", action="store_true", help="list every contender, and the command behind a row")
    add("--no-build", action="store_true", help="use the last build as it is")
    add("--program", default=str(PROGRAM), help="another build of time_layer")
    rivals = parser.add_mutually_exclusive_group()
    for flag, value, text in (
        ("--no-peer", "none", "time only our side, unchecked"),
        ("--sweep", "forced", "set the cost model's choice against each algorithm and tile"),
    ):
        rivals.add_argument(flag, dest="rivals", action="store_const", const=value, help=text)
    parser.set_defaults(rivals="peers")
    options = parser.parse_args()
    if not options.files and options.random <= 0:
        parser.error("give a workload file, or --random with a count above 0")

    cores = len(os.sched_getaffinity(0))
    if not 1 <= options.threads <= cores:
        parser.error(f"--threads is {options.threads}; this process may use 1 to {cores} cores")
    if options.simulate:
        if options.threads > 1 or options.rivals == "forced" or cores < 2:
            parser.error("--simulate needs two cores, and goes with neither --threads nor --sweep")
        options.rivals = "none"
    if not 0 <= options.budget <= 1000:
        parser.error(f"--budget is {options.budget}; must be from 0 to 1000")
    try:
        options.match = re.compile(options.match)
    except re.error as error:
        parser.error(f"--match: {error}")
    return options


def select(rows: list[Row], options: argparse.Namespace) -> list[Row]:
    for column in ("family", "network"):
        wanted, known = getattr(options, column), {getattr(row, column) for row in rows}
        if unknown := [name for name in wanted if name not in known]:
            raise WorkloadError(f"no {column} {unknown[0]}; there are {', '.join(sorted(known))}")
    chosen = [
        row
        for row in rows
        if row.family in (options.family or [row.family])
        and row.network in (options.network or [row.network])
        and any(map(options.match.search, (str(row), ",".join(row.cells().values()))))
        and (row.layer.is_conv or options.rivals != "forced")
    ]
    if not chosen:
        raise WorkloadError("no row to time")
    return chosen


def measure_all(rows: list[Row], options: argparse.Namespace) -> report.Results:
    """Prints each row as it is done. Failed rows are left out of the result."""
    measured: dict[tuple[Layer, str], Measurement] = {}
    results = []
    for number, row in enumerate(rows, 1):
        plain = row.layout == "blocked" and row.family in PLAIN_FAMILIES
        key = (row.layer, "any" if plain else row.layout)
        progress = f"{number}/{len(rows)}"
        try:
            if key not in measured:
                measured[key] = measure(*key, options)
        except MeasureError as error:
            print(f"{progress:>7} {report.label(row)} FAILED: {error}")
        else:
            results.append((row, measured[key]))
            report.print_row(progress, row, measured[key], options)
        sys.stdout.flush()
    return results


def write_csv(file: TextIO, results: report.Results) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow([*COLUMNS, "layout", "ours_us", "peer_us", "peer", "algorithm", "error"])
    for row, m in results:
        alone = m.rival is m.ours
        peer = ("", "") if alone else (m.rival.us, m.rival.name)
        error = "" if alone else m.ours.l2_error
        writer.writerow([*row.cells().values(), m.ours.us, *peer, m.ours.name, error])


def write_contenders(file: TextIO, results: report.Results, dtype: str) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow([*COLUMNS, "layout", "dtype", "us", "algorithm"])
    for row, m in results:
        forced = (c for c in m.contenders if c.side == "forced")
        writer.writerows([*row.cells().values(), dtype, c.us, c.name] for c in forced)


def open_output(path: Path | None, workloads: list[Path]) -> TextIO:
    if path and path.exists() and any(map(path.samefile, workloads)):
        raise WorkloadError(f"the output would overwrite the workload {path}")
    return open(path or os.devnull, "w", newline="", encoding="utf-8")


def compare(options: argparse.Namespace) -> int:
    """Returns how many rows failed."""
    rows = [row for path in options.files for row in read_workload(path)]
    rows += generate(options.random, options.seed, options.family)
    rows = [dataclasses.replace(row, layout=options.layout or row.layout) for row in rows]
    chosen = select(rows, options)
    layouts = {row.layout for row in chosen}
    options.layout = layouts.pop() if len(layouts) == 1 else "mixed"
    with (
        open_output(options.csv, options.files) as output,
        open_output(options.contenders, options.files) as contenders,
    ):
        report.print_heading(options)
        results = measure_all(chosen, options)
        write_csv(output, results)
        write_contenders(contenders, results, options.dtype)
    if results:
        missing = set(rows) - {row for row, _ in results}
        whole = {row.network for row in rows} - {row.network for row in missing}
        report.print_summary(results, whole, options)
    return len(chosen) - len(results)


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        if failed := compare(parse_options()):
            sys.exit(f"compare: {failed} row(s) failed")
    except (WorkloadError, OSError) as error:
        sys.exit(f"compare: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
