"""Checks the nodes against the function at the sizes where it may do something else.

Those are the least sizes, a very large one, and each at which a guard has another outcome.
"""

import contextlib
import math
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from tindra import _tree
from tindra._trace import Graph, Value
from tindra.export._comparing import first_difference, may_not_end
from tindra.export._errors import ExportError
from tindra.export._fitting import Fitter
from tindra.export._guards import Expression, Guard, Place, Watch, value_of
from tindra.export._nodes import Node
from tindra.export._probing import Probe, Prober
from tindra.export._sizes import Size, evaluate
from tindra.export._watching import watching

Sizes = tuple[int, ...]

_SMALL_SIZES = 1, 2, 3, 4
_LARGE_SIZES = [2**n + 1 for n in (20, 17, 15, 14, 13)]
_EVERY_SIZE = np.arange(1, 2**16 + 2)  # A guard is tried at these, and more thinly beyond.
_LARGEST_SIZE = 2**31 - 1
_MOST_ELEMENTS_RUN = 2**26  # In one array, to show that a guard does no harm.
_SIZES_OF_A_CASE = 64  # It is tried among its least, which are the likeliest to be run.
_MOST_CASES = 256
_ESCAPE = "the function turns an open size into a plain number, which an export cannot follow"
_KEEP_THE_SIZE = "compute with the size as it is, without `int`, `float`, `range` or a lookup"


class _Case(NamedTuple):
    """Some sizes at which `guards` have one outcome, which is not that of an earlier trace."""

    choices: list[Sizes]
    guards: list[Guard]


def _with(sizes: Sizes, axes: Collection[int], size: Any) -> Sizes:
    return tuple(size if i in axes else n for i, n in enumerate(sizes))


def _values(graph: Graph) -> list[Value]:
    return [*graph.parameters, *(y for x in graph.operations for y in x.outputs)]


def _extents_in(graph: Graph) -> set[int]:
    return {n for y in _values(graph) for n in y.shape}


def _largest(graph: Graph) -> int:
    return max(math.prod(y.shape) for y in _values(graph))


def _is_multiple(x: Any, factor: float, extent: Any, power: float) -> Any:
    fitted = factor * np.float_power(extent, power)
    return np.isclose(x, fitted, rtol=0 if (factor, power) == (1, 1) else 1e-6, atol=0)


def _numbers(x: Expression) -> list[Any]:
    if isinstance(x, tuple):
        return [n for y in x[1:] for n in _numbers(y)]
    return (
        [int(x)] if isinstance(x, (int, float, np.number)) and abs(float(x)) < _LARGEST_SIZE else []
    )


def _outcomes(guards: Sequence[Guard], sizes: Sizes, axis: int) -> tuple[Any, Any]:
    """Many sizes of one axis, and for each a row of the guards' outcomes."""
    named = [n + step for x in guards for n in _numbers(x.test) for step in (-1, 0, 1)]
    beyond = [n for n in (*named, *(2**k for k in range(31))) if _EVERY_SIZE[-1] < n]
    tried = np.concatenate([_EVERY_SIZE, np.unique(np.array(beyond, "int64"))])
    with np.errstate(all="ignore"):
        rows = [value_of(x.test, _with(sizes, [axis], tried)) for x in guards]
    return tried, np.stack([np.broadcast_to(row, tried.shape) for row in rows], axis=1)


