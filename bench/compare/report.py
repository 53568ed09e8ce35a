"""Prints measurements and their summary."""

from argparse import Namespace
from statistics import fmean, geometric_mean

import targets
from measure import DTYPE_BYTES, Measurement
from workloads import Row

Results = list[tuple[Row, Measurement]]
WORST_ROWS = 8


def print_heading(options: Namespace) -> None:
    print(
        f"layout {options.layout}, {options.dtype}, {options.precision} precision,"
        f" isa {options.isa}, {options.threads} thread(s)"
    )
    if options.rivals == "peers" and options.isa in ("avx2", "simde"):
        print("ONNX Runtime cannot be capped: it is left out if this CPU has a better ISA")
    rival = {"peers": "peer_us", "forced": "best_us", "none": ""}[options.rivals]
    error = "error" * (options.rivals == "peers")
    print(
        f"{'':7} {'network':14} {'family':12} {'layer':36} {'layout':7} {'ours_us':>10} "
        f"{rival:>10} {'ratio' * bool(rival):>6} {'rate':>10} {error:>7}  algorithm"
    )


def rate(row: Row, m: Measurement, dtype: str) -> str:
    if row.layer.is_conv:
        return f"{row.layer.flops(m.src_elements, m.dst_elements) / m.ours.us / 1e3:.0f} GF/s"
    moved = (m.src_elements + m.dst_elements) * DTYPE_BYTES[dtype]
    return f"{moved / m.ours.us / 1e3:.0f} GB/s"


def label(row: Row) -> str:
    return f"{row.network[:14]:14} {row.family[:12]:12} {row.layer!s:36} {row.layout:7}"


def print_row(progress: str, row: Row, m: Measurement, options: Namespace) -> None:
    versus, error = "", ""
    if options.rivals != "none":
        versus = f"{m.rival.us:10.2f} {m.ratio:6.2f}"
    if options.rivals == "peers":
        error = f"{m.ours.l2_error:.1e}"
    better = options.rivals == "forced" and m.rival.name != m.ours.name and m.ratio < 1
    print(
        f"{progress:>7} {label(row)} {m.ours.us:10.2f} {versus:17} "
        f"{rate(row, m, options.dtype):>10} {error:7}  {m.ours.name}"
        + f"; best: {m.rival.name}"
        * better
    )
    for s in m.simulations:
        print(
            f"{s.workers:32} workers, modelled: {s.makespan_us:10.1f} us,"
            f" efficiency {s.efficiency:4.0%}, work {s.work:.2f},"
            f" {s.tasks} tasks in {s.parallel_fors} parallel_for"
        )
    if options.verbose:
        for c in sorted(m.contenders, key=lambda c: c.us):
            print(f"{c.us:83.2f}  {c.side}: {c.name}, error {c.l2_error:.1e}")
        print(f"    {m.command}")


def verdict(ratio: float, target: float | None, share: float) -> str:
    if target is None:
        return ""
    return f"{target * share:7.2f}" + "  MISSED" * (ratio < target * share)


def column(options: Namespace) -> str:
    """Which of the targets apply."""
    if options.dtype in ("f32", "f16"):
        return "bf16" if options.precision == "reduced" else "f32"
    return str(options.dtype)


def target_share(options: Namespace) -> float:
    """Other layouts, AVX2, float16 and reduced precision have to reach 90% of each target."""
    main_path = options.layout == "blocked" and options.isa != "avx2"
    return 1 if main_path and options.dtype == column(options) else 0.9


def family_verdict(
    group: targets.Group, ratio: float, gain: float, results: Results, options: Namespace
) -> str:
    target, share = group.target_in(options.layout, column(options)), target_share(options)
    if target and column(options) == "bf16" and group.family in targets.DENSE_FAMILIES:
        if options.isa == "avx2":
            return verdict(gain, targets.AVX2_GAIN, 1) + " (gain)"
        if not any("_bf16" in c.name for _, m in results for c in m.contenders):
            target *= targets.WITHOUT_BFLOAT16
    if column(options) == "i8" and options.isa == "avx2":
        return verdict(ratio, 1 if group.family in targets.DENSE_FAMILIES else None, 1)
    return verdict(ratio, target, share)


def print_families(results: Results, options: Namespace) -> None:
    """A gain is the time of our own float32 over ours."""
    gains = targets.grouped([(row, m.gain) for row, m in results if m.gain])
    print(
        f"\n{'family':26} {'rows':>5} {'geomean':>8} {'worst':>7}"
        f" {'gain' * bool(gains):>6} {'target':>7}"
    )
    for group, ratios in targets.grouped([(row, m.ratio) for row, m in results]).items():
        mean, gain = geometric_mean(ratios), geometric_mean(gains.get(group, [1]))
        outcome = family_verdict(group, mean, gain, results, options)
        print(
            f"{group!s:26} {len(ratios):5} {mean:8.2f} {min(ratios):7.2f}"
            f" {f'{gain:.2f}' * bool(gains):>6} {outcome}"
        )


