"""Traces a function at several sizes of its open axes, since a graph's own shapes are fixed."""

import itertools
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

import tindra
from tindra import _tree
from tindra._trace import Graph, Traced
from tindra.export._errors import ExportError, misfit
from tindra.export._read_backs import MOST_EXTENTS
from tindra.export._sizes import Shape, evaluate, open_axis

# Sizes come from each range in turn. A range that the function refuses is passed over.
_RANGES = (129, 256), (33, 64), (2049, 5000), (5, 16), (257, 512), (17, 32), (65, 128)
_MOST_TIED = 8  # Among more axes than this, groups are not looked for.
_SHRINKING = {"conv", "conv_transpose", "max_pool", "average_pool", "slice"}


@dataclass(frozen=True)
class Spec:
    """An input of `shape` and `dtype`, which has that `name` in the file.

    An open axis is None, or a name that it shares with those of the same size.
    """

    shape: Sequence[int | str | None]
    dtype: Any = "float32"
    name: str | None = None


class Probe(NamedTuple):
    sizes: tuple[int, ...]
    arguments: tuple[Any, ...]
    traced: Traced[Any]
    graph: Graph
    slices: list[tuple[int, int | None, int | None, int]]  # Each axis's extent, start, stop, step.


def trace_probe(f: Callable[..., Any], sizes: tuple[int, ...], arguments: tuple[Any, ...]) -> Probe:
    traced, slices = tindra._core.for_export(lambda: tindra.trace(f, *arguments))
    return Probe(sizes, arguments, traced, traced.graph, slices)


def _collapsed(graph: Graph) -> int:
    """How many axes have shrunk to one element, around which a graph takes another form."""
    shapes = (x.outputs[0].shape for x in graph.operations if x.name in _SHRINKING)
    return sum(extent <= 1 for shape in shapes for extent in shape)


def _held(probe: Probe) -> list[tindra.Array]:
    return [*(x.value for x in probe.traced.variables), *probe.traced.constants]


def weights_of(probe: Probe) -> list[Any]:
    return list(map(np.asarray, _held(probe)))


def weight_of(probe: Probe, position: int) -> Any:
    return np.asarray(_held(probe)[position])


def may_hold_extents(weight: Any) -> bool:
    """As the result of `tf.shape` does."""
    return bool(weight.dtype.kind == "i" and weight.size <= MOST_EXTENTS)


def _same_bits(a: Any, b: Any) -> bool:
    if a.__array_interface__ == b.__array_interface__:
        return True
    return bool((a.shape, a.dtype) == (b.shape, b.dtype) and a.tobytes() == b.tobytes())


def _are_alike(a: Any, b: Any) -> bool:
    return ((a.shape, a.dtype) == (b.shape, b.dtype) and may_hold_extents(a)) or _same_bits(a, b)


def are_the_same(a: Probe, b: Probe) -> bool:
    return repr(a.graph) == repr(b.graph) and all(map(_same_bits, weights_of(a), weights_of(b)))


