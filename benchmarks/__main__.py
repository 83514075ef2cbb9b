"""python -m benchmarks [SUITE ...]: prints each figure with its ratio, and writes a table and a chart."""

import math
import os
import platform
import sys
import tempfile
from html import escape
from importlib import import_module
from pathlib import Path

import uvloop

SUITES = (
    *("relay", "durable", "policy", "context", "doors", "features", "hooks", "pages", "crowds"),
    *("commands", "growth", "scale", "audit", "chain"),
)
ON_REQUEST = ("soak",)  # ten minutes
RESULTS = Path(__file__).parent / "results"


def figure(value):
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def cells(row):
    verdict = "" if row.headroom is None else "met" if row.headroom >= 1 else "MISSED"
    theirs = "" if row.theirs is None else f"{figure(row.theirs)} ({row.against})"
    ratio = "" if row.ratio is None else f"{row.ratio:.2f}x"
    return row.work, f"{figure(row.ours)} {row.unit}", theirs, ratio, row.target, verdict


def table(rows):
    lines = [("work", "Sayso", "against", "ratio", "target", ""), ("---",) * 6, *map(cells, rows)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def chart(rows):
    """One bar for each target, on a logarithmic scale. A bar that passes the line has met it."""
    judged, line = [row for row in rows if row.headroom is not None], 560
    parts = [f'<text x="{line}" y="14" text-anchor="middle">target</text>']
    for index, row in enumerate(judged):
        y, colour = 24 + index * 20, "#2f7d5b" if row.headroom >= 1 else "#b4462f"
        width = max(2, min(300, 100 + 50 * math.log2(row.headroom)))
        parts += [
            f'<text x="450" y="{y + 12}" text-anchor="end">{escape(row.work)}</text>',
            f'<rect x="460" y="{y}" width="{width:.0f}" height="15" fill="{colour}"/>',
            f'<text x="770" y="{y + 12}">{escape(cells(row)[3] or cells(row)[1])} ({row.target})</text>',
        ]
    height = 30 + len(judged) * 20
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 930 {height}" '
        'font-family="sans-serif" font-size="12">'
        f'<rect width="930" height="{height}" fill="white"/>{"".join(parts)}'
        f'<path d="M{line} 18V{height}" stroke="black" stroke-dasharray="3"/></svg>\n'
    )


async def main(suites):
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
    rows = []
    for suite in suites:
        with tempfile.TemporaryDirectory(prefix="sayso-bench-") as folder:
            async for row in import_module(f"benchmarks.{suite}").run(Path(folder)):
                rows.append(row)
                bar = "█" * min(30, round(10 * row.headroom)) if row.headroom else ""
                print("{:68} {:>15} {:>24} {:>7} {:>10} {:6}".format(*cells(row)), bar, flush=True)
    RESULTS.mkdir(exist_ok=True)
    (RESULTS / "table.md").write_text(table(rows), encoding="utf-8")
    (RESULTS / "chart.svg").write_text(chart(rows), encoding="utf-8")
    print(f"A bar of ten is on target. The table and the chart are in {RESULTS}.")


if unknown := set(sys.argv[1:]) - {*SUITES, *ON_REQUEST}:
    sys.exit(f"There is no suite {min(unknown)!r}. Choose from: {', '.join(SUITES + ON_REQUEST)}.")
uvloop.run(main(sys.argv[1:] or SUITES))
