"""Decides whether the nodes do what the function does, at one choice of sizes."""

import math
from collections.abc import Callable, Sequence

from tindra import _tree
from tindra._trace import Graph, Value
from tindra.export._cases import Sizes
from tindra.export._comparing import Reading, compare
from tindra.export._errors import ExportError
from tindra.export._guards import Place
from tindra.export._nodes import outline
from tindra.export._probing import Probe, Prober

_MOST_ELEMENTS_RUN = 2**26  # In one array.


class OtherFitError(ExportError):
    """With this trace the graph keeps its operations, but has other expressions for its extents."""

    def __init__(self, probe: Probe) -> None:
        super().__init__(
            "the extents change their form at too many sizes; give the open axes sizes"
        )
        self.probe = probe


def values_in(graph: Graph) -> list[Value]:
    return [*graph.parameters, *(y for x in graph.operations for y in x.outputs)]


def _has_empty_slice(graph: Graph) -> bool:
    return any(x.name == "slice" and 0 in x.outputs[0].shape for x in graph.operations)


class Judge:
    def __init__(
        self, prober: Prober, reading: Reading, read: Callable[[Sequence[Probe]], Reading]
    ) -> None:
        """`read` makes one graph of some traces, or raises `ExportError`. It gave `reading`."""
        self._prober, self._reading, self._read = prober, reading, read
        self._outline = outline(reading.results)
        self.usual = min(prober.probes, key=lambda probe: math.prod(probe.sizes))
        self.least = [0] * len(self.usual.sizes)  # Just below these sizes, the file fails.
        self._traces: dict[Sizes, Probe | None] = {}
        self._fitting: dict[Sizes, bool] = {}
        self._misfits: dict[Sizes, ExportError] = {}
        self._verdicts: dict[Sizes, bool] = {}

    def trace(self, sizes: Sizes) -> Probe | None:
        """None if the function does not take the sizes."""
        if sizes not in self._traces:
            try:
                self._traces[sizes] = self._prober.at(sizes)
            except Exception:
                self._traces[sizes] = None
        return self._traces[sizes]

    def fits(self, probe: Probe, may_refit: bool = True) -> bool:
        """Whether the nodes are this trace's too. Around an extent of 1, they seldom are."""
        if min(probe.sizes) <= 1 or not self._prober.has_usual_weights(probe):
            return False
        if probe.sizes not in self._fitting:
            self._fitting[probe.sizes] = False
            try:
                reading = self._read([*self._prober.all(), probe])
            except ExportError as error:
                self._misfits[probe.sizes] = error
                return False
            if outline(reading.results) == self._outline:
                self._fitting[probe.sizes] = True
            elif may_refit and not _has_empty_slice(probe.graph):  # Its start means nothing.
                raise OtherFitError(probe)
        return self._fitting[probe.sizes]

    def agrees(self, sizes: Sizes, places: Sequence[Place] = ()) -> bool:
        """Whether the function and the file both take these sizes. A difference is an error."""
        probe = self.trace(sizes)
        if probe and sizes not in self._verdicts:
            self._verdicts[sizes] = self.fits(probe) or self._compare(probe, places)
        return self._verdicts.get(sizes, False)

    def _compare(self, probe: Probe, places: Sequence[Place]) -> bool:
        error = self.apart(probe, places)
        if max(math.prod(y.shape) for y in values_in(probe.graph)) > self._most_elements():
            raise error
        try:
            own = self._read([probe])
        except ExportError as cause:
            raise error from cause
        file_fails, error.result = compare(probe.sizes, self._reading, own)
        # A file may fail on an input that is too short. Any other failure shows a wrong extent.
        short = [i for i, n in enumerate(probe.sizes) if n < self.usual.sizes[i]]
        if error.result is not None or (file_fails and not short):
            raise error
        if file_fails and len(short) == 1:
            self.least[short[0]] = max(self.least[short[0]], probe.sizes[short[0]] + 1)
        return not file_fails

    def _most_elements(self) -> int:
        return max(
            _MOST_ELEMENTS_RUN, *(4 * math.prod(y.shape) for y in values_in(self.usual.graph))
        )

    def apart(self, probe: Probe, places: Sequence[Place]) -> ExportError:
        shapes = ", ".join(str(x.shape) for x in _tree.arrays(probe.arguments)[0])
        hint = (
            ""
            if places or 1 not in probe.sizes
            else ", as `squeeze` with no axis or `linspace` may"
        )
        error = refusal(
            f"the function treats inputs of shape {shapes} apart from others{hint}", places
        )
        if (misfit := self._misfits.get(probe.sizes)) and misfit.operation is not None:
            error.operation = misfit.operation
            if len(probe.graph.operations) > len(self.usual.graph.operations):
                error.graph, error.arguments = probe.graph, probe.arguments  # It has the cause.
        return error


def refusal(
    fault: str, places: Sequence[Place], remedy: str = "make it treat all sizes alike"
) -> ExportError:
    texts = " and ".join(list(dict.fromkeys(x.text for x in places))[:3])
    error = ExportError(
        f"{fault}{texts and ', through '}{texts}; {remedy}, or give each open axis a size"
    )
    error.contexts = [x.context for x in places if x.is_users]
    return error
