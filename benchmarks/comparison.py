"""Tindra against the best peer: the fastest other engine that was measured on the same workload."""

from collections.abc import Mapping
from dataclasses import dataclass

from timing import Measurement


@dataclass(frozen=True)
class Comparison:
    workload: str
    tindra: Measurement
    engine: str
    peer: Measurement
    failed: tuple[str, ...]  # The peers that were tried in vain, and might have been faster.

    @property
    def ratio(self) -> float:
        """The peer's time over Tindra's, so that less than 1 is a loss."""
        return self.peer.milliseconds / self.tindra.milliseconds


def comparisons(results: Mapping[str, Mapping[str, Measurement | str]]) -> list[Comparison]:
    """One for each workload on which Tindra and some peer were measured."""
    found = []
    for workload, outcomes in results.items():
        measured = {name: one for name, one in outcomes.items() if isinstance(one, Measurement)}
        failed = tuple(
            name
            for name, one in outcomes.items()
            if isinstance(one, str) and one.startswith("failed")
        )
        tindra = measured.pop("tindra", None)
        if tindra and measured:
            engine, peer = min(measured.items(), key=lambda item: item[1].milliseconds)
            found.append(Comparison(workload, tindra, engine, peer, failed))
    return found