class Prober:
    def __init__(
        self, f: Callable[..., Any], specs: list[Spec], structure: _tree.Structure
    ) -> None:
        self._f, self._specs, self._structure = f, specs, structure
        self._random, self._taken = random.Random(0), {0}
        self.probes: list[Probe] = []
        self.added: list[Probe] = []  # At sizes where a check found more to fit.
        self.weights: list[Any] = []
        # An unnamed axis starts out tied to the others at its position.
        try:
            self._start(lambda axis: axis)
        except Exception:
            if self.axis_names.count("") < 2:
                raise
            self._start(lambda _: 0)  # A square mask, say, ties axes at different positions.
        before = len(self._groups)
        self._untie(self.probes[0].sizes)
        if len(self._groups) > before:
            self.probes.clear()
            self._turn = 0

    def _start(self, tie: Callable[[int], int]) -> None:
        groups: dict[str | int, list[tuple[int, int]]] = {}
        for i, spec in enumerate(self._specs):
            for axis, extent in enumerate(spec.shape):
                if not isinstance(extent, int):
                    groups.setdefault(extent or tie(axis), []).append((i, axis))
        self._groups = list(groups.values())
        self.axis_names = [key if isinstance(key, str) else "" for key in groups]
        self._ranges, self._turn = list(_RANGES), 0
        self.extend(1)

    def all(self) -> list[Probe]:
        return [*self.probes, *self.added]

    def shapes(self, groups: Sequence[Sequence[tuple[int, int]]] = ()) -> list[Shape]:
        axes = {place: open_axis(n) for n, g in enumerate(groups or self._groups) for place in g}
        return [
            tuple(x if isinstance(x, int) else axes[i, axis] for axis, x in enumerate(spec.shape))
            for i, spec in enumerate(self._specs)
        ]

    def _trace(self, shapes: list[Shape], sizes: tuple[int, ...]) -> Probe:
        arrays = [
            tindra.zeros([evaluate(x, sizes) for x in shape], dtype=spec.dtype)
            for shape, spec in zip(shapes, self._specs, strict=True)
        ]
        return trace_probe(self._f, sizes, _tree.unflatten(self._structure, arrays))

    def at(self, sizes: tuple[int, ...]) -> Probe:
        return self._trace(self.shapes(), sizes)

    def _untie(self, first: tuple[int, ...]) -> None:
        """Splits off each smallest set of axes whose size the function lets change by itself."""
        sizes = list(first)
        for number, group in enumerate(list(self._groups)):
            widest = 0 if self.axis_names[number] else len(group) // 2
            for width in range(1, (widest if len(group) <= _MOST_TIED else min(widest, 1)) + 1):
                for part in itertools.combinations(group, width):
                    if not set(part) < set(self._groups[number]):
                        continue
                    groups = [[p for p in g if p not in part] for g in self._groups] + [list(part)]
                    try:
                        self._trace(self.shapes(groups), (*sizes, sizes[number] - 1))
                    except Exception:  # The function needs these to equal some of the others.
                        continue
                    self._groups = groups
                    sizes.append(sizes[number])
                    self.axis_names.append("")

    def _draw(self, low: int, high: int) -> tuple[int, ...]:
        """Sizes that differ from each other and from the function's own extents, if they can."""
        sizes: list[int] = []
        for number in range(len(self._groups)):
            parity = (len(self.probes) >> number % 2) % 2
            choices = range(low + (low + parity) % 2, high + 1, 2)
            unused = [n for n in choices if n not in sizes and n not in self._taken]
            sizes.append(self._random.choice(unused or choices))
        return tuple(sizes)

    def extend(self, total: int) -> None:
        """Traces until there are so many probes, or one if no axis is open."""
        refusal = None
        while len(self.probes) < (total if self._groups else 1):
            if not self._ranges:
                raise ExportError(
                    "the function does not take every size of its open axes; give them sizes"
                    + (f". It raised: {refusal}" if refusal else "")
                ) from refusal
            self._turn %= len(self._ranges)
            try:
                probe = self.at(self._draw(*self._ranges[self._turn]))
            except Exception as error:
                if not self._groups:
                    raise
                if len(self._ranges) == 1 and not self.probes:
                    error.add_note("export: this came of every size that the open axes were given.")
                    raise
                refusal = error
                del self._ranges[self._turn]
                continue
            if self._is_kept(probe):
                self._turn += 1
            else:
                del self._ranges[self._turn]

    def has_usual_weights(self, probe: Probe) -> bool:
        weights = weights_of(probe)
        return len(weights) == len(self.weights) and all(map(_are_alike, weights, self.weights))

    def _is_kept(self, probe: Probe) -> bool:
        if not self.probes:
            self.weights = weights_of(probe)
            self._taken |= {n for x in probe.graph.operations for y in x.outputs for n in y.shape}
            self._taken |= {n for weight in self.weights for n in weight.shape}
        elif _collapsed(probe.graph) > _collapsed(self.probes[0].graph):
            return False
        elif not self.has_usual_weights(probe):
            raise misfit("an array from outside the graph, such as one of NumPy's or a cached one,")
        self.probes.append(probe)
        return True
