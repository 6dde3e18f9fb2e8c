"""Times the CUDA code beside its peers, and holds it to the goal."""

import os
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace

from bench.check.contents import DENSE_GOAL, WORKLOADS, Goal, Subject
from bench.check.findings import Finding, Report, Verdict, explain, judge
from bench.engines import PEERS, Engine, Settings
from bench.measure import Timing, time_engines
from bench.results import format_line, format_number, losses_agree
from bench.worker import Worker
from bench.workload import Workload
from bench.workloads import select

OURS = Engine("smallnn", "smallnn_packed")
EAGER, JAX = PEERS["torch"], PEERS["jax"]
GRAPH = Engine("torch-graph", "torch_graph")
GRAPH_NHWC = Engine("nhwc-graph", "torch_graph", arguments=(True,))
# Each runs on the workloads that have this peer.
RIVALS = {EAGER: "torch", GRAPH: "torch", GRAPH_NHWC: "nhwc", JAX: "jax"}
KINDS = {"eager PyTorch": [EAGER], "CUDA graphs": [GRAPH, GRAPH_NHWC], "JAX": [JAX]}
ENGINES = [
    OURS,
    *(Engine(f"blocks={n}", OURS.module, arguments=(n,)) for n in (1, 4, 8, 32, 128)),
    Engine("step", OURS.module, "prepare_steps"),
    Engine("queued-step", OURS.module, "prepare_queued_steps", keeps_order=False),
    Engine("cpu", OURS.module, "prepare_on_cpu", arguments=(1,)),
    Engine("cpu-all-cores", OURS.module, "prepare_on_cpu", arguments=(0,)),
    Engine("auto", OURS.module, "prepare_auto"),
    *RIVALS,
]
ROUNDS = 3


def _suits(engine: Engine, workload: Workload) -> bool:
    if workload.members:
        return engine in (OURS, JAX) or engine.function == "prepare_on_cpu"
    # torchdiffeq waits for the GPU at every step, which a graph cannot.
    if workload.solves and engine in KINDS["CUDA graphs"]:
        return False
    return engine not in RIVALS or RIVALS[engine] in workload.peers


def meet_goal(step_us: Mapping[Engine, float], goal: Goal) -> Finding:
    """Against the fastest peer of each kind. A miss is reported, but is no failure of the check."""
    needed = [OURS, *(KINDS[kind][0] for kind in goal)]
    if missing := [x.name for x in needed if x not in step_us]:
        return Finding("goal", "skipped", f"there is no time for {', '.join(missing)}")
    ratios = {
        kind: min(step_us[x] for x in KINDS[kind] if x in step_us) / step_us[OURS] for kind in goal
    }
    is_met = all(ratios[kind] >= goal[kind] for kind in goal)
    parts = [f"{format_number(ratios[kind])}x {kind} (goal {goal[kind]}x)" for kind in goal]
    message = f"{'met' if is_met else 'MISSED'}: {', '.join(parts)}"
    return judge("goal", True, message, met=is_met, ratios=ratios)


def tabulate(
    subject: Subject, workload: Workload, timings: Mapping[Engine, Timing]
) -> list[Finding]:
    """Each engine's losses must agree with those of the first peer, or else of our CPU code."""
    ordered = [engine for engine in timings if engine.keeps_order]
    reference = next((x for x in (EAGER, JAX, *reversed(ordered)) if x in timings), None)
    findings = []
    for engine, timing in timings.items():
        agrees = None
        if reference and engine != reference and engine.keeps_order:
            agrees = losses_agree(timing, timings[reference], workload, tf32=subject.tf32)
        cells = [
            format_number(timing.step_us),
            f"{format_number(timing.step_us / timings[OURS].step_us)}x" if OURS in timings else "-",
            f"{timing.first_losses[0]:#.6g}" if engine.keeps_order else "-",
            {True: "agrees", False: "DIFFERS", None: "-"}[agrees],
        ]
        line = format_line(str(subject), engine.name, cells)
        findings.append(judge(engine.name, agrees is not False, line, **asdict(timing)))
    return findings


def time_models(
    models: Sequence[str],
    engines: Sequence[Engine],
    settings: Settings,
    seconds_each: float,
    seconds: float,
    report: Report,
) -> None:
    """Begins no workload after `seconds`, and gives an engine a third of that for any one call."""
    deadline = time.monotonic() + seconds
    # JAX would otherwise take most of the GPU's memory from the other processes.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    is_emulated = settings.device == "cpu"
    if is_emulated and any(engine in KINDS["CUDA graphs"] for engine in engines):
        report("", Finding(GRAPH.name, "skipped", "CUDA graphs need a GPU"))
        engines = [engine for engine in engines if engine not in KINDS["CUDA graphs"]]
    print(format_line("workload", "engine", ["us/step", "/ smallnn", "loss", "check"]))
    with ExitStack() as stack:
        workers = {x: stack.enter_context(Worker(x, timeout=seconds / 3)) for x in engines}
        for model in models:
            if time.monotonic() > deadline:
                report(model, Finding("", "FAILED", "the time ran out before this workload"))
                continue

            def on_error(engine: Engine, error: Exception, model: str = model) -> None:
                is_absent = isinstance(error, ModuleNotFoundError)
                verdict: Verdict = "skipped" if is_absent else "FAILED"
                report(model, Finding(engine.name, verdict, explain(error)))
                # A hang would take the time of the workloads to come.
                if is_absent or isinstance(error, TimeoutError):
                    del workers[engine]

            subject = Subject.parse(model)
            workload = select(subject.model)[0]()
            if is_emulated:
                workload = replace(workload, epochs_per_call=1)
            timings = time_engines(
                workload,
                [worker for x, worker in workers.items() if _suits(x, workload)],
                replace(settings, tf32=subject.tf32),
                1 if is_emulated else ROUNDS,
                seconds_each,
                on_error,
            )
            for finding in tabulate(subject, workload, timings):
                report(model, finding)
            step_us = {x: timing.step_us for x, timing in timings.items()}
            report(model, meet_goal(step_us, WORKLOADS.get(model, DENSE_GOAL)))
