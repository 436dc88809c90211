"""Checks the nodes against the function at the sizes where it may do something else.

Those are the least and the greatest that it takes, and each at which a test has another outcome.
"""

import bisect
import contextlib
import itertools
import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from tindra import _tree
from tindra._trace import Graph, Value
from tindra.export._cases import Sizes, new_cases, resized, turning_points
from tindra.export._comparing import Reading, compare
from tindra.export._errors import ExportError
from tindra.export._guards import Expression, Guard, Place, Watch, value_of
from tindra.export._nodes import outline
from tindra.export._probing import Probe, Prober, are_the_same
from tindra.export._sizes import Size, evaluate
from tindra.export._slices import slice_tests
from tindra.export._watching import watching

_FEW_SIZES, _MOST_SMALL_SIZES = 8, 32
_SPARE_OPERATIONS = 1000  # A graph that is quick to trace is checked at more of those sizes.
_LARGE_SIZE = 2**20 + 1
_MOST_ELEMENTS_RUN = 2**26  # In one array.
_MOST_CASES = 256
_ESCAPE = "the function turns an open size into a plain number, which an export cannot follow"
_KEEP_THE_SIZE = "compute with the size as it is, without `int`, `float`, `range` or a lookup"


class OtherFitError(ExportError):
    """With this trace the graph keeps its operations, but has other expressions for its extents."""

    def __init__(self, probe: Probe) -> None:
        super().__init__(
            "the extents change their form at too many sizes; give the open axes sizes"
        )
        self.probe = probe


def _values(graph: Graph) -> list[Value]:
    return [*graph.parameters, *(y for x in graph.operations for y in x.outputs)]


def _extents_in(graph: Graph) -> set[int]:
    return {n for y in _values(graph) for n in y.shape}


def _has_empty_slice(graph: Graph) -> bool:
    return any(x.name == "slice" and 0 in x.outputs[0].shape for x in graph.operations)


def _is_multiple(x: Any, factor: float, extent: Any, power: float) -> Any:
    fitted = factor * np.float_power(extent, power)
    return np.isclose(x, fitted, rtol=0 if (factor, power) == (1, 1) else 1e-6, atol=0)