def print_networks(results: Results, whole: set[str], options: Namespace) -> None:
    print(
        f"\n{'network':26} {'layers':>6} {'pack_ms':>8} {'ours_ms':>9}"
        + f" {'peer_ms':>9} {'ratio':>6} {'target':>7}" * (options.rivals == "peers")
    )
    for network in dict.fromkeys(row.network for row, _ in results):
        own = [(row.count, m) for row, m in results if row.network == network]
        ours = sum(count * m.ours.us for count, m in own) / 1e3
        peer = sum(count * m.rival.us for count, m in own) / 1e3
        pack = sum(count * m.ours.pack_us for count, m in own) / 1e3
        name, target = network, targets.NETWORKS.get(network) if column(options) == "f32" else None
        if network not in whole:
            name, target = f"{network} (part)", None
        outcome = verdict(peer / ours, target, target_share(options))
        print(
            f"{name:26} {sum(count for count, _ in own):6} {pack:8.1f} {ours:9.3f}"
            + f" {peer:9.3f} {peer / ours:6.2f} {outcome}" * (options.rivals == "peers")
        )


def print_worst(results: Results) -> None:
    counts = (
        f"{sum(m.ratio < floor for _, m in results)} below {floor}"
        for floor in (targets.SLOWEST_LAYER, targets.CLIFF)
    )
    print(f"\nworst of {len(results)} rows ({', '.join(counts)})")
    for row, m in sorted(results, key=lambda result: result[1].ratio)[:WORST_ROWS]:
        print(f"{m.ratio:7.2f} {label(row)} {m.ours.name} against {m.rival.name}")


def print_losses(results: Results) -> None:
    """How much longer the cost model's choice takes than the best forced one."""
    # Two timings of one plan differ only by noise.
    losses = [(row, max(0, 1 / m.ratio - 1) * (m.ours.name != m.rival.name)) for row, m in results]
    print(f"\n{'loss against the best':26} {'rows':>5} {'mean':>8} {'worst':>7}")
    everything = {"all": [loss for _, loss in losses]}
    for name, values in (*targets.grouped(losses).items(), *everything.items()):
        print(f"{name!s:26} {len(values):5} {fmean(values):8.1%} {max(values):7.1%}")


def print_against_direct(results: Results) -> None:
    times = [
        (m.ours.us / c.us, row)
        for row, m in results
        for c in m.contenders
        if c.side == "forced" and c.name.startswith("direct") and "winograd" in m.ours.name
    ]
    if times:
        worst, row = max(times, key=lambda pair: pair[0])
        mean = geometric_mean(ratio for ratio, _ in times)
        print(
            f"\nWinograd's time over direct's: {mean:.2f} in the mean, {worst:.2f} at worst ({row})"
        )


def print_simulations(results: Results) -> None:
    cost = fmean(m.simulations[0].parallel_for_us for _, m in results)
    print(f"\nmodelled, with {cost:.2f} us for a parallel_for")
    print(
        "workers  over_ms  rows  work: mean worst over  efficiency: mean worst target under    MiB"
    )
    for index, workers in enumerate(s.workers for s in results[0][1].simulations):
        least_us, target = targets.efficiency(workers)
        everything = [m.simulations[index] for _, m in results]
        if not (large := [s for s in everything if s.alone_us > least_us]):
            continue
        work, efficiency = [s.work for s in large], [s.efficiency for s in large]
        print(
            f"{workers:7} {least_us / 1e3:8.1f} {len(large):5}"
            f" {geometric_mean(work):11.2f} {max(work):5.2f}"
            f" {sum(value > targets.MOST_WORK for value in work):4}"
            f" {geometric_mean(efficiency):17.0%}"
            f" {min(efficiency):5.0%} {target:6.0%} {sum(value < target for value in efficiency):5}"
            f" {max(s.workspace_bytes for s in everything) / 2**20:6.0f}"
        )


def print_extremes(results: Results, threads: int) -> None:
    row, m = max(results, key=lambda result: result[1].ours.plan_us)
    print(f"\nlongest planning: {m.ours.plan_us:.1f} us ({row})")
    row, m = max(results, key=lambda result: result[1].ours.workspace_bytes)
    print(f"largest workspace: {m.ours.workspace_bytes / threads / 2**20:.2f} MiB a thread ({row})")


def print_summary(results: Results, whole: set[str], options: Namespace) -> None:
    """`whole` names the networks that have all their rows in `results`."""
    if options.rivals == "forced":
        print_losses(results)
        print_against_direct(results)
    else:
        if options.rivals == "peers":
            print_families(results, options)
        print_networks(results, whole, options)
    if options.rivals != "none":
        print_worst(results)
    if options.simulate:
        print_simulations(results)
    print_extremes(results, options.threads)
