"""Finds the layer that made the operation which an export could not write."""

from collections.abc import Callable
from typing import Any

from keras.src import tree

import tindra
from keras_tindra.src.layer import on_return
from keras_tindra.src.wrapping import holding
from tindra._trace import Graph
from tindra.export import ExportError


def _fingerprints(graph: Graph) -> list[int]:
    """A number for each operation that depends only on what leads to it, not on its place."""
    of_values = {x.number: hash((x.shape, x.dtype)) for x in graph.parameters}
    prints = []
    for x in graph.operations:
        sources = tuple(of_values[y.number] for y in x.inputs)
        prints.append(hash((x.name, sources, x.outputs[0].shape, repr(x.attributes.get("value")))))
        of_values.update({y.number: hash((prints[-1], i)) for i, y in enumerate(x.outputs)})
    return prints


def _first_to_need(run: Callable[..., Any], error: ExportError, wanted: int, depth: int) -> Any:
    """Traces again, with the outputs of every layer down to that depth as the results."""
    layers, outputs = [], []

    def note(callers: tuple[Any, ...], result: Any) -> None:
        for y in tree.flatten(result):
            if isinstance(y, tindra.Array) and len(callers) <= depth:
                layers.append(callers[-1])
                outputs.append(y)

    def noting(*args: Any) -> list[tindra.Array]:
        with holding(on_return, note):
            run(*args)
        return outputs

    graph = tindra.trace(noting, *error.arguments).graph
    tainted: set[int] = set()
    for x, fingerprint in zip(graph.operations, _fingerprints(graph), strict=True):
        if fingerprint == wanted or any(y.number in tainted for y in x.inputs):
            tainted.update(y.number for y in x.outputs)
    found = (layer for layer, y in zip(layers, graph.results, strict=False) if y.number in tainted)
    return next(found, None)


def layer_at_fault(run: Callable[..., Any], error: ExportError) -> Any:
    if error.graph is None or error.operation is None or not error.graph.operations:
        return None
    wanted = _fingerprints(error.graph)[error.operation]
    for depth in range(8, 1, -1):
        try:
            return _first_to_need(run, error, wanted, depth)
        except (ValueError, TypeError, RuntimeError):
            continue  # A layer inside a loop has no outputs outside it, so its caller is named.
    return None
