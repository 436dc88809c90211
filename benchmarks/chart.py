"""Draws the --json results of run.py as an SVG bar chart of milliseconds a step.

Workloads differ a thousandfold, so each has a scale of its own, on which its slowest engine fills
the width. Engines that were not measured are left out, and so are workloads without Tindra.
"""

import argparse
from collections.abc import Iterator, Sequence
from html import escape
from pathlib import Path
from statistics import median

from report import Run, figure
from timing import Measurement
from workloads import BASELINE, VARIANTS

NAMES = {
    "tindra": "Tindra",
    "jax": "Keras on JAX",
    "tensorflow": "Keras on TensorFlow",
    "torch": "Keras on PyTorch",
    "torch-eager": "PyTorch",
    "torch-graph": "PyTorch, CUDA graph",
}
PRECISIONS = {"float32": "float32", "tf32": "TF32"}

WIDTH, MARGIN, ROW = 760, 16, 17
BARS_LEFT, LONGEST_BAR = 280, 300

# The chart paints its own background, as a page's theme need not be the one the browser reports.
STYLE = """
text { font: 12px system-ui, -apple-system, 'Segoe UI', Helvetica, Arial, sans-serif }
text { fill: #1f2328 } .quiet { fill: #59636e } .strong { font-weight: bold }
.page { fill: #ffffff } .tindra { fill: #0969da } .peer { fill: #afb8c1 }
@media (prefers-color-scheme: dark) {
  text { fill: #f0f6fc } .quiet { fill: #9198a1 }
  .page { fill: #0d1117 } .tindra { fill: #4493f8 } .peer { fill: #59636e }
}
"""

Panel = dict[str, dict[str, Measurement]]  # By workload and engine.


def panels(runs: Sequence[Run]) -> dict[str, Panel]:
    """The measurements under a heading for each machine and precision. Later runs win."""
    merged: dict[str, Panel] = {}
    for run in runs:
        precision = PRECISIONS[run.precision]
        heading = f"{'CPU' if run.device == 'cpu' else 'GPU'}, {precision}: {run.machine}"
        for workload, outcomes in run.results.items():
            measured = {k: v for k, v in outcomes.items() if isinstance(v, Measurement)}
            merged.setdefault(heading, {}).setdefault(workload, {}).update(measured)
    kept = {
        heading: {workload: results for workload, results in panel.items() if "tindra" in results}
        for heading, panel in merged.items()
    }
    return {heading: panel for heading, panel in kept.items() if panel}


def _text(x: float, top: int, words: str, style: str = "", anchor: str = "start") -> str:
    place = f'x="{x:.1f}" y="{top + 12}" text-anchor="{anchor}"'
    return f'<text {place} class="{style}">{escape(words)}</text>'


def _bars(panel: Panel, workload: str, top: int, notes: list[str]) -> Iterator[str]:
    """One workload's rows. Adds the footnotes that they refer to to `notes`."""
    results = panel[workload]
    times = {engine: median(result.step_milliseconds) for engine, result in results.items()}
    baseline = None
    if workload in VARIANTS and BASELINE in panel:
        baseline = median(panel[BASELINE]["tindra"].step_milliseconds)
    scale = LONGEST_BAR / max(times.values())
    if baseline and len(times) == 1:
        # A bar with no peer is drawn on its baseline's scale, where it fits.
        slowest = max(median(result.step_milliseconds) for result in panel[BASELINE].values())
        scale = min(scale, LONGEST_BAR / slowest)

    yield _text(MARGIN, top, workload)
    for row, engine in enumerate(sorted(times, key=lambda name: (name != "tindra", times[name]))):
        y, length = top + row * ROW, max(1.0, scale * times[engine])
        name, label = NAMES.get(engine, engine), f"{figure(times[engine])} ms"
        if note := results[engine].note:
            if (footnote := f"{name}: {note}") not in notes:
                notes.append(footnote)
            name += "*" * (notes.index(footnote) + 1)
        if engine != "tindra":
            label += f" ({times[engine] / times['tindra']:.2f}\u00d7)"
        elif baseline:
            label += f" ({times[engine] / baseline:.2f}\u00d7 {BASELINE})"
        bar, style = ("tindra", "strong") if engine == "tindra" else ("peer", "quiet")
        yield _text(BARS_LEFT - 8, y, name, style, anchor="end")
        yield f'<rect x="{BARS_LEFT}" y="{y + 1}" width="{length:.1f}" height="14" class="{bar}"/>'
        yield _text(BARS_LEFT + length + 6, y, label, style)


def draw(runs: Sequence[Run]) -> str:
    if not (drawn := panels(runs)):
        raise ValueError("Tindra was measured on no workload")
    title = "Milliseconds a training step. Shorter is better."
    parts = [_text(MARGIN, MARGIN, title, "strong")]
    notes: list[str] = []
    y = MARGIN + ROW
    for heading, panel in drawn.items():
        parts.append(_text(MARGIN, y + 8, heading, "strong"))
        y += ROW + 14
        for workload, results in panel.items():
            parts.extend(_bars(panel, workload, y, notes))
            y += ROW * len(results) + 7
    footer = ["Scales differ between workloads. A peer's ratio is its time over Tindra's."]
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
