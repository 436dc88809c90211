"""A run's results, as a JSON file and as Markdown tables."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import median

from timing import Measurement
from workloads import BASELINE, VARIANTS

# A measurement, or why there is none.
Outcome = Measurement | str

HEADINGS = (
    "Engine",
    "ms a step",
    "Range",
    "vs Tindra",
    "First step",
    "Engine memory",
    "Process memory",
    "Epochs x steps",
    "Loss",
)


@dataclass(frozen=True)
class Run:
    device: str
    precision: str
    machine: str
    results: dict[str, dict[str, Outcome]] = field(default_factory=dict)  # By workload and engine.

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self), indent=2) + "\n")

    @staticmethod
    def load(path: Path) -> "Run":
        run = Run(**json.loads(path.read_text()))
        for outcomes in run.results.values():
            for engine, fields in outcomes.items():
                if isinstance(fields, dict):
                    outcomes[engine] = Measurement(**fields)
        return run


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"


def _mebibytes(size: int | None) -> str:
    return "-" if size is None else f"{size / 2**20:,.0f} MiB"


def summary(outcome: Outcome) -> str:
    if isinstance(outcome, str):
        return outcome
    return f"{figure(median(outcome.step_milliseconds))} ms a step"


def _row(engine: str, result: Measurement, tindra: Outcome | None) -> tuple[str, ...]:
    times = result.step_milliseconds
    ratio = "-"
    if isinstance(tindra, Measurement):
        ratio = f"{median(times) / median(tindra.step_milliseconds):.2f}x"
    return (
        engine,
        figure(median(times)),
        f"{figure(min(times))} to {figure(max(times))}",
        ratio,
        "-" if result.first_step_seconds is None else f"{result.first_step_seconds:.1f} s",
        _mebibytes(result.engine_bytes),
        _mebibytes(result.process_bytes),
        f"{len(times)} x {result.steps_per_epoch}",
        f"{result.loss:.3f}",
    )


def markdown(rows: Sequence[Sequence[str]]) -> str:
    """An aligned table, whose first row is its headings."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    ruled = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in ruled)


def table(workload: str, outcomes: dict[str, Outcome]) -> str:
    rows: list[tuple[str, ...]] = [HEADINGS]
    notes = []
    for engine, outcome in outcomes.items():
        if isinstance(outcome, str):
            notes.append(f"- {engine}: {outcome}")
        else:
            rows.append(_row(engine, outcome, outcomes.get("tindra")))
            notes.append(f"- {engine} {outcome.version}{outcome.note and ': '}{outcome.note}")
    return "\n".join(["", f"### {workload}", "", markdown(rows), "", *notes])


def relative_to_baseline(run: Run) -> str:
    """What each variant costs Tindra, over its own baseline. Empty unless both were measured."""
    baseline = run.results.get(BASELINE, {}).get("tindra")
    lines = []
    for workload in VARIANTS:
        variant = run.results.get(workload, {}).get("tindra")
        if isinstance(baseline, Measurement) and isinstance(variant, Measurement):
            pairs = {
                "time": (median(variant.step_milliseconds), median(baseline.step_milliseconds)),
                "engine memory": (variant.engine_bytes, baseline.engine_bytes),
                "process memory": (variant.process_bytes, baseline.process_bytes),
            }
            ratios = (f"{a / b:.2f}x the {name}" for name, (a, b) in pairs.items() if a and b)
            lines.append(f"- {workload}: {', '.join(ratios)}")
    heading = f"### Tindra, relative to its own {BASELINE}"
    return "\n".join(["", heading, "", *lines]) if lines else ""
