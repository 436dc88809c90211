"""The paths of attributes under which a checkpoint stores its values."""

from collections.abc import Iterator
from typing import Any

import tindra
from tindra.tf._tensors import is_variable
from tindra.tf._variables import Module, Variable, is_keras_object, leaves, members
from tindra.tf.data._base import Iterator as DatasetIterator
from tindra.tf.random import Generator

# The name of a child whose contents count as its parent's own.
ROOT = "<root>"

_HOLDERS = Module, list, tuple, dict


class _Position:
    """How far an iterator has come, with the face of a variable's cell."""

    shape, dtype = (), tindra.int64

    def __init__(self, iterator: DatasetIterator) -> None:
        self.value, self.assign = tindra.asarray(iterator.position, dtype=self.dtype), iterator.seek


def is_tracked(x: Any) -> bool:
    kinds = *_HOLDERS, Generator, DatasetIterator
    return is_variable(x) or is_keras_object(x) or isinstance(x, kinds)


def _of_layer(layer: Any) -> list[tuple[str, Any]]:
    """Its attributes by name, and by their places the weights and layers that have none."""
    lists = {
        "<trainable>": layer._trainable_variables,
        "<fixed>": layer._non_trainable_variables,
        "<seeds>": [each.state for each in layer._seed_generators],
        # A Sequential gains an InputLayer only when it is first used.
        "<layers>": [x for x in layer._layers if type(x).__name__ != "InputLayer"],
    }
    own = set(map(id, leaves(lists)))

    def is_named(name: str, x: Any) -> bool:
        if not name.startswith("_"):
            return any(map(is_tracked, leaves([x])))
        # Keras's own private attributes repeat the lists, or come with a model's first use.
        is_optimizer = hasattr(type(x), "apply_gradients")
        return id(x) in own or is_optimizer or isinstance(x, Variable | Module)

    named = [(name, x) for name, x in members(layer) if is_named(name, x)]
    # The places in a Sequential or a functional model hold whichever layers are given names too.
    is_graph = hasattr(layer, "_functional") or hasattr(layer, "_operations")
    known = set() if is_graph else set(map(id, leaves(dict(named))))
    return named + [(name, [x for x in xs if id(x) not in known]) for name, xs in lists.items()]


def _children(node: Any) -> list[tuple[str, Any]]:
    if isinstance(node, Generator):
        return [("state", node._state)]
    if isinstance(node, DatasetIterator):
        return [("position", _Position(node))]
    if isinstance(node, _HOLDERS):
        return members(node)
    if hasattr(node, "_layers"):
        return _of_layer(node)
    return members(node.variables) if is_keras_object(node) else []  # An optimizer or a metric.


def walk(node: Any, path: str, above: tuple[int, ...] = ()) -> Iterator[tuple[str, Any]]:
    """Everything below `node`, by each path that has no cycle."""
    yield path, node
    for name, child in _children(node):
        if id(child) not in (*above, id(node)):
            yield from walk(child, path if name == ROOT else f"{path}/{name}", (*above, id(node)))


def cells(node: Any, path: str = "") -> dict[str, Any]:
    return {
        where: x.cell if is_variable(x) else x
        for where, x in walk(node, path)
        if isinstance(x, tindra.Variable | _Position) or (is_variable(x) and x.cell is not None)
    }
