"""Compares measurements, and lays them out as a table."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.engines import PEERS, Engine
from bench.measure import Limits, Timing
from bench.workload import Workload


@dataclass(frozen=True)
class Result:
    """One way of running smallnn on one workload."""

    workload: str
    engine: str
    timing: Timing
    peers: dict[str, Timing]
    speedups: dict[str, float]
    limits: Limits
    gflops: float
    share_of_peak: float
    over_floor: float
    losses_agree: bool | None  # None if there is nothing to compare with


def losses_agree(ours: Timing, theirs: Timing, workload: Workload, *, tf32: bool = False) -> bool:
    # Engines differ only in rounding, but that can flip a relu, and training amplifies it.
    tolerance = max(workload.tolerance, 1e-3 * tf32) + 4e-6 * workload.steps_per_epoch
    pairs = zip(ours.first_losses, theirs.first_losses, strict=True)
    return all(math.isfinite(a) and math.isclose(a, b, rel_tol=tolerance) for a, b in pairs)


def compare(
    workload: Workload, engine: Engine, timings: Mapping[Engine, Timing], limits: Limits
) -> Result:
    timing = timings[engine]
    peers = {name: timings[peer] for name, peer in PEERS.items() if peer in timings}
    checks = [
        losses_agree(timing, theirs, workload)
        for other, theirs in timings.items()
        if other != engine and other.keeps_order and engine.keeps_order
    ]
    gflops = workload.flops / timing.step_us / 1e3
    return Result(
        workload.name,
        engine.name,
        timing,
        peers,
        speedups={name: peer.step_us / timing.step_us for name, peer in peers.items()},
        limits=limits,
        gflops=gflops,
        share_of_peak=gflops / limits.peak_gflops,
        over_floor=timing.step_us / limits.floor_us,
        losses_agree=all(checks) if checks else None,
    )


def read_peers(path: Path, threads: int) -> dict[str, dict[Engine, Timing]]:
    """By workload, from a saved run."""
    run = json.loads(path.read_text())
    if run["threads"] != threads:
        raise ValueError(f"{path} was timed with --threads {run['threads']}, not {threads}")
    return {
        result["workload"]: {PEERS[name]: Timing(**x) for name, x in result["peers"].items()}
        for result in run["results"]
    }


def format_number(value: float) -> str:
    """To three figures, without an exponent."""
    return f"{value:,.{max(0, 2 - math.floor(math.log10(value or 1)))}f}"


def format_line(workload: str, engine: str, cells: Sequence[str]) -> str:
    return f"{workload:<20}{engine:<16}" + "".join(f"{cell:>10}" for cell in cells)


def format_result(result: Result, previous: Result | None) -> str:
    """With a header, unless the previous row has the same peers."""
    with_header = not previous or [*previous.peers] != [*result.peers]
    cells = {"us/step": format_number(result.timing.step_us)}
    for name, peer in result.peers.items():
        cells[f"{name} us"] = format_number(peer.step_us)
        cells[f"vs {name}"] = f"{format_number(result.speedups[name])}x"
    cells |= {
        "GFLOP/s": format_number(result.gflops),
        "of peak": f"{result.share_of_peak:.0%}",
        "floor us": format_number(result.limits.floor_us),
        "of floor": f"{result.over_floor:.2f}x",
        "compile": f"{result.timing.compile_seconds:.2f} s",
        "loss": f"{result.timing.first_losses[0]:#.6g}",
        "check": {True: "agrees", False: "DIFFERS", None: "-"}[result.losses_agree],
    }
    if not result.gflops:  # An adaptive solver's work is unknown.
        cells |= dict.fromkeys(("GFLOP/s", "of peak", "floor us", "of floor"), "-")
    lines = [format_line("workload", "engine", [*cells])] if with_header else []
    lines.append(format_line(result.workload, result.engine, [*cells.values()]))
    if result.losses_agree is False:
        timings = {result.engine: result.timing, **result.peers}
        lines += [f"  first losses of {name}: {t.first_losses}" for name, t in timings.items()]
    return "\n".join(lines)
