"""The checks of one model. Each runs as a process of its own, which prints its findings as JSON."""

import json
import signal
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import cache, partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from bench.binding import (
    ROWS,
    Arrays,
    Description,
    Ensemble,
    Entry,
    Model,
    Role,
    RunInfo,
    SmallnnError,
    Tensors,
)
from bench.check.contents import ROOT, Pack, Subject
from bench.check.exercise import Compiled, batch_sizes, draw, exercise, read_slots
from bench.check.expectation import Expectation
from bench.check.findings import Finding, explain, judge
from bench.check.oracle import take_rows

Case = tuple[str, Callable[[str], Finding]]  # a name, and what checks it

PACK = Pack(ROOT)
# One block, an odd cluster, a grid, the largest grid, and the runtime's choice.
BLOCKS = [1, 5, 11, 1024, 0]
COUNTED_STEPS = 5
MEMBERS = 7


def _kind_of_team(info: RunInfo) -> str:
    return "one block" if info.workers == 1 else "a cluster" if info.clustered else "a grid"


def _team(model: Model) -> str:
    info = model.run_info()
    size = f" of {info.workers}" if info.workers > 1 else ""
    return f"schedule {info.schedule} on {_kind_of_team(info)}{size}"


def _differing(one: Arrays, other: Arrays) -> list[str]:
    return [name for name in one if one[name].tobytes() != other[name].tobytes()]


def _compare(case: str, load: Callable[[], Model], rows: int, expectation: Expectation) -> Finding:
    model = load()
    outcome = exercise(Compiled(model), rows)
    errors = expectation.errors(outcome)
    worst = max(errors, key=lambda name: errors[name])
    faults = [f"{k} is off by {v:.1e}" for k, v in errors.items() if not expectation.admits(k, v)]
    if moved := _differing(outcome.results, exercise(Compiled(load()), rows).results):
        faults.append(f"a second run gives other bits for {', '.join(moved)}")
    praise = f"error {errors[worst]:.1e}"
    if not expectation.is_tolerated(errors[worst]):
        praise += f" in {worst}, which rounding explains"
    info = model.run_info()
    return judge(
        case,
        not faults,
        f"{_team(model)}: {'; '.join(faults) or praise}",
        schedule=info.schedule,
        blocks=info.workers,
        team=_kind_of_team(info),
        errors={name: f"{error:.2e}" for name, error in errors.items()},
    )


def against_oracle(subject: Subject) -> Iterator[Case]:
    description = PACK.load(subject).describe()
    expect = cache(partial(Expectation, PACK, subject, description))
    runs = []

    def check(case: str, rows: int, blocks: int) -> Finding:
        finding = _compare(case, partial(PACK.load, subject, blocks=blocks), rows, expect(rows))
        runs.append(finding.figures)
        return finding

    def check_coverage(case: str) -> Finding:
        wanted = {
            i for i, x in enumerate(description.schedules) if x.entry == description.main_entry
        }
        missed = wanted - {run["schedule"] for run in runs}
        teams = ", ".join(sorted({run["team"] for run in runs}))
        message = f"ran {len(wanted - missed)} of {len(wanted)} schedules, on {teams}"
        return judge(case, not missed, message)

    for rows, blocks in product(batch_sizes(description), BLOCKS):
        yield f"rows={rows} blocks={blocks}", partial(check, rows=rows, blocks=blocks)
    yield "coverage", check_coverage


def through_jit(subject: Subject) -> Iterator[Case]:
    def check(case: str) -> Finding:
        load = partial(PACK.open, subject, PACK.source(subject), target="cuda", tf32=subject.tf32)
        start = time.perf_counter()
        try:
            description = load().describe()
        except (OSError, SmallnnError) as error:
            if isinstance(error, SmallnnError) and "needs NVRTC" not in str(error):
                raise
            return Finding(case, "skipped", str(error))
        case += f" in {time.perf_counter() - start:.1f} s"
        return _compare(case, load, 37, Expectation(PACK, subject, description, 37))

    yield "compiled", check


