"""Times target="auto" beside each fixed choice that this machine has, from Python."""

import argparse
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.engines import Engine, Settings
from bench.measure import time_engines
from bench.results import format_line, format_number, losses_agree
from bench.worker import Worker
from bench.workload import Workload
from bench.workloads import GROUPS, select

WORKLOADS = [
    *GROUPS["dense"],
    *GROUPS["images"],
    *GROUPS["sequences"],
    *(name for name in GROUPS["equations"] if name.startswith("ude")),
]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.auto", description=__doc__)
    add = parser.add_argument
    add("workloads", nargs="*", default=WORKLOADS, metavar="WORKLOAD", help="as for ./dev bench")
    add("--steps", action="store_true", help="a call for each step, in place of one fit")
    add("--explain", action="store_true", help="also print what auto measured")
    add("--seconds", type=float, default=1, help="for each choice and workload (default: 1)")
    add("--rounds", type=int, default=7, help="turns that this time is split into (default: 7)")
    add("--build", type=Path, default=os.environ.get("SMALLNN_BUILD", "build"))
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error(f"--rounds is {arguments.rounds}, but must be at least 1")
    try:
        arguments.workloads = [make for name in arguments.workloads for make in select(name)]
    except ValueError as error:
        parser.error(str(error))
    return arguments


def choices(*, steps: bool) -> list[Engine]:
    """Auto comes last. Every tensor is on the host."""
    cores = len(os.sched_getaffinity(0))
    counts = sorted({cores, *(1 << power for power in range(cores.bit_length()))})
    return [
        *(
            Engine(f"threads={n}", "smallnn_targets", "on_cpu", arguments=(n, steps))
            for n in counts
        ),
        Engine("cuda", "smallnn_targets", "on_cuda", arguments=(cores, steps)),
        Engine("auto", "smallnn_targets", "on_auto", arguments=(cores, steps)),
    ]


def compare(
    workloads: Sequence[Callable[[], Workload]], settings: Settings, arguments: argparse.Namespace
) -> Iterator[bool]:
    """Prints a line for each workload, and yields whether its losses agree."""
    engines = choices(steps=arguments.steps)
    print(format_line("workload", "auto's choice", [*(x.name for x in engines), "/ best"]))
    with ExitStack() as stack:
        workers = {engine: stack.enter_context(Worker(engine)) for engine in engines}

        def on_error(engine: Engine, error: Exception) -> None:
            if engine.name != "cuda":
                raise error
            print(f"cuda is left out: {error}", file=sys.stderr)
            del workers[engine]

        for make in workloads:
            workload = make()
            timings = time_engines(
                workload,
                [*workers.values()],
                settings,
                arguments.rounds,
                arguments.seconds,
                on_error,
            )
            *fixed, auto = timings.values()
            explanation = workers[engines[-1]].explain()
            cells = [format_number(timings[x].step_us) if x in timings else "-" for x in engines]
            cells.append(f"{auto.step_us / min(timing.step_us for timing in fixed):.2f}x")
            choice = explanation.splitlines()[0].rpartition(": ")[2]
            print(format_line(workload.name, choice, cells), flush=True)
            if arguments.explain:
                print(explanation, flush=True)
            yield all(losses_agree(auto, timing, workload) for timing in fixed)


def main() -> None:
    arguments = parse_arguments()
    # The choices share their code, and auto finds nothing remembered.
    with TemporaryDirectory() as cache:
        settings = Settings(arguments.build.resolve(), cache=Path(cache))
        agreements = [*compare(arguments.workloads, settings, arguments)]
    if not all(agreements):
        sys.exit("bench: error: the choices' losses differ")


if __name__ == "__main__":
    main()
