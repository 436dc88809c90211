"""One workload's results as a Markdown table."""

from statistics import median

from timing import Measurement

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


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"


def _mebibytes(size: int | None) -> str:
    return "-" if size is None else f"{size / 2**20:,.0f} MiB"


def _row(engine: str, result: Measurement, tindra: Outcome | None) -> tuple[str, ...]:
    times = result.step_milliseconds
    ratio = "-"
    if isinstance(tindra, Measurement):
        ratio = f"{median(times) / median(tindra.step_milliseconds):.2f}x"
    return (
        engine,
        _figure(median(times)),
        f"{_figure(min(times))} to {_figure(max(times))}",
        ratio,
        f"{result.first_step_seconds:.1f} s",
        _mebibytes(result.engine_bytes),
        _mebibytes(result.process_bytes),
        f"{len(times)} x {result.steps_per_epoch}",
        f"{result.loss:.3f}",
    )


def table(workload: str, outcomes: dict[str, Outcome]) -> str:
    rows: list[tuple[str, ...]] = [HEADINGS]
    notes = []
    for engine, outcome in outcomes.items():
        if isinstance(outcome, str):
            notes.append(f"- {engine}: {outcome}")
        else:
            rows.append(_row(engine, outcome, outcomes.get("tindra")))
            notes.append(f"- {engine} {outcome.version}{outcome.note and ': '}{outcome.note}")
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, tuple("-" * width for width in widths))
    lines = [f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows]
    return "\n".join(["", f"### {workload}", "", *lines, "", *notes])
