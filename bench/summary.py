"""Sums up many workloads: the ratios to the fastest peer, and the gaps between our own ways in."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import geometric_mean
from typing import Any

from bench.results import format_number

_WORST = 5


def _list(ratios: Mapping[str, float], *, reverse: bool = False) -> str:
    worst = sorted(ratios, key=ratios.__getitem__, reverse=reverse)[:_WORST]
    return ", ".join(f"{name} {format_number(ratios[name])}x" for name in worst)


def format_summary(results: Sequence[Any]) -> str:
    """Takes results as `--save` writes them."""
    ratios: dict[str, dict[str, float]] = defaultdict(dict)
    times: dict[str, dict[str, float]] = defaultdict(dict)
    for result in results:
        times[result["workload"]][result["engine"]] = result["timing"]["step_us"]
        if result["speedups"]:
            ratios[result["engine"]][result["workload"]] = min(result["speedups"].values())

    lines = [
        f"{engine} over the fastest peer on {len(each)} workloads:"
        f" geometric mean {format_number(geometric_mean(each.values()))}x,"
        f" minimum {format_number(min(each.values()))}x,"
        f" slower on {sum(ratio < 1 for ratio in each.values())}\n  worst: {_list(each)}"
        for engine, each in ratios.items()
        if len(each) > 1
    ]
    gaps = {
        f"{workload} {max(each, key=each.__getitem__)}": max(each.values()) / min(each.values())
        for workload, each in times.items()
        if len(each) > 1
    }
    if gaps:
        lines.append(f"slowest way in over the fastest: {_list(gaps, reverse=True)}")
    return "".join(f"{line}\n" for line in lines)
