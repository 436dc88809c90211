"""Draws the --json results of run.py as an SVG chart of Tindra's speed against the best peer's.

Each workload has a bar from 1 to its ratio on a logarithmic scale, so a loss is as long as the same
gain. Workloads without Tindra, or without any peer, are left out.
"""

import argparse
import math
from collections.abc import Iterator, Sequence
from html import escape
from pathlib import Path
from statistics import median

from comparison import Comparison, comparisons
from report import PRECISIONS, Outcome, Run, figure
from timing import Measurement

NAMES = {
    "tindra": "Tindra",
    "jax": "Keras on JAX",
    "tensorflow": "Keras on TensorFlow",
    "torch": "Keras on PyTorch",
    "torch-eager": "PyTorch",
    "torch-graph": "PyTorch, CUDA graph",
    "torch-compile": "PyTorch, compiled",
}

WIDTH, MARGIN, ROW = 760, 16, 17
BARS_LEFT, BARS_WIDTH = 175, 235
TINDRA_RIGHT, PEER_RIGHT = 520, 580  # Of the columns of times.

# The chart paints its own background, as a page's theme need not be the one the browser reports.
STYLE = """
text { font: 12px system-ui, -apple-system, 'Segoe UI', Helvetica, Arial, sans-serif }
text { fill: #1f2328 } .quiet { fill: #59636e } .strong { font-weight: bold }
.page { fill: #ffffff } .gain { fill: #0969da } .loss { fill: #bc4c00 }
@media (prefers-color-scheme: dark) {
  text { fill: #f0f6fc } .quiet { fill: #9198a1 }
  .page { fill: #0d1117 } .gain { fill: #4493f8 } .loss { fill: #db6d28 }
}
"""


def panels(runs: Sequence[Run]) -> dict[str, list[Comparison]]:
    """The comparisons under a heading for each machine and precision. Later measurements win."""
    merged: dict[str, dict[str, dict[str, Outcome]]] = {}
    for run in runs:
        device = "CPU" if run.device == "cpu" else "GPU"
        results = merged.setdefault(f"{device}, {PRECISIONS[run.precision]}: {run.machine}", {})
        for workload, outcomes in run.results.items():
            kept = results.setdefault(workload, {})
            for engine, outcome in outcomes.items():
                if isinstance(outcome, Measurement) or engine not in kept:
                    kept[engine] = outcome
    return {heading: rows for heading, results in merged.items() if (rows := comparisons(results))}


def _text(x: float, top: int, words: str, style: str = "", anchor: str = "start") -> str:
    place = f'x="{x:.1f}" y="{top + 12}" text-anchor="{anchor}"'
    return f'<text {place} class="{style}">{escape(words)}</text>'


def _marks(one: Comparison, notes: list[str]) -> str:
    """The marks of a row's footnotes, which it adds to `notes`."""
    own = [f"{NAMES[one.engine]}: {one.peer.note}"] if one.peer.note else []
    own += [f"{NAMES[engine]} failed" for engine in one.failed]
    notes += [note for note in own if note not in notes]
    return " ".join("*" * (notes.index(note) + 1) for note in own)


def _panel(rows: list[Comparison], top: int, notes: list[str]) -> Iterator[str]:
    """A line of headings, and the workloads from the greatest gain to the greatest loss."""
    logs = [0.0, *(math.log2(one.ratio) for one in rows)]
    scale = BARS_WIDTH / max(max(logs) - min(logs), 1)
    level = BARS_LEFT - scale * min(logs)
    yield _text(MARGIN, top, f"Median {median(one.ratio for one in rows):.2f}\u00d7", "strong")
    yield _text(level, top, "1\u00d7", "quiet", anchor="middle")
    yield _text(TINDRA_RIGHT, top, "Tindra, ms", "quiet", anchor="end")
    yield _text(PEER_RIGHT, top, "Peer, ms", "quiet", anchor="end")
    yield _text(PEER_RIGHT + 12, top, "Best peer", "quiet")
    for row, one in enumerate(sorted(rows, key=lambda one: -one.ratio), 1):
        y, end = top + row * ROW, level + scale * math.log2(one.ratio)
        place = f'x="{min(level, end):.1f}" y="{y + 1}" width="{max(abs(end - level), 1):.1f}"'
        yield _text(MARGIN, y, one.workload)
        yield f'<rect {place} height="14" class="{"gain" if one.ratio >= 1 else "loss"}"/>'
        label = f"{one.ratio:.2f}\u00d7"
        if one.ratio >= 1:
            yield _text(end + 5, y, label, "strong")
        else:
            yield _text(end - 5, y, label, "strong", anchor="end")
        yield _text(TINDRA_RIGHT, y, figure(one.tindra.milliseconds), anchor="end")
        yield _text(PEER_RIGHT, y, figure(one.peer.milliseconds), anchor="end")
        yield _text(PEER_RIGHT + 12, y, NAMES[one.engine] + _marks(one, notes), "quiet")


def draw(runs: Sequence[Run]) -> str:
    if not (drawn := panels(runs)):
        raise ValueError("Tindra was measured beside a peer on no workload")
    title = "Tindra's speed in training, against the fastest peer's. Further right is better."
    parts = [_text(MARGIN, MARGIN, title, "strong")]
    notes: list[str] = []
    y = MARGIN + ROW
    for heading, rows in drawn.items():
        parts.append(_text(MARGIN, y + 4, heading))
        y += ROW + 12
        parts.extend(_panel(rows, y, notes))
        y += ROW * (len(rows) + 1) + 7
    footer = ["A ratio is the peer's time for a step over Tindra's. The scale is logarithmic."]
    footer += [f"{'*' * count} {note}." for count, note in enumerate(notes, 1)]
    parts += [_text(MARGIN, y + 4 + row * ROW, line, "quiet") for row, line in enumerate(footer)]
    height = y + ROW * len(footer) + MARGIN
    size = f'width="{WIDTH}" height="{height}"'
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {WIDTH} {height}">',
        f"<title>{title}</title>",
        f"<style>{STYLE}</style>",
        f'<rect {size} rx="6" class="page"/>',
        *parts,
        "</svg>",
    ]
    return "\n".join(lines) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("results", nargs="+", type=Path, metavar="RESULTS.json")
    parser.add_argument("--out", required=True, type=Path, metavar="FILE.svg")
    options = parser.parse_args()
    runs = []
    for path in options.results:
        try:
            runs.append(Run.load(path))
        except (OSError, TypeError, ValueError) as error:
            parser.error(f"cannot read {path} as results of run.py: {error}")
    try:
        options.out.write_text(draw(runs), encoding="utf-8")
    except (OSError, ValueError) as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