class Checker:
    def __init__(
        self, prober: Prober, reading: Reading, read: Callable[[Sequence[Probe]], Reading]
    ) -> None:
        """`read` makes one graph of some traces, or raises `ExportError`. It gave `reading`."""
        self._prober, self._reading, self._read = prober, reading, read
        self._fit, self._outline = reading.fit, outline(reading.results)
        self._usual = min(prober.probes, key=lambda probe: math.prod(probe.sizes))
        self._fixed = set.intersection(*(_extents_in(x.graph) for x in prober.probes)) | {0, 1}
        self._traces: dict[Sizes, Probe | None] = {}
        self._fitting: dict[Sizes, bool] = {}
        self._misfits: dict[Sizes, ExportError] = {}
        self._verdicts: dict[Sizes, bool] = {}
        self._seen: set[Any] = set()  # The combinations of outcomes that have a case.
        self._seams = sorted(self._fit.seams, key=repr)
        self._least = [0] * len(self._usual.sizes)
        self._turned: set[Expression] = set()

    def check(self) -> list[int]:
        """For each axis, the least size from which the file is right."""
        if not self._usual.sizes:
            return []
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")  # They would be about sizes that the caller never gave.
            self._follow_guards()
            for (size, limit), step in itertools.product(self._seams, (0, -1, 1)):
                self._turn((np.greater, size, limit + step), self._usual.sizes)
            for test in list(slice_tests(self._prober.all(), self._fit)):
                self._turn(test, self._usual.sizes)
            self._check_ends()
        return self._least

    def _check_ends(self) -> None:
        """What the engine clamps, such as a slice's bound, shows at an end of an axis's range."""
        usual = self._usual.sizes
        least, most = zip(*map(self._range_of, range(len(usual))), strict=True)
        spare = min(_SPARE_OPERATIONS // (1 + len(self._usual.graph.operations)), _FEW_SIZES)
        if any(limit < _MOST_SMALL_SIZES for _, limit in self._seams):
            spare = _MOST_SMALL_SIZES  # Few traces lie below so low a limit.
        for axis in range(len(usual)):
            small = [
                resized(usual, [axis], least[axis] + more) for more in range(_MOST_SMALL_SIZES)
            ]
            for sizes in *small[:spare], resized(usual, [axis], most[axis]):
                self._agrees(sizes)
            self._until_one_runs(small)
        self._until_one_runs([tuple(n + more for n in least) for more in range(_FEW_SIZES)])
        self._agrees(tuple(n if n < _LARGE_SIZE else m for n, m in zip(most, usual, strict=True)))

    def _until_one_runs(self, choices: Sequence[Sizes]) -> None:
        for sizes in choices:
            if self._agrees(sizes):
                break

    def _range_of(self, axis: int) -> tuple[int, int]:
        """The least and the greatest size that the function takes, which a table may limit."""
        usual = self._usual.sizes

        def end(far: int) -> int:
            sizes = range(usual[axis], far, 1 if far > usual[axis] else -1)
            if self._trace(resized(usual, [axis], far)):
                return far
            fails = bisect.bisect(
                sizes, False, key=lambda n: not self._trace(resized(usual, [axis], n))
            )
            return sizes[max(fails - 1, 0)]

        return end(1), end(_LARGE_SIZE)

    def _follow_guards(self) -> None:
        drawn = [x.sizes for x in self._prober.probes]
        watch, probe = self._watch_at(self._clearest(drawn))
        if self._learn_unused_extents(watch, probe):
            watch, probe = self._watch_at(self._clearest(drawn))
        self._follow(watch, probe, self._usual.sizes)

    def _follow(self, watch: Watch, probe: Probe, base: Sizes) -> None:
        if watch.escapes:
            raise _refusal(_ESCAPE, watch.escapes, _KEEP_THE_SIZE)
        users = [x for x in watch.guards.values() if x.is_users]
        branches = []
        for choices, causes in list(new_cases(users, probe.sizes, base, self._seen)):
            if len(self._seen) > _MOST_CASES:
                fault = "the function tests its open axes in too many ways to check"
                raise _refusal(fault, [x.place for x in causes])
            if taken := [trace for sizes in choices if (trace := self._trace(sizes))]:
                self._check_branch(probe, taken, causes)
                branches.append(self._clearest([x.sizes for x in taken]))
        # The libraries' tests and the operands are many, so each is changed by itself.
        libraries = [x for x in watch.guards.values() if not x.is_users]
        for guard in *libraries, *self._operand_guards(watch):
            self._turn(guard.test, base, [guard.place])
        # A branch that is newly taken may make tests of its own.
        for sizes in branches:
            self._follow(*self._watch_at(sizes), sizes)

    def _check_branch(self, watched: Probe, taken: list[Probe], causes: list[Guard]) -> None:
        """Random numbers cannot show that the user's branch does no harm, so its graph must."""
        places = [x.place for x in causes]
        is_limit = all(x.test[0] not in (np.equal, np.not_equal) for x in causes)
        if not any(self._fits(x, may_refit=is_limit) for x in taken):
            # The sizes alone may have changed the graph, so the branch is taken at the first ones.
            try:
                forced = self._watch_at(watched.sizes, taken[0].sizes)[1]
            except ExportError:
                forced = None
            if not (forced and are_the_same(forced, watched)):
                raise self._apart(min(taken, key=lambda x: x.sizes), places)
        for probe in taken:
            self._agrees(probe.sizes, places)

    def _operand_guards(self, watch: Watch) -> Iterator[Guard]:
        """That each operand is what the traces make it seem. To them `n // 9000` is 0."""
        for x, place in watch.operands.items():
            if isinstance(x, Size):
                continue
            with contextlib.suppress(ExportError):
                values = [float(value_of(x, point)) for point in self._fit.points]
                fitted = (values[0], 1, 1) if len(set(values)) == 1 else self._fit.real(values)
                yield Guard((_is_multiple, x, *fitted), place.is_users, place)

    def _turn(self, test: Expression, base: Sizes, places: Sequence[Place] = ()) -> None:
        if test not in self._turned:
            self._turned.add(test)
            for sizes in turning_points(test, base):
                self._agrees(sizes, places)

    def _named(self, sizes: Sizes) -> dict[int, Size]:
        """The open extents by their values, but for those that a fixed one has too."""
        named = {evaluate(x, sizes): x for x in reversed(self._fit.known.values())}
        return {n: x for n, x in named.items() if n not in self._fixed}

    def _clearest(self, choices: Sequence[Sizes]) -> Sizes:
        return max(choices, key=lambda sizes: len(self._named(sizes)))

    def _watch_at(self, sizes: Sizes, tested: Sizes | None = None) -> tuple[Watch, Probe]:
        watch = Watch(self._named(sizes), tested)
        try:
            with watching(watch):
                return watch, self._prober.at(sizes)
        except Exception as error:
            fault = f"the function needs an open size as a plain number ({error})"
            raise _refusal(fault, watch.escapes, _KEEP_THE_SIZE) from error

    def _learn_unused_extents(self, watch: Watch, probe: Probe) -> bool:
        """An array that no result needs is in no graph, and yet its shape may be tested."""
        if set(watch.reads) <= _extents_in(probe.graph) | {*watch.extents}:
            return False
        reads = [self._watch_at(tuple(sizes))[0].reads for sizes in self._fit.points]
        self._fixed |= set.intersection(*map(set, reads))
        for values in dict.fromkeys(zip(*reads, strict=False)):
            with contextlib.suppress(ExportError):
                self._fit.extent(values)
        return True

    def _trace(self, sizes: Sizes) -> Probe | None:
        """None if the function does not take the sizes."""
        if sizes not in self._traces:
            try:
                self._traces[sizes] = self._prober.at(sizes)
            except Exception:
                self._traces[sizes] = None
        return self._traces[sizes]

    def _fits(self, probe: Probe, may_refit: bool = True) -> bool:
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

    def _agrees(self, sizes: Sizes, places: Sequence[Place] = ()) -> bool:
        """Whether the function and the file both take these sizes. A difference is an error."""
        probe = self._trace(sizes)
        if probe and sizes not in self._verdicts:
            self._verdicts[sizes] = self._fits(probe) or self._compare(probe, places)
        return self._verdicts.get(sizes, False)

    def _compare(self, probe: Probe, places: Sequence[Place]) -> bool:
        error = self._apart(probe, places)
        if max(math.prod(y.shape) for y in _values(probe.graph)) > self._most_elements():
            raise error
        try:
            own = self._read([probe])
        except ExportError as cause:
            raise error from cause
        file_fails, error.result = compare(probe.sizes, self._reading, own)
        # A file may fail on an input that is too short. Any other failure shows a wrong extent.
        short = [i for i, n in enumerate(probe.sizes) if n < self._usual.sizes[i]]
        if error.result is not None or (file_fails and not short):
            raise error
        if file_fails and len(short) == 1:
            self._least[short[0]] = max(self._least[short[0]], probe.sizes[short[0]] + 1)
        return not file_fails

    def _most_elements(self) -> int:
        return max(
            _MOST_ELEMENTS_RUN, *(4 * math.prod(y.shape) for y in _values(self._usual.graph))
        )

    def _apart(self, probe: Probe, places: Sequence[Place]) -> ExportError:
        shapes = ", ".join(str(x.shape) for x in _tree.arrays(probe.arguments)[0])
        hint = (
            ""
            if places or 1 not in probe.sizes
            else ", as `squeeze` with no axis or `linspace` may"
        )
        error = _refusal(
            f"the function treats inputs of shape {shapes} apart from others{hint}", places
        )
        if (misfit := self._misfits.get(probe.sizes)) and misfit.operation is not None:
            error.operation = misfit.operation
            if len(probe.graph.operations) > len(self._usual.graph.operations):
                error.graph, error.arguments = probe.graph, probe.arguments  # It has the cause.
        return error


def _refusal(
    fault: str, places: Sequence[Place], remedy: str = "make it treat all sizes alike"
) -> ExportError:
    texts = " and ".join(list(dict.fromkeys(x.text for x in places))[:3])
    error = ExportError(
        f"{fault}{texts and ', through '}{texts}; {remedy}, or give each open axis a size"
    )
    error.contexts = [x.context for x in places if x.is_users]
    return error
