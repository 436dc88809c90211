"""Finds the layer that an export was refused for."""

from collections.abc import Callable
from typing import Any

from keras.src import tree

import tindra
from keras_tindra.src.layer import called, on_return
from keras_tindra.src.wrapping import holding
from tindra._trace import Graph
from tindra.export import ExportError
from tindra.export._converting import converted
from tindra.export._probing import trace_probe


def _fingerprints(graph: Graph) -> list[int]:
    """A number for each operation that depends only on what leads to it, not on its place."""
    of_values = {x.number: hash((x.shape, x.dtype)) for x in graph.parameters}
    prints = []
    for x in graph.operations:
        sources = tuple(of_values[y.number] for y in x.inputs)
        prints.append(hash((x.name, sources, x.outputs[0].shape, repr(x.attributes.get("value")))))
        of_values.update({y.number: hash((prints[-1], i)) for i, y in enumerate(x.outputs)})
    return prints


def _with_layers(run: Callable[..., Any], depth: int) -> tuple[Callable[..., Any], list[list[Any]]]:
    """`run` with the outputs of every layer down to that depth as its results.

    The list gains, for each call of it, the layer of each result.
    """
    calls: list[list[Any]] = []

    def noting(*args: Any) -> list[tindra.Array]:
        layers, outputs = [], []

        def note(callers: tuple[Any, ...], result: Any) -> None:
            for y in tree.flatten(result):
                if isinstance(y, tindra.Array) and len(callers) <= depth:
                    layers.append(callers[-1])
                    outputs.append(y)

        with holding(on_return, note):
            run(*args)
        calls.append(layers)
        return outputs

    return noting, calls


def _first_to_differ(run: Callable[..., Any], signature: list[Any], depth: int) -> Any:
    noting, calls = _with_layers(run, depth)
    try:
        with converted(noting, signature, None, ()):
            return None
    except ExportError as error:
        return None if error.result is None else calls[0][error.result]


def _first_to_need(run: Callable[..., Any], error: ExportError, depth: int) -> Any:
    if error.graph is None or error.operation is None or not error.graph.operations:
        return None
    wanted = _fingerprints(error.graph)[error.operation]
    noting, calls = _with_layers(run, depth)
    graph = trace_probe(noting, (), error.arguments).graph
    tainted: set[int] = set()
    for x, fingerprint in zip(graph.operations, _fingerprints(graph), strict=True):
        if fingerprint == wanted or any(y.number in tainted for y in x.inputs):
            tainted.update(y.number for y in x.outputs)
    results = zip(calls[0], graph.results, strict=False)
    return next((layer for layer, y in results if y.number in tainted), None)


def layer_at_fault(run: Callable[..., Any], signature: list[Any], error: ExportError) -> Any:
    testing = [layer for x in error.contexts for layer in x.get(called, ())[-1:]]
    if len(set(map(id, testing))) == 1:
        return testing[0]
    for depth in range(8, 1, -1):
        try:
            differing = None if error.result is None else _first_to_differ(run, signature, depth)
            return differing or _first_to_need(run, error, depth)
        except (ValueError, TypeError, RuntimeError):
            continue  # A layer inside a loop has no outputs outside it, so its caller is named.
    return None
