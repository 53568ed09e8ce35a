"""Times one layer by running time_layer, in a process of its own."""

import json
import os
import shlex
import signal
import subprocess
import sys
from argparse import Namespace
from dataclasses import dataclass

from workloads import Layer

ROUND_SECONDS = 0.08
DATA = ("uniform", "heat_map", "spectrogram", "denormal_inputs", "denormal_weights")
ONEDNN_CAPS = {"avx2": "AVX2", "simde": "SSE41"}
# Relative L2 error, and largest error over largest output. In float32 they are twice the library's
# own bounds, because the other result is rounded too. float16 adds half a unit in the last place.
# int8 is checked against float32 on the same values, and so adds its rounding and saturation.
TOLERANCES = {
    "f32": (1e-5, 4e-5),
    "f16": (4e-4, 6e-4),
    "bf16": (2.5e-3, 1.5e-2),
    "i8": (5e-2, 0.4),
}
REDUCED_TOLERANCES = (3e-3, 1.5e-2)
# A peer in bfloat16 may have its operands rounded as well as its result. Without VNNI, one in int8
# saturates its pairs of products.
PEER_SLACK = {" bf16 ": 2, " u8 ": 20}
DTYPE_BYTES = {"f32": 4, "f16": 2, "bf16": 2, "i8": 1}


class MeasureError(Exception):
    """The layer was refused, crashed or came out wrong."""


@dataclass(frozen=True)
class Contender:
    side: str
    name: str
    us: float
    l2_error: float
    max_error: float
    plan_us: float
    pack_us: float
    workspace_bytes: int


@dataclass(frozen=True)
class Simulation:
    """Our side on more workers than there are cores, modelled from the time of each task."""

    workers: int
    alone_us: float
    work_us: float
    makespan_us: float
    parallel_for_us: float
    tasks: int
    parallel_fors: int
    workspace_bytes: int

    @property
    def work(self) -> float:
        return self.work_us / self.alone_us

    @property
    def efficiency(self) -> float:
        return self.alone_us / self.makespan_us / self.workers


@dataclass(frozen=True)
class Measurement:
    command: str
    src_elements: int
    dst_elements: int
    contenders: list[Contender]
    simulations: list[Simulation]

    @property
    def ours(self) -> Contender:
        return min((c for c in self.contenders if c.side == "ours"), key=lambda c: c.us)

    @property
    def rival(self) -> Contender:
        """The fastest peer or forced choice; ours where there is none."""
        rivals = (c for c in self.contenders if c.side in ("peer", "forced"))
        return min(rivals, key=lambda c: c.us, default=self.ours)

    @property
    def gain(self) -> float | None:
        """The time of our float32 over ours, if both ran."""
        times = [c.us for c in self.contenders if c.side == "float32"]
        return min(times) / self.ours.us if times else None

    @property
    def ratio(self) -> float:
        return self.rival.us / self.ours.us


def measure(layer: Layer, layout: str, options: Namespace) -> Measurement:
    rank = len(layer.size)
    settings = layer.cells() | {
        "layout": layout,
        "dtype": options.dtype,
        "precision": options.precision,
        "data": options.data,
        "isa": options.isa,
        "threads": options.threads,
        "algorithm": options.algorithm or ("winograd" if options.tile else "auto"),
        "tile": "x".join((["0"] * rank + (options.tile or "0").split("x"))[-rank:]),
        "simulate": ",".join(map(str, options.simulate)),
        "rivals": options.rivals,
        "seconds": ROUND_SECONDS * options.budget,
    }
    variables = {"OMP_NUM_THREADS": str(options.threads)}
    if options.isa in ONEDNN_CAPS:
        variables["ONEDNN_MAX_CPU_ISA"] = ONEDNN_CAPS[options.isa]
    if options.rivals == "forced":
        # Hundreds of packed weights come and go. Reusing their memory saves page faults.
        variables |= {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**32)}
    arguments = [options.program, *(f"{name}={value}" for name, value in settings.items())]
    command = shlex.join([*(f"{name}={value}" for name, value in variables.items()), *arguments])
    defaults = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("OMP_", "GOMP_", "ONEDNN_", "DNNL_", "CONVPOOL_ISA"))
    }
    done = subprocess.run(
        arguments, env=defaults | variables, capture_output=True, text=True, check=False
    )
    if done.returncode < 0:
        raise MeasureError(f"{signal.strsignal(-done.returncode)}\n    {command}")
    if done.returncode:
        raise MeasureError(done.stderr.strip())

    report = json.loads(done.stdout)
    contenders = [Contender(**entry) for entry in report["contenders"]]
    if not any(c.side == "ours" for c in contenders):
        raise MeasureError(f"{settings['algorithm']} accepts this layer in no layout")
    reduced = options.precision == "reduced"
    l2_limit, max_limit = REDUCED_TOLERANCES if reduced else TOLERANCES[options.dtype]
    for c in contenders:
        slack = next((factor for mark, factor in PEER_SLACK.items() if mark in c.name), 1)
        if c.l2_error > slack * l2_limit or c.max_error > slack * max_limit:
            fault = (
                f"wrong result: {c.name} differs from {contenders[0].name} by {c.l2_error:.1e} "
                f"(L2) and {c.max_error:.1e} (largest)"
            )
            if c.side != "peer":
                raise MeasureError(f"{fault}\n    {command}")
            print(f"a peer's {fault}; its time still counts", file=sys.stderr)
    return Measurement(
        command,
        report["src_elements"],
        report["dst_elements"],
        contenders,
        [Simulation(**entry) for entry in report["simulations"]],
    )
