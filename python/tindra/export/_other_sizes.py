"""Checks the nodes against the function at the sizes where it may do something else.

Those are the least and the greatest that it takes, and each at which a test has another outcome.
"""

import bisect
import contextlib
import itertools
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tindra._trace import Graph
from tindra.export._cases import Sizes, new_cases, resized, turning_points
from tindra.export._errors import ExportError
from tindra.export._fitting import Fitter
from tindra.export._guards import Expression, Guard, Place, Watch, value_of
from tindra.export._probing import Probe, Prober, are_the_same
from tindra.export._sizes import Size, evaluate
from tindra.export._slices import slice_tests
from tindra.export._verdicts import Judge, refusal, values_in
from tindra.export._watching import watching

_FEW_SIZES, _MOST_SMALL_SIZES = 8, 32
_SPARE_OPERATIONS = 1000  # A graph that is quick to trace is checked at more of those sizes.
_LARGE_SIZE = 2**20 + 1
_MOST_CASES = 256
_ESCAPE = "the function turns an open size into a plain number, which an export cannot follow"
_KEEP_THE_SIZE = "compute with the size as it is, without `int`, `float`, `range` or a lookup"


def _extents_in(graph: Graph) -> set[int]:
    return {n for y in values_in(graph) for n in y.shape}


def _is_multiple(x: Any, factor: float, extent: Any, power: float) -> Any:
    fitted = factor * np.float_power(extent, power)
    return np.isclose(x, fitted, rtol=0 if (factor, power) == (1, 1) else 1e-6, atol=0)


class Checker:
    def __init__(self, prober: Prober, fit: Fitter, judge: Judge) -> None:
        self._prober, self._fit, self._judge, self._usual = prober, fit, judge, judge.usual
        self._fixed = set.intersection(*(_extents_in(x.graph) for x in prober.probes)) | {0, 1}
        self._seen: set[Any] = set()  # The combinations of outcomes that have a case.
        self._seams = sorted(self._fit.seams, key=repr)
        self._turned: set[Expression] = set()

    def check(self) -> None:
        if not self._usual.sizes:
            return
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")  # They would be about sizes that the caller never gave.
            self._follow_guards()
            for (size, limit), step in itertools.product(self._seams, (0, -1, 1)):
                self._turn((np.greater, size, limit + step), self._usual.sizes)
            for test in list(slice_tests(self._prober.all(), self._fit)):
                self._turn(test, self._usual.sizes)
            self._check_ends()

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
                self._judge.agrees(sizes)
            self._until_one_runs(small)
        self._until_one_runs([tuple(n + more for n in least) for more in range(_FEW_SIZES)])
        self._judge.agrees(
            tuple(n if n < _LARGE_SIZE else m for n, m in zip(most, usual, strict=True))
        )

    def _until_one_runs(self, choices: Sequence[Sizes]) -> None:
        for sizes in choices:
            if self._judge.agrees(sizes):
                break

    def _range_of(self, axis: int) -> tuple[int, int]:
        """The least and the greatest size that the function takes, which a table may limit."""
        usual = self._usual.sizes

        def end(far: int) -> int:
            sizes = range(usual[axis], far, 1 if far > usual[axis] else -1)
            if self._judge.trace(resized(usual, [axis], far)):
                return far
            fails = bisect.bisect(
                sizes, False, key=lambda n: not self._judge.trace(resized(usual, [axis], n))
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
            raise refusal(_ESCAPE, watch.escapes, _KEEP_THE_SIZE)
        users = [x for x in watch.guards.values() if x.is_users]
        branches = []
        for choices, causes in list(new_cases(users, probe.sizes, base, self._seen)):
            if len(self._seen) > _MOST_CASES:
                fault = "the function tests its open axes in too many ways to check"
                raise refusal(fault, [x.place for x in causes])
            if taken := [trace for sizes in choices if (trace := self._judge.trace(sizes))]:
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
        if not any(self._judge.fits(x, may_refit=is_limit) for x in taken):
            # The sizes alone may have changed the graph, so the branch is taken at the first ones.
            try:
                forced = self._watch_at(watched.sizes, taken[0].sizes)[1]
            except ExportError:
                forced = None
            if not (forced and are_the_same(forced, watched)):
                raise self._judge.apart(min(taken, key=lambda x: x.sizes), places)
        for probe in taken:
            self._judge.agrees(probe.sizes, places)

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
                self._judge.agrees(sizes, places)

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
            raise refusal(fault, watch.escapes, _KEEP_THE_SIZE) from error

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