def _labels(description: Description) -> list[str]:
    inputs = description.slots_of(Role.INPUT) if Entry.TRAIN in description.entries else []
    return [slot.name for slot in inputs if slot.dtype.kind == "i" and slot.shape[:1] == (ROWS,)]


def _refuse_labels(case: str, subject: Subject, rows: int, blocks: int) -> Finding:
    """A twin sees only the good rows."""
    tried, twin = (Compiled(PACK.load(subject, blocks=blocks)) for _ in range(2))
    description = tried.description
    data = draw(description, 2 * rows, seed=0)
    good = take_rows(description, data, range(rows))
    faults = []

    def spoil(arrays: Arrays, label: int) -> Arrays:
        spoiled = {name: array.copy() for name, array in arrays.items()}
        spoiled[_labels(description)[0]][-1] = label
        return spoiled

    def expect_refusal(call: Callable[[], float], row: int) -> None:
        try:
            call()
            faults.append(f"a bad label in row {row} is accepted")
        except SmallnnError as error:
            if not str(error).endswith(f"in row {row}"):
                raise

    def expect_same_state(after: str) -> None:
        states = [read_slots(runner, Role.PARAMETER, Role.STATE) for runner in (tried, twin)]
        if moved := _differing(*states):
            faults.append(f"after {after}, these differ: {', '.join(moved)}")

    expect_refusal(lambda: tried.run(Entry.TRAIN, spoil(good, 1 << 40), rows), rows - 1)
    expect_same_state("a refused step")
    expect_refusal(lambda: tried.fit(spoil(data, -1), 2 * rows, rows), 2 * rows - 1)
    twin.run(Entry.TRAIN, good, rows)
    expect_same_state("a fit whose second step is refused")
    for runner in (tried, twin):
        runner.run(Entry.TRAIN, good, rows)
    expect_same_state("the next good step")
    return judge(case, not faults, f"{_team(tried.model)}: {'; '.join(faults) or 'no change'}")


def with_bad_labels(subject: Subject) -> Iterator[Case]:
    description = PACK.load(subject).describe()
    if _labels(description):
        for rows, blocks in product(batch_sizes(description), BLOCKS):
            check = partial(_refuse_labels, subject=subject, rows=rows, blocks=blocks)
            yield f"rows={rows} blocks={blocks}", check


def _compare_members(case: str, subject: Subject, rows: int) -> Finding:
    """Members differ in their seeds, data and row counts, and the first one diverges."""
    original = PACK.load(subject)
    description = original.describe()
    data = [draw(description, rows + 1 + member, seed=member) for member in range(MEMBERS)]
    data[0] = {name: x * np.nan if x.dtype.kind == "f" else x for name, x in data[0].items()}
    tensors = [Tensors(each) for each in data]
    together, alone = ([original.spawn(seed=i) for i in range(MEMBERS)] for _ in range(2))
    for model in together + alone:
        model.set_parameters(PACK.parameters(subject))
    ensemble = Ensemble(together, tensors)
    losses = ensemble.fit(epochs=2, batch_rows=rows, shuffle=True)[1:]
    if ensemble.places != {"block"}:
        return Finding(case, "skipped", "the members ran in turn")
    expected = [
        model.fit(own, epochs=2, batch_rows=rows, shuffle=True)
        for model, own in zip(alone[1:], tensors[1:], strict=True)
    ]
    error = np.abs(losses / expected - 1).max()
    return judge(case, bool(error < 1e-4), f"losses differ from those alone by {error:.1e}")


def as_members(subject: Subject) -> Iterator[Case]:
    if subject.is_ensemble:
        yield from _for_each_size(_compare_members, "in blocks", subject)


def for_sanitizer(subject: Subject) -> Iterator[Case]:
    """Instrumented kernels are slow, so batches are the smallest that reach each schedule."""

    def run(case: str, rows: int, blocks: int) -> Finding:
        runner = Compiled(PACK.load(subject, blocks=blocks))
        exercise(runner, rows)
        if _labels(runner.description):
            return _refuse_labels(case, subject, rows, blocks)
        return Finding(case, "ok", _team(runner.model))

    limits = batch_sizes(PACK.load(subject).describe())[:-1]
    for rows, blocks in product([limit + 2 for limit in limits], [11, 5, 1]):
        yield f"rows={rows} blocks={blocks}", partial(run, rows=rows, blocks=blocks)


