"""Times smallnn beside PyTorch, JAX and ONNX Runtime. Fails if their losses differ."""

import argparse
import json
import os
import sys
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack
from dataclasses import asdict
from functools import cache
from pathlib import Path
from statistics import median
from subprocess import CalledProcessError

from bench.binding import SmallnnError
from bench.engines import OURS, PEERS, TRAINERS, Engine, Settings
from bench.measure import measure_limits, measure_memory, time_engines
from bench.results import Result, compare, format_result, read_peers
from bench.summary import format_summary
from bench.worker import Worker
from bench.workload import Workload
from bench.workloads import GROUPS, NAMED, PATTERNS, select


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    add = parser.add_argument
    add(
        "workloads",
        nargs="*",
        default=["named"],
        metavar="WORKLOAD",
        help=f"{', '.join(NAMED)} (the default), any {', '.join(PATTERNS)},"
        f" or a group: {', '.join(GROUPS)}",
    )
    add("--threads", type=int, default=1, metavar="N", help="cores for each engine (default: 1)")
    add(
        "--cpu",
        default="native",
        metavar="NAME",
        help="smallnnc's --cpu, where Python does not run the step",
    )
    add("--also", action="append", default=[], choices=TRAINERS, help="train this way too")
    peers = parser.add_mutually_exclusive_group()
    peers.add_argument("--peer", action="append", choices=PEERS, help="only this peer")
    peers.add_argument("--alone", action="store_true", help="no peers, and no memory figures")
    peers.add_argument(
        "--peers-from", type=Path, metavar="FILE", help="reuse the peers' times of a --save"
    )
    add("--seconds", type=float, default=1.5, help="for each engine and workload (default: 1.5)")
    add("--rounds", type=int, default=9, help="turns that this time is split into (default: 9)")
    add("--no-memory", action="store_true", help="leave out the memory figures")
    add("--cache", type=Path, metavar="FOLDER", help="let the ways in from Python share their code")
    add("--json", action="store_true", help="print JSON instead of the table")
    add("--save", type=Path, metavar="FILE", help="also write the JSON here, for bench.chart")
    add(
        "--build",
        type=Path,
        default=os.environ.get("SMALLNN_BUILD", "build"),
        help="the build folder (default: $SMALLNN_BUILD, or build)",
    )

    arguments = parser.parse_args()
    cores = len(os.sched_getaffinity(0))
    if not 1 <= arguments.threads <= cores:
        parser.error(f"--threads is {arguments.threads}, but must be from 1 to {cores} here")
    if arguments.rounds < 1:
        parser.error(f"--rounds is {arguments.rounds}, but must be at least 1")
    try:
        arguments.workloads = [make for name in arguments.workloads for make in select(name)]
    except ValueError as error:
        parser.error(str(error))
    return arguments


def choose_engines(
    workload: Workload, arguments: argparse.Namespace
) -> tuple[list[Engine], list[Engine]]:
    """Ours, and the peers."""
    also = arguments.also if workload.loss else []
    wanted = [] if arguments.alone or arguments.peers_from else arguments.peer or PEERS
    ours = [engine for name, engine in OURS.items() if name in (*workload.engines, *also)]
    return ours, [PEERS[name] for name in workload.peers if name in wanted]


def run(arguments: argparse.Namespace) -> list[Result]:
    settings = Settings(
        arguments.build.resolve(), arguments.threads, arguments.cpu, cache=arguments.cache
    )
    saved_peers = read_peers(arguments.peers_from, settings.threads) if arguments.peers_from else {}
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: settings.threads])
    results: list[Result] = []
    memory = {}
    with ExitStack() as stack:
        worker_for = cache(lambda engine: stack.enter_context(Worker(engine)))
        for make in arguments.workloads:
            workload = make()
            ours, peers = choose_engines(workload, arguments)
            workers = [worker_for(engine) for engine in ours + peers]
            timings = time_engines(workload, workers, settings, arguments.rounds, arguments.seconds)
            timings |= saved_peers.get(workload.name, {})
            limits = measure_limits(workload, settings)
            for engine in ours:
                result = compare(workload, engine, timings, limits)
                if not arguments.json:
                    print(format_result(result, results[-1] if results else None), flush=True)
                results.append(result)
            if not (arguments.alone or arguments.no_memory):
                memory[workload.name] = measure_memory(workload, settings)

    heading = {"threads": settings.threads, "cpu": settings.cpu, "peak_rss_mb": memory}
    report = json.dumps(heading | {"results": [asdict(result) for result in results]}, indent=2)
    if arguments.save:
        arguments.save.write_text(report + "\n")
    if arguments.json:
        print(report)
        return results
    peak = median(result.limits.peak_gflops for result in results)
    print(f"\nFMA peak of {settings.threads} core(s): {peak:.0f} GFLOP/s")
    print(format_summary([asdict(result) for result in results]), end="")
    for name, megabytes in memory.items():
        sizes = ", ".join(f"{size:.0f} MB from {model}" for model, size in megabytes.items())
        print(f"smallnn-run's peak RSS on {name}: {sizes}")
    return results


def main() -> None:
    try:
        results = run(parse_arguments())
    except (BrokenExecutor, CalledProcessError, OSError, SmallnnError, ValueError) as error:
        sys.exit(f"bench: error: {error}")
    if any(result.losses_agree is False for result in results):
        sys.exit("bench: error: the engines' losses differ")


if __name__ == "__main__":
    main()