class Checker:
    def __init__(
        self,
        prober: Prober,
        fit: Fitter,
        inputs: Sequence[Node],
        results: Sequence[Node],
        refit: Callable[[Sequence[Probe]], Fitter],
    ) -> None:
        """`refit` reads some traces again, and raises `ExportError` if they have no one graph."""
        self._prober, self._inputs, self._results, self._refit = prober, inputs, results, refit
        self._fit, self._extents = fit, list(fit.known.values())
        self._usual = min(prober.probes, key=lambda probe: math.prod(probe.sizes))
        self._verdicts: dict[Sizes, bool] = {}
        self._seen: set[Any] = set()  # The outcomes that have a case.
        self._changed: set[Expression] = set()
        self._fixed = set.intersection(*(_extents_in(x.graph) for x in prober.probes)) | {0, 1}

    def check(self) -> None:
        axes, usual = range(len(self._usual.sizes)), self._usual.sizes
        if not axes:
            return
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # They would be about sizes that the caller never gave.
            self._follow_guards()
            for small in [*([axis] for axis in axes), *([axes] if len(axes) > 1 else [])]:
                any(self._agrees(_with(usual, small, size)) for size in _SMALL_SIZES)
            for axis in axes:
                any(self._agrees(_with(usual, [axis], size)) for size in _LARGE_SIZES)

    def _follow_guards(self) -> None:
        first = self._clearest([x.sizes for x in self._prober.probes])
        watch = self._watch_at(first)
        if self._learn_unused_extents(watch, first):
            first = self._clearest([x.sizes for x in self._prober.probes])
            watch = self._watch_at(first)
        self._follow(watch, first, self._usual.sizes)

    def _follow(self, watch: Watch, at: Sizes, base: Sizes) -> None:
        if watch.escapes:
            raise _refusal(_ESCAPE, watch.escapes, _KEEP_THE_SIZE)
        users = [x for x in watch.guards.values() if x.is_users]
        branches = []
        for choices, causes in list(self._combinations(users, at, base)):
            if len(self._seen) > _MOST_CASES:
                fault = "the function tests its open axes in too many ways to check"
                raise _refusal(fault, [x.place for x in causes])
            if taken := [sizes for sizes in choices if self._agrees(sizes, causes)]:
                branches.append(self._clearest([taken[len(taken) // 2], *taken]))
        # The libraries' tests and the operands are many, so each is changed by itself.
        others = [x for x in watch.guards.values() if not x.is_users]
        for guard in *others, *self._operand_guards(watch):
            if guard.test not in self._changed:
                self._changed.add(guard.test)
                self._change(guard, base)
        # A branch that is newly taken may make tests of its own.
        for sizes in branches:
            self._follow(self._watch_at(sizes), sizes, sizes)

    def _operand_guards(self, watch: Watch) -> Iterator[Guard]:
        """That each operand is what the traces make it seem. To them `n // 9000` is 0."""
        for x, place in watch.operands.items():
            if isinstance(x, Size):
                continue
            with np.errstate(all="ignore"), contextlib.suppress(ExportError):
                values = [float(value_of(x, point)) for point in self._fit.points]
                fitted = (values[0], 1, 1) if len(set(values)) == 1 else self._fit.real(values)
                yield Guard((_is_multiple, x, *fitted), place.is_users, place)

    def _change(self, guard: Guard, sizes: Sizes) -> None:
        for axis in range(len(sizes)):
            tried, rows = _outcomes([guard], sizes, axis)
            with np.errstate(all="ignore"):
                others = tried[rows[:, 0] != value_of(guard.test, sizes)]
            if others.size:
                self._agrees(_with(sizes, [axis], int(others[0])), [guard])

    def _named(self, sizes: Sizes) -> dict[int, Size]:
        """The open extents by their values, but for those that a fixed one has too."""
        named = {evaluate(x, sizes): x for x in reversed(self._fit.known.values())}
        return {n: x for n, x in named.items() if n not in self._fixed}

    def _clearest(self, choices: Sequence[Sizes]) -> Sizes:
        return max(choices, key=lambda sizes: len(self._named(sizes)))

    def _watch_at(self, sizes: Sizes) -> Watch:
        try:
            with watching(self._named(sizes)) as watch:
                self._prober.at(sizes)
        except Exception as error:
            fault = f"the function needs an open size as a plain number ({error})"
            raise _refusal(fault, watch.escapes, _KEEP_THE_SIZE) from error
        return watch

    def _learn_unused_extents(self, watch: Watch, sizes: Sizes) -> bool:
        """An array that no result needs is in no graph, and yet its shape may be tested."""
        graph = next(x.graph for x in self._prober.probes if x.sizes == sizes)
        if set(watch.reads) <= _extents_in(graph) | {*watch.extents}:
            return False
        reads = [self._watch_at(x.sizes).reads for x in self._prober.probes]
        self._fixed |= set.intersection(*map(set, reads))
        for values in dict.fromkeys(zip(*reads, strict=False)):
            with contextlib.suppress(ExportError):
                self._fit.extent(values)
        return True

    def _combinations(self, guards: list[Guard], at: Sizes, base: Sizes) -> Iterator[_Case]:
        """A case for each combination of outcomes that a change of one axis can give."""
        if not guards:
            return
        with np.errstate(all="ignore"):
            before = [bool(value_of(x.test, at)) for x in guards]
        self._seen.add(frozenset(zip(guards, before, strict=True)))
        for sizes in base, (1,) * len(base):  # A product of axes may need the others to be 1.
            for axis in range(len(sizes)):
                tried, rows = _outcomes(guards, sizes, axis)
                keys = np.packbits(rows, axis=1)
                keys = keys.view(f"V{keys.shape[1]}")[:, 0]
                for i in sorted(np.unique(keys, return_index=True)[1]):
                    outcome = frozenset(zip(guards, rows[i].tolist(), strict=True))
                    if outcome not in self._seen:
                        self._seen.add(outcome)
                        alike = tried[keys == keys[i]][:_SIZES_OF_A_CASE]
                        ends = alike[[0, len(alike) // 2, -1]].tolist()
                        changed = [
                            x for x, a, b in zip(guards, rows[i], before, strict=True) if a != b
                        ]
                        yield _Case([_with(sizes, [axis], n) for n in ends], changed)

    def _agrees(self, sizes: Sizes, guards: Sequence[Guard] = ()) -> bool:
        """False if the function or the file does not take the sizes. A difference is an error."""
        if sizes not in self._verdicts:
            try:
                probe = self._prober.at(sizes)
            except Exception:
                self._verdicts[sizes] = False
            else:
                self._verdicts[sizes] = self._compare(probe, guards)
        return self._verdicts[sizes]

    def _compare(self, probe: Probe, guards: Sequence[Guard]) -> bool:
        shapes = ", ".join(str(x.shape) for x in _tree.arrays(probe.arguments)[0])
        hint = "" if guards else ", as `squeeze` with no axis or the bound of a slice may"
        fault = f"the function treats inputs of shape {shapes} apart from others{hint}"
        error = _refusal(fault, [x.place for x in guards])
        try:
            if min(probe.sizes) > 1 and self._prober.has_usual_weights(probe):
                fit = self._refit([*self._prober.probes, probe])
                if list(fit.known.values()) == self._extents:
                    return True
        except ExportError as misfit:
            error.operation = misfit.operation
            if len(probe.graph.operations) > len(self._usual.graph.operations):
                error.graph, error.arguments = probe.graph, probe.arguments  # It has the cause.
        # The graph has another form, as it has around any extent of 1, so values are compared.
        most = max(_MOST_ELEMENTS_RUN if guards else 0, 4 * _largest(self._usual.graph))
        is_endless = may_not_end(probe.graph) or may_not_end(self._usual.graph)
        if _largest(probe.graph) > most or (is_endless and any(x.is_users for x in guards)):
            raise error
        is_compared, error.result = first_difference(
            probe, self._usual, self._inputs, self._results
        )
        if error.result is not None:
            raise error
        return is_compared


def _refusal(
    fault: str, places: Sequence[Place], remedy: str = "make it treat all sizes alike"
) -> ExportError:
    texts = " and ".join(list(dict.fromkeys(x.text for x in places))[:3])
    error = ExportError(
        f"{fault}{texts and ', through '}{texts}; {remedy}, or give each open axis a size"
    )
    error.contexts = [x.context for x in places if x.is_users]
    return error
