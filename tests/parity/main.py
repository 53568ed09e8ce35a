"""Runs one suite on each ISA. scripts/parity starts it in the suite's environment."""

from __future__ import annotations

import argparse
import importlib
import multiprocessing
import re
import sys
from collections import Counter
from typing import Any

import convpool
from case import Case, difference
from draw import Draw
from emulator import Emulator

ISAS = ["avx512", "avx2", "neon", "simde"]


def failure(case: Case, runner: convpool.Runner) -> str | None:
    try:
        actual = case.run(runner)
    except ValueError as error:
        declined = isinstance(error, convpool.UnsupportedError)
        return None if declined and case.expected is None else str(error)
    if case.expected is None:
        return "computed what it should decline"
    return difference(actual, case.expected, case)


def native_runner(isa: str, algorithms: Counter[str]) -> convpool.Runner:
    def run(problem: convpool.Problem) -> convpool.Array:
        name = problem.algorithm(isa)
        operands = "".join(re.findall(r" in \w+", name))
        algorithms[f"{problem.operator} {name.split()[0]}{operands}"] += 1
        return convpool.compute(problem, isa)

    return run


def run_suite(options: argparse.Namespace, running: Any) -> None:
    algorithms: Counter[str] = Counter()
    runners: dict[str, convpool.Runner] = {}
    for isa in [options.isa] if options.isa else ISAS:
        if isa == "neon" and options.emulator:
            runners[isa] = Emulator(options.emulator)
        elif options.isa or convpool.isa_available(isa):
            runners[isa] = native_runner(isa, algorithms)

    suite = importlib.import_module(f"suite_{options.suite}")
    indices = range(suite.COUNT) if options.case is None else [options.case]
    failed = declined = 0
    for index in indices:
        command = f"scripts/parity --suite {options.suite} --seed {options.seed} --case {index}"
        running.value = command.encode()
        draw = Draw(f"{options.suite} {options.seed} {index}")
        case = suite.make(draw, index)
        case.reduced = options.suite != "onnx" and draw.chance(0.2)
        declined += case.expected is None
        for isa, runner in runners.items():
            reproducer = f"{command} --isa {isa}  # {case}"
            running.value = reproducer.encode()
            if reason := failure(case, runner):
                print(f"{reproducer}: {reason}", flush=True)
                failed += 1
    running.value = b""

    print(f"{len(indices)} cases against {suite.AGAINST}, on {', '.join(runners)}")
    if declined:
        print(f"  to be declined as unsupported: {declined} cases")
    print("  chosen:", ", ".join(f"{name} {n}" for name, n in sorted(algorithms.items())))
    print(f"{options.suite}: {len(indices) * len(runners) - failed} passed, {failed} failed")
    sys.exit(failed > 0)


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/parity")
    parser.add_argument("--suite", required=True)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--case", type=int)
    parser.add_argument("--isa", choices=ISAS)
    parser.add_argument("--emulator", help="emulated.c, built for aarch64")

    # In a process of its own, so that a crash too gets its reproducer.
    running = multiprocessing.Array("c", 4096, lock=False)
    worker = multiprocessing.Process(target=run_suite, args=(parser.parse_args(), running))
    worker.start()
    worker.join()
    if running.value:
        print(f"{running.value.decode()}: ended with status {worker.exitcode}")
    return int(worker.exitcode != 0)


if __name__ == "__main__":
    sys.exit(main())
