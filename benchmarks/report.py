"""A run's results, as a JSON file and as Markdown tables."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import median

from comparison import comparisons
from timing import Measurement
from workloads import BASELINE, VARIANTS, WORKLOADS

# A measurement, or why there is none.
Outcome = Measurement | str

PRECISIONS = {"default": "each engine at its defaults", "float32": "float32", "tf32": "TF32"}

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
    return f"{figure(outcome.milliseconds)} ms a step"


def _row(engine: str, result: Measurement, tindra: Outcome | None) -> tuple[str, ...]:
    times = result.step_milliseconds
    ratio = "-"
    if isinstance(tindra, Measurement):
        ratio = f"{result.milliseconds / tindra.milliseconds:.2f}x"
    return (
        engine,
        figure(result.milliseconds),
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


def against_best_peer(run: Run) -> str:
    """A row for each workload that has a peer, and the median ratios. Empty if none has."""
    if not (found := comparisons(run.results)):
        return ""
    rows = [
        (
            "Workload",
            "Tindra, ms",
            "Best peer",
            "Its ms",
            "vs Tindra",
            "Tindra's memory",
            "Its memory",
        )
    ]
    rows += [
        (
            one.workload,
            figure(one.tindra.milliseconds),
            one.engine,
            figure(one.peer.milliseconds),
            f"{one.ratio:.2f}x",
            _mebibytes(one.tindra.engine_bytes),
            _mebibytes(one.peer.engine_bytes),
        )
        for one in found
    ]
    by_policy: dict[str, list[float]] = {}
    for one in found:
        policy = getattr(WORKLOADS[one.workload], "policy", "float32")
        by_policy.setdefault(policy, []).append(one.ratio)
    groups = {"all": [one.ratio for one in found]} | (by_policy if len(by_policy) > 1 else {})
    notes = [
        f"- Median of {name} ({len(ratios)}): {median(ratios):.2f}x; least {min(ratios):.2f}x"
        for name, ratios in groups.items()
    ]
    notes += [f"- {one.workload}: {', '.join(one.failed)} failed" for one in found if one.failed]
    return "\n".join(["", "### Tindra against the best peer", "", markdown(rows), "", *notes])


def relative_to_baseline(run: Run) -> str:
    """What each variant costs Tindra, over its own baseline. Empty unless both were measured."""
    baseline = run.results.get(BASELINE, {}).get("tindra")
    lines = []
    for workload in VARIANTS:
        variant = run.results.get(workload, {}).get("tindra")
        if isinstance(baseline, Measurement) and isinstance(variant, Measurement):
            pairs = {
                "time": (variant.milliseconds, baseline.milliseconds),
                "engine memory": (variant.engine_bytes, baseline.engine_bytes),
                "process memory": (variant.process_bytes, baseline.process_bytes),
            }
            ratios = (f"{a / b:.2f}x the {name}" for name, (a, b) in pairs.items() if a and b)
            lines.append(f"- {workload}: {', '.join(ratios)}")
    heading = f"### Tindra, relative to its own {BASELINE}"
    return "\n".join(["", heading, "", *lines]) if lines else ""
