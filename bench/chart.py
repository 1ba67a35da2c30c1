#!/usr/bin/env python3
"""Draw docs/performance.svg from the first table of docs/performance.md."""

import math
import re
from pathlib import Path

DOCS = Path(__file__).resolve().parents[1] / "docs"
WIDTH, LEFT, TOP, ROW = 760, 170, 44, 38
SHORTEST, LONGEST = 0.01, 40  # seconds, on a logarithmic axis
SERIES = (("hudi-rs", "#9aa5b1"), ("hudic", "#1667b8"))


def x_of(seconds: float) -> float:
    return LEFT + (WIDTH - LEFT - 40) * math.log(seconds / SHORTEST) / math.log(LONGEST / SHORTEST)


def label(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{words}</text>'


def bar(x: float, y: float, width: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.0f}" height="14" fill="{colour}"/>'


def main() -> None:
    rows = re.findall(
        r"^\| `(\w+/\w+)` \|[^|]*\| ([\d.]+) s \| ([\d.]+) s", (DOCS / "performance.md").read_text(), re.M
    )
    bottom = TOP + ROW * len(rows)
    parts = ['<rect width="100%" height="100%" fill="white"/>', label(WIDTH - 20, 24, "seconds, log scale", "end")]
    for number, (name, colour) in enumerate(SERIES):
        parts += [bar(LEFT + 100 * number, 12, 14, colour), label(LEFT + 100 * number + 20, 24, name)]
    for tick in (0.01, 0.1, 1, 10):
        parts += [f'<path d="M{x_of(tick):.0f} {TOP - 6}V{bottom}" stroke="#dde2e7"/>']
        parts += [label(x_of(tick), bottom + 16, f"{tick:g}", "middle")]
    for number, (workload, *times) in enumerate(rows):
        parts += [label(LEFT - 10, TOP + ROW * number + 19, workload, "end")]
        for place, (seconds, (_, colour)) in enumerate(zip(times, SERIES)):
            y, end = TOP + ROW * number + 15 * place, x_of(float(seconds))
            parts += [bar(LEFT, y, end - LEFT, colour), label(end + 6, y + 12, seconds)]
    frame = f'width="{WIDTH}" height="{bottom + 28}" font-family="sans-serif" font-size="13" fill="#1f2933"'
    lines = [f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>', *parts, "</svg>", ""]
    (DOCS / "performance.svg").write_text("\n".join(lines))


if __name__ == "__main__":
    main()
