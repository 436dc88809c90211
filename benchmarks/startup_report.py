"""The rows that run_startup.py measures, their verdicts and their table."""

from dataclasses import dataclass
from statistics import median

from report import figure
from startup_rig import Samples


@dataclass(frozen=True)
class Target:
    """Upper bounds on Tindra's median: as it is, over its peer's, and less its peer's."""

    seconds: float | None = None
    ratio: float | None = None
    extra_seconds: float | None = None

    def text(self) -> str:
        parts = [
            self.seconds and duration(self.seconds),
            self.ratio and f"{self.ratio:g}x",
            self.extra_seconds and f"{duration(self.extra_seconds)} more",
        ]
        return " and ".join(part for part in parts if part)


@dataclass(frozen=True)
class Row:
    measure: str
    tindra: Samples
    peer_name: str
    peer: Samples
    target: Target | None  # None on a device for which none is set.

    def verdict(self) -> str:
        if self.target is None:
            return "-"
        if isinstance(self.tindra, str):
            return "unknown"
        ours, target = median(self.tindra), self.target
        if target.seconds and ours > target.seconds:
            return "missed"
        if not (target.ratio or target.extra_seconds):
            return "met"
        if isinstance(self.peer, str):
            return "unknown"
        limit = median(self.peer) * (target.ratio or 1) + (target.extra_seconds or 0)
        return "met" if ours <= limit else "missed"


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "us")
    return f"{figure(seconds * scale)} {unit}"


def _spread(samples: Samples) -> str:
    if isinstance(samples, str):
        return "-"
    return f"{duration(median(samples))} ({duration(min(samples))} to {duration(max(samples))})"


def table(rows: list[Row]) -> str:
    lines = [["Measure", "Tindra", "Peer", "Its time", "Ratio", "At most", "Verdict"], ["---"] * 7]
    notes = []
    for row in rows:
        ratio = "-"
        if isinstance(row.tindra, list) and isinstance(row.peer, list):
            ratio = f"{median(row.tindra) / median(row.peer):.2f}x"
        target = row.target.text() if row.target else "-"
        times = [_spread(row.tindra), row.peer_name, _spread(row.peer)]
        lines.append([row.measure, *times, ratio, target, row.verdict()])
        for name, samples in ((row.measure, row.tindra), (row.peer_name, row.peer)):
            if isinstance(samples, str):
                notes.append(f"{name}: not measured: {samples}")
    text = "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
    return "\n\n".join([text, *dict.fromkeys(notes)])
