"""Checks the innermost multiply loops for vector spills and calls, and models NEON's."""

import argparse
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from disassembly import BRANCH, Function, functions

KERNELS = (
    "product/gemm",
    "product/dot",
    "product/lanewise",
    "product/planar",
    "depthwise/pixelwise",
    "depthwise/sliding",
    "depthwise/stream",
)
# Nine weights leave too few of 16 registers, and taking fewer rows at a time is slower still.
MAY_SPILL = {("avx2", "stream.c.o"), ("simde", "stream.c.o")}
# The 128-bit FMA pipes of each core.
MODELLED_CORES = {"neoverse-n1": 2, "neoverse-v2": 4}
ITERATIONS = 100

# Baseline x86 has no FMA, so the portable back end multiplies and adds.
MULTIPLY = re.compile(
    r"vfmadd\d+ps|mulps|fmla|v?pmaddwd|(\{vex\}\s+)?vpdp(wssd|busd)|vdpbf16ps|smlal|u?sdot|\w+mmla"
)
CALL = re.compile(r"(callq?|blr?)\s")
VECTOR_REGISTER = re.compile(r"%[xyz]mm|\b[qdsv]\d+\b")
SETS_FRAME_POINTER = re.compile(r"movq %rsp, %rbp|(mov|add) x29, sp")


@dataclass(frozen=True)
class Loop:
    function: str
    body: list[str]
    multiplies: int
    spills: int
    calls: int


def multiply_loops(function: Function) -> list[Loop]:
    framed = any(map(SETS_FRAME_POINTER.match, function.instructions.values()))
    stack = re.compile(r"\(%rsp|\[sp" + r"|\(%rbp|\[x29" * framed)
    return [
        Loop(
            function.name,
            body,
            multiplies=sum(bool(MULTIPLY.match(text)) for text in body),
            spills=sum(bool(stack.search(text) and VECTOR_REGISTER.search(text)) for text in body),
            calls=sum(bool(CALL.match(text)) for text in body),
        )
        for body in function.innermost_loops(holding=MULTIPLY)
    ]


def modelled_use(loop: Loop, core: str) -> float:
    """The share of the FMA pipes' cycles, if every instruction runs and each load hits L1."""
    lines = [
        re.sub(r"0x\w+ <.*", "head", text) if BRANCH.match(text) else text for text in loop.body
    ]
    report = subprocess.check_output(
        [
            "llvm-mca-22",
            "-mtriple=aarch64",
            f"-mcpu={core}",
            "-mattr=+bf16,+i8mm",
            f"-iterations={ITERATIONS}",
        ],
        input="\n".join(["head:", *lines]),
        text=True,
    )
    cycles = int(re.findall(r"Total Cycles:\s+(\d+)", report)[0])
    return loop.multiplies * ITERATIONS / MODELLED_CORES[core] / cycles


def check(isa: str, path: Path, verbose: bool) -> bool:
    """Prints the file's faulty loops, and its main one."""
    loops = [loop for function in functions(path) for loop in multiply_loops(function)]
    may_spill = (isa, path.name) in MAY_SPILL
    faulty = [loop for loop in loops if loop.calls or (loop.spills and not may_spill)]
    print(
        f"{isa} {path.name}: {len(loops)} loops, {len(faulty)} faulty" + " (may spill)" * may_spill
    )
    # The loop for the interior has many multiplies and little else.
    main = max(loops, key=lambda loop: loop.multiplies**3 / len(loop.body) ** 2, default=None)
    for loop in sorted(loops, key=lambda loop: (loop.function, loop.multiplies)):
        notable = loop is main or loop in faulty
        if not (verbose or notable):
            continue
        cores = MODELLED_CORES if isa.startswith("neon") else {}
        if any("mmla" in text for text in loop.body):
            cores = {"neoverse-v2": 4}
        print(
            f"  {loop.function:28} {loop.multiplies:3} multiplies in {len(loop.body):3} "
            f"instructions, {loop.spills} spills, {loop.calls} calls"
            + "".join(f"; {core} {modelled_use(loop, core):.0%}" for core in cores)
        )
        if verbose and notable:
            print("".join(f"      {text}\n" for text in loop.body), end="")
    return bool(loops) and not faulty


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/hot-loops", description=__doc__)
    parser.add_argument("objects", nargs="+", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--verbose", action="store_true", help="list all loops, and show the code")
    options = parser.parse_args()
    outcomes = [
        check(folder.stem.removeprefix("convpool_"), path, options.verbose)
        for folder in options.objects
        for path in (folder / f"arch/kernels/{kernel}.c.o" for kernel in KERNELS)
        if path.exists()
    ]
    print("Percentages are the use of the FMA pipes as llvm-mca models it, not measurements.")
    if not all(outcomes):
        sys.exit("hot-loops: a kernel has spills, calls or no multiply loop")


if __name__ == "__main__":
    main()
