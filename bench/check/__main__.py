"""Checks and times smallnn's CUDA code on this machine's GPU. Fails if any check does."""

import argparse
import json
import platform
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any

from bench.check import speed
from bench.check.contents import ROOT, Pack
from bench.check.findings import Finding, explain
from bench.check.jobs import run_trials
from bench.engines import Settings

# The seconds after which each part is stopped, in the order that they run: the sanitizers come
# last, since they may well need all of theirs.
PARTS = {
    "oracle": 150,
    "labels": 30,
    "members": 30,
    "launches": 20,
    "profiler": 60,
    "jit": 60,
    "speed": 300,
    "memcheck": 60,
    "racecheck": 90,
}
TOTAL_SECONDS = 570


def parse_arguments(manifest: Any) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m bench.check", description=__doc__)
    add = parser.add_argument
    add("--part", action="append", choices=PARTS, help="only this part; may be repeated")
    add("--model", action="append", choices=manifest["models"], help="only this model; likewise")
    engines = [engine.name for engine in speed.ENGINES]
    add("--engine", action="append", choices=engines, help="time only this engine; likewise")
    add("--json", type=Path, default="results.json", metavar="FILE", help="default: results.json")
    add("--seconds", type=float, default=0.3, help="for each engine and workload (default: 0.3)")
    add("--patience", type=float, default=1, metavar="X", help="multiplies every time limit")
    add("--emulated", action="store_true", help="the peers take the CPU, and a call is one epoch")
    return parser.parse_args()


def describe_machine() -> dict[str, str]:
    machine = {"system": platform.platform(), "python": platform.python_version()}
    query = ["nvidia-smi", "--query-gpu=name,driver_version,compute_cap", "--format=csv,noheader"]
    try:
        machine["gpu"] = subprocess.check_output(query, text=True, timeout=20).strip()
    except (OSError, subprocess.SubprocessError):
        machine["gpu"] = "unknown"
    for package in ("torch", "jax", "optax"):
        with suppress(metadata.PackageNotFoundError):
            machine[package] = metadata.version(package)
    return machine


class Log:
    """Rewrites the JSON file as findings come, so that it survives a run that is killed."""

    def __init__(self, path: Path, manifest: Any) -> None:
        self._path = path
        self._findings: list[dict[str, Any]] = []
        self.seconds: dict[str, float] = {}
        self.heading = {"commit": manifest["commit"]} | describe_machine()
        self.save()

    def save(self) -> None:
        contents = self.heading | {"seconds": self.seconds, "findings": self._findings}
        draft = self._path.with_name(f"{self._path.name}.tmp")
        draft.write_text(json.dumps(contents, indent=1) + "\n")
        draft.replace(self._path)

    def add(self, part: str, model: str, finding: Finding) -> None:
        self._findings.append({"part": part, "model": model, **asdict(finding)})
        print(self._format(self._findings[-1]), flush=True)
        self.save()

    @staticmethod
    def _format(finding: dict[str, Any]) -> str:
        if "step_us" in finding["figures"]:  # a row of the table
            return str(finding["message"])
        return "{verdict:<8}{part:<10}{model:<18}{case:<23} {message}".format_map(finding)

    def summarize(self) -> bool:
        """Ends the output with what matters most, and says whether all passed."""
        print("\nSummary")
        for part, seconds in self.seconds.items():
            findings = [x for x in self._findings if x["part"] == part]
            counts = Counter(x["verdict"] for x in findings)
            tally = ", ".join(f"{count} {verdict}" for verdict, count in counts.items())
            print(f"{part}: {tally or 'nothing to check'} in {seconds:.0f} s")
            goals = [x for x in findings if "met" in x["figures"]]
            troubles = [x for x in findings if x["verdict"] != "ok"]
            for finding in goals + sorted(troubles, key=lambda x: x["verdict"])[:4]:
                print(f"  {self._format(finding).splitlines()[0][:200]}")
        passed = all(x["verdict"] != "FAILED" for x in self._findings)
        print(f"The check {'passed' if passed else 'FAILED'}; everything is in {self._path}")
        return passed


def run_part(
    part: str, seconds: float, arguments: argparse.Namespace, manifest: Any, log: Log
) -> None:
    report = partial(log.add, part)
    models = arguments.model or manifest["timed" if part == "speed" else "checked"]
    try:
        if seconds <= 0:
            report("", Finding("", "FAILED", "the time ran out before this part"))
        elif part == "speed":
            speed.time_models(
                [name for name in models if name in manifest["timed"]],
                [x for x in speed.ENGINES if x.name in (arguments.engine or [x.name])],
                Settings(ROOT, device="cpu" if arguments.emulated else "cuda"),
                arguments.seconds,
                seconds,
                report,
            )
        else:
            run_trials(part, models, seconds, report)
    except Exception as error:
        report("", Finding("", "FAILED", explain(error)))


def main() -> None:
    pack = Pack(ROOT)
    if not pack.manifest_path.exists():
        sys.exit("check: error: this is not a pack; make one with ./dev gpu-pack")
    manifest = pack.manifest
    arguments = parse_arguments(manifest)
    log = Log(arguments.json, manifest)
    print(", ".join(f"{name} {value}" for name, value in log.heading.items()), flush=True)
    deadline = time.monotonic() + TOTAL_SECONDS * arguments.patience
    for part, limit in PARTS.items():
        if part in (arguments.part or PARTS):
            start = time.monotonic()
            seconds = min(limit * arguments.patience, deadline - start)
            run_part(part, seconds, arguments, manifest, log)
            log.seconds[part] = time.monotonic() - start
            log.save()
    sys.exit(0 if log.summarize() else 1)


if __name__ == "__main__":
    main()
