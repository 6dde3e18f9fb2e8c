"""Runs trials in processes of their own, so that a crash, a hang or a broken context ends one."""

import json
import math
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from tempfile import TemporaryFile

from bench.check.contents import ROOT, environment_with_nvrtc
from bench.check.findings import Finding, Report

# The runtime checks its own calls of the driver, some of which only probe.
SANITIZERS = {"memcheck": ["--report-api-errors=no"], "racecheck": []}
_SANITIZER_MARK = "========="
_SANITIZER_STATUS = 86
_SHOWN_LINES = 12


@dataclass(frozen=True)
class _Ending:
    status: int | None  # None if the time ran out
    findings: list[Finding]
    unfinished_case: str
    log: list[str]


def _run(command: Sequence[str], seconds: float) -> _Ending:
    # Many run at once, so NumPy must not start a thread for each core in each.
    environment = environment_with_nvrtc() | {"OMP_NUM_THREADS": "1"}
    # The trial outlives a sanitizer that is killed. So it has a limit of its own, and no pipe.
    command = [*command, str(math.ceil(seconds) + 2)]
    with TemporaryFile() as file:
        status = None
        with suppress(subprocess.TimeoutExpired):
            status = subprocess.call(
                command, cwd=ROOT, env=environment, stdout=file, stderr=file, timeout=seconds
            )
        file.seek(0)
        output = file.read().decode(errors="replace")

    findings, case, log = [], "", []
    for line in output.splitlines():
        if line.startswith('{"begins": ') and line.endswith("}"):
            case = json.loads(line)["begins"]
        elif line.startswith('{"finding": ') and line.endswith("}}"):
            findings.append(Finding(**json.loads(line)["finding"]))
            case = ""
        else:
            log.append(line)
    return _Ending(status, findings, case, log)


def _conclude(ending: _Ending) -> list[Finding]:
    if ending.status == 0:
        return ending.findings
    how = "ran out of time" if ending.status is None else f"ended with status {ending.status}"
    message = "\n".join([f"the process {how}", *ending.log[-_SHOWN_LINES:]])
    last = Finding(ending.unfinished_case, "FAILED", message, {"log": ending.log[-200:]})
    return [*ending.findings, last]


def _conclude_sanitized(ending: _Ending) -> list[Finding]:
    said = [line for line in ending.log if line.startswith(_SANITIZER_MARK)]
    if any("Device not supported" in line for line in said):
        return [Finding("", "skipped", "compute-sanitizer does not support this device")]
    # A sanitizer that is stopped has no status, but has printed what it found until then.
    if ending.status == _SANITIZER_STATUS or any(" at " in line for line in said):
        message = "\n".join(["compute-sanitizer found errors", *said[:_SHOWN_LINES]])
        return [*ending.findings, Finding("", "FAILED", message, {"log": ending.log[:500]})]
    if ending.status is None:
        message = "the time ran out, with no error so far; --patience gives more"
        return [*ending.findings, Finding(ending.unfinished_case, "skipped", message)]
    return _conclude(ending)


def run_trials(part: str, models: Sequence[str], seconds: float, report: Report) -> None:
    """Runs a trial, or a sanitizer, on each model. All end within `seconds`."""
    command = [sys.executable, "-m", "bench.check.trials", part]
    conclude = _conclude
    if part in SANITIZERS:
        folders = os.pathsep.join([*os.get_exec_path(), "/usr/local/cuda/bin"])
        if not (sanitizer := shutil.which("compute-sanitizer", path=folders)):
            report("", Finding("", "skipped", "compute-sanitizer is not installed"))
            return
        options = [f"--tool={part}", f"--error-exitcode={_SANITIZER_STATUS}", "--print-limit=20"]
        command = [sanitizer, *options, *SANITIZERS[part], *command[:-1], "sanitized"]
        conclude = _conclude_sanitized

    deadline = time.monotonic() + seconds

    def run(model: str) -> list[Finding]:
        return conclude(_run([*command, model], max(deadline - time.monotonic(), 0)))

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for model, findings in zip(models, pool.map(run, models), strict=True):
            for finding in findings:
                report(model, finding)
