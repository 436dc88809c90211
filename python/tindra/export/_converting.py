"""Takes a function and the description of its inputs to the model that a writer is given."""

import contextlib
import functools
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

import numpy as np

import tindra
from tindra import _tree
from tindra._trace import Graph
from tindra.export import _named, _primitives
from tindra.export._arithmetic import cast, vector
from tindra.export._comparing import Reading
from tindra.export._empty_axes import emptiness_check
from tindra.export._errors import AmbiguousError, ExportError
from tindra.export._fitting import Fitter
from tindra.export._nodes import Node, constant, in_order
from tindra.export._other_sizes import Checker
from tindra.export._probing import Probe, Prober, Spec, may_hold_extents, weight_of, weights_of
from tindra.export._reading import Reader, needed_for, type_in_file
from tindra.export._sizes import Size, evaluate, open_axis
from tindra.export._verdicts import Judge, OtherFitError
from tindra.export._views import reshape
from tindra.export._writing import Model

_PROBES = 6, 12, 24, 48  # More are traced while the fewer leave an extent in doubt.
_MOST_ADDED = 16


def _as_spec(x: Any) -> Spec:
    if not (hasattr(x, "shape") and hasattr(x, "dtype")):
        raise TypeError(f"export: received the input {x!r}, expected a Spec or an array")
    shape = [int(n) if isinstance(n, np.integer) else n for n in x.shape]
    if not all(n is None or isinstance(n, str) or (isinstance(n, int) and n >= 0) for n in shape):
        raise ValueError(
            f"export: received the shape {x.shape}, expected a size, None or a name for each axis"
        )
    dtype = tindra.zeros((), dtype=x.dtype).dtype.name
    return Spec(shape, dtype, x.name if isinstance(x, Spec) else None)


def _keys(structure: _tree.Structure, key: str = "") -> list[str]:
    """For each leaf, the keys of the dicts that it is in."""
    if structure is None:
        return [key]
    kind, detail, children = structure
    below = [f"{key}_{k}" if key else str(k) for k in detail] if kind is dict else None
    return [
        x
        for i, child in enumerate(children or ())
        for x in _keys(child, below[i] if below else key)
    ]


def _unique(names: Sequence[str], stem: str, taken: Collection[str] = ()) -> list[str]:
    """A missing name is numbered, and a repeated one gets a suffix."""
    chosen: list[str] = []
    for i, given in enumerate(names):
        name, suffix = given or f"{stem}_{i}", 0
        while name in chosen or name in taken or (name != given and name in names):
            suffix += 1
            name = f"{given or f'{stem}_{i}'}_{suffix}"
        chosen.append(name)
    return chosen


def _axis_names(prober: Prober) -> list[str]:
    """An axis with no name is the batch if it comes first in an input."""
    leading = [shape[0] for shape in prober.shapes() if shape]
    return [
        name or ("batch" if open_axis(i) in leading else "")
        for i, name in enumerate(prober.axis_names)
    ]


def _least_sizes(results: Sequence[Node], fit: Fitter, least: Sequence[int]) -> list[int]:
    extents = {n for x in in_order(results) for n in x.shape if isinstance(n, Size)}
    sizes = list(min(fit.points, key=sum))
    for axis, traced in enumerate(sizes):
        sizes[axis] = max(least[axis], 1)
        if any(evaluate(n, sizes) < 1 for n in extents):
            sizes[axis] = traced
    return sizes


def _refuse_state(graph: Graph, assigned: Sequence[int], returned: Sequence[int]) -> None:
    """An assignment that no later run would see, such as to an unused seed, is left out."""
    needed = needed_for(graph, returned)
    state = {graph.parameters[i].number for i in assigned} & needed
    if state:
        error = ExportError(
            "a variable is read and assigned, and a file keeps no state between runs"
        )
        readers = (
            place
            for place, x in enumerate(graph.operations)
            if any(y.number in state for y in x.inputs)
            and any(y.number in needed for y in x.outputs)
        )
        error.operation = next(readers, None)
        raise error