def _step(model: Model, batch: Tensors) -> float:
    """Gives the loss, or 0 for a model that only predicts."""
    if model.describe().main_entry == Entry.TRAIN:
        return model.step(batch)
    model.predict(batch)
    return 0


def _count_launches(case: str, subject: Subject, rows: int) -> Finding:
    model = PACK.load(subject)
    batch = Tensors(model.upload(draw(model.describe(), rows, seed=0)))
    before = model.run_info().launches
    for _ in range(COUNTED_STEPS):
        _step(model, batch)
    count = model.run_info().launches - before
    return judge(case, count == COUNTED_STEPS, f"{count} launches in {COUNTED_STEPS} steps")


def _trace(work: Callable[[], object]) -> list[str]:
    """The kernels, copies and fills that CUPTI sees on the device."""
    import torch
    from torch.profiler import ProfilerActivity, profile

    torch.cuda.synchronize()
    with profile(activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA]) as profiler:
        # The profiler drops what the device's clock puts outside its window.
        time.sleep(0.05)
        work()
        torch.cuda.synchronize()
        time.sleep(0.05)
    with TemporaryDirectory() as folder:
        profiler.export_chrome_trace(f"{folder}/trace.json")
        events = json.loads(Path(folder, "trace.json").read_text())["traceEvents"]
    kinds = ("kernel", "gpu_memcpy", "gpu_memset")
    return [f"{event['cat']} {event['name']}" for event in events if event.get("cat") in kinds]


def _trace_launches(case: str, subject: Subject, rows: int) -> Finding:
    """On PyTorch's tensors and one of its streams, which checks those too."""
    import torch

    if not torch.cuda.is_available():
        return Finding(case, "skipped", "PyTorch finds no GPU")
    if not _trace(lambda: torch.ones(1, device="cuda")):
        return Finding(case, "skipped", "the profiler does not see even PyTorch's kernels")
    stream = torch.cuda.Stream()  # type: ignore[no-untyped-call]
    model, twin = PACK.load(subject, stream=stream.cuda_stream), PACK.load(subject)
    data = draw(model.describe(), rows, seed=0)
    batch = Tensors({name: torch.tensor(array, device="cuda") for name, array in data.items()})
    torch.cuda.synchronize()
    losses = [_step(model, batch)]  # The first call allocates.
    seen = _trace(lambda: losses.extend(_step(model, batch) for _ in range(COUNTED_STEPS)))
    is_right = losses == [_step(twin, Tensors(data)) for _ in losses]
    return judge(
        case,
        len(seen) == COUNTED_STEPS and all(x.startswith("kernel") for x in seen) and is_right,
        f"{len(seen)} operations in {COUNTED_STEPS} steps: {', '.join(sorted(set(seen)))}"
        + ("" if is_right else "; the losses differ from those for arrays on the host"),
    )


def _for_each_size(check: Callable[..., Finding], label: str, subject: Subject) -> Iterator[Case]:
    for rows in batch_sizes(PACK.load(subject).describe()):
        yield f"rows={rows} {label}", partial(check, subject=subject, rows=rows)


TRIALS: dict[str, Callable[[Subject], Iterator[Case]]] = {
    "oracle": against_oracle,
    "labels": with_bad_labels,
    "members": as_members,
    "launches": partial(_for_each_size, _count_launches, "counted"),
    "profiler": partial(_for_each_size, _trace_launches, "traced"),
    "jit": through_jit,
    "sanitized": for_sanitizer,
}


def main() -> None:
    trial, name, seconds = sys.argv[1:]
    signal.alarm(int(seconds))
    for case, check in TRIALS[trial](Subject.parse(name)):
        # If the process dies or hangs, this says where.
        print(json.dumps({"begins": case}), flush=True)
        try:
            finding = check(case)
        except Exception as error:
            finding = Finding(case, "FAILED", explain(error))
        print(json.dumps({"finding": asdict(finding)}), flush=True)


if __name__ == "__main__":
    main()
