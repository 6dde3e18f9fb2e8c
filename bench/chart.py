"""Draws smallnn's speed over the fastest peer's as an SVG, from `./dev bench --save FILE`."""

import argparse
import json
import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bench.results import format_number

_PEERS = {"torch": "PyTorch", "nhwc": "PyTorch", "jax": "JAX", "onnx": "ONNX Runtime"}
_CALLERS = {"python-step": "from Python", "exported-c": "from C"}
_WIDTH, _LEFT, _RIGHT, _TOP, _ROW = 720, 190, 150, 34, 22
_STYLE = (
    "text { font: 13px sans-serif; fill: #24292f } .name { text-anchor: end }"
    " .tick { text-anchor: middle } .bar { fill: #2f6fdd } line { stroke: #d0d7de }"
)


def draw(results: Sequence[Any]) -> str:
    """The scale is logarithmic, and bars start at 1x."""
    counts = Counter(result["workload"] for result in results)
    rows = []
    for result in results:
        name, engine = result["workload"], result["engine"]
        label = f"{name} {_CALLERS.get(engine, engine)}" if counts[name] > 1 else name
        rows.append((label, *min((ratio, peer) for peer, ratio in result["speedups"].items())))
    logs = [math.log2(ratio) for _, ratio, _ in rows]
    low, high = math.floor(min(0, *logs)), math.ceil(max(1, *logs))
    bottom = _TOP + _ROW * len(rows)

    def place(log: float) -> float:
        return round(_LEFT + (_WIDTH - _LEFT - _RIGHT) * (log - low) / (high - low), 1)

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{bottom + 26}">',
        f"<style>{_STYLE}</style>",
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="{_LEFT}" y="20">smallnn\'s speed over that of the fastest peer</text>',
    ]
    for power in range(low, high + 1):
        x = place(power)
        parts += [
            f'<line x1="{x}" x2="{x}" y1="{_TOP}" y2="{bottom}"/>',
            f'<text class="tick" x="{x}" y="{bottom + 16}">{2**power:g}x</text>',
        ]
    for i, (label, ratio, peer) in enumerate(rows):
        y = _TOP + _ROW * i
        start, end = sorted([place(0), place(math.log2(ratio))])
        parts += [
            f'<text class="name" x="{_LEFT - 8}" y="{y + 15}">{label}</text>',
            f'<rect class="bar" x="{start}" y="{y + 3}" width="{end - start:.1f}" height="16"/>',
            f'<text x="{end + 6:.1f}" y="{y + 15}">{format_number(ratio)}x {_PEERS[peer]}</text>',
        ]
    return "\n".join([*parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.chart", description=__doc__)
    parser.add_argument("results", type=Path, nargs="+", help="files of one run each")
    parser.add_argument("-o", dest="output", type=Path, required=True, metavar="SVG")
    arguments = parser.parse_args()
    results = [x for path in arguments.results for x in json.loads(path.read_text())["results"]]
    if not (compared := [result for result in results if result["speedups"]]):
        parser.error("no result has a peer; run the benchmark without --alone")
    arguments.output.write_text(draw(compared))


if __name__ == "__main__":
    main()