def _weight(first: Any, position: int, probes: Sequence[Probe], fit: Fitter) -> Node:
    dtype = type_in_file(first.dtype.name)
    each = [weight_of(x, position).ravel().tolist() for x in probes if may_hold_extents(first)]
    if all(x == each[0] for x in each):
        return constant(first, dtype)
    extents = [fit.extent(x) for x in zip(*each, strict=True)]
    return cast(reshape(vector(extents, "int32"), first.shape), dtype)


def _read(
    prober: Prober, specs: list[Spec], whole: Collection[str], probes: Sequence[Probe]
) -> Reading:
    """The nodes of one trace alone have no open axes."""
    first, is_alone = probes[0], len(probes) == 1
    shapes = [x.shape for x in first.graph.parameters] if is_alone else prober.shapes()
    types = zip(shapes, specs, strict=False)
    inputs = [Node("input", (), shape, type_in_file(x.dtype)) for shape, x in types]
    returned = range(len(first.graph.results) - len(first.traced.assigns))
    fit = Fitter([() if is_alone else probe.sizes for probe in probes])
    held = weights_of(first) if is_alone else prober.weights
    weights = [_weight(x, i, probes, fit) for i, x in enumerate(held)]
    reader = Reader(fit, _primitives.RULES, _named.RULES, whole)
    graphs = [probe.graph for probe in probes]
    results = reader.read(graphs, [*inputs, *weights], returned)
    _refuse_state(first.graph, [len(inputs) + i for i in first.traced.assigns], returned)
    return Reading(inputs, [x for x in results[: len(returned)] if x], fit)


def _unambiguous(prober: Prober, read: Callable[[Sequence[Probe]], Reading]) -> Reading:
    for total in _PROBES[:-1]:
        prober.extend(total)
        with contextlib.suppress(AmbiguousError):
            return read(prober.all())
    prober.extend(_PROBES[-1])
    return read(prober.all())


def _checked_reading(
    prober: Prober, read: Callable[[Sequence[Probe]], Reading]
) -> tuple[Reading, list[int]]:
    """With it, the least size of each axis that the file may take."""
    while True:
        reading = _unambiguous(prober, read)
        judge = Judge(prober, reading, read)
        try:
            Checker(prober, reading.fit, judge).check()
            return reading, judge.least
        except OtherFitError as error:
            if len(prober.added) == _MOST_ADDED:
                raise
            prober.added.append(error.probe)


@contextlib.contextmanager
def converted(
    f: Callable[..., Any],
    arguments: Sequence[Any],
    names: Sequence[str] | None,
    whole: Collection[str],
) -> Iterator[Model]:
    """An `ExportError`, raised here or as the model is written, is told which trace it is about."""
    leaves, structure = _tree.flatten(tuple(arguments), lambda x: x is not None)
    specs = [_as_spec(x) for x in leaves]
    keys: list[str] = []

    def flattened(*args: Any) -> list[tindra.Array]:
        arrays, results = _tree.numbers(f(*args))
        keys[:] = _keys(results)
        return arrays

    prober = Prober(flattened, specs, structure)
    try:
        try:
            reading, least = _checked_reading(
                prober, functools.partial(_read, prober, specs, whole)
            )
        finally:
            # What the function keeps of its last call is then from an ordinary one.
            if prober.axis_names:
                with contextlib.suppress(Exception):
                    prober.at(prober.probes[0].sizes)
        inputs, results, fit = reading
        if not results:
            raise ValueError("export: the function returned no array, expected at least one")
        if names is not None and len(names) != len(results):
            raise ValueError(f"export: received {len(names)} names for {len(results)} outputs")
        given = [x.name or key for x, key in zip(specs, _keys(structure), strict=True)]
        input_names = _unique(given, "input")
        yield Model(
            dict(zip(input_names, inputs, strict=True)),
            dict(zip(_unique(names or keys, "output", input_names), results, strict=True)),
            _unique(_axis_names(prober), "open"),
            _least_sizes(results, fit, least),
            emptiness_check(results, fit.points[0], least),
        )
    except ExportError as error:
        if prober.probes and not error.graph:
            error.graph, error.arguments = prober.probes[0].graph, prober.probes[0].arguments
        raise
