"""What layers pass to `add_loss` in a traced branch or loop, which must leave it as a result."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import Any, NamedTuple

from keras.src import tree
from keras.src.backend.common import get_stateless_scope

import tindra
from keras_tindra.src.wrapping import Function, around
from tindra import Array


class Added(NamedTuple):
    layer: Any
    loss: Array
    store: list[Array]  # Where Keras put it.


_added: ContextVar[list[Added] | None] = ContextVar("added_losses", default=None)


@around
def noting(add_loss: Function, layer: Any, loss: Any) -> None:
    add_loss(layer, loss)
    if (added := _added.get()) is not None:
        scope = get_stateless_scope()
        store = layer._losses if scope is None else scope.losses
        added.extend(Added(layer, x, store) for x in tree.flatten(loss))


@contextlib.contextmanager
def withheld() -> Iterator[list[Added]]:
    """At its end, moves the losses that were added inside it from their layers to the list."""
    noted: list[Added] = []
    taken: list[Added] = []
    token = _added.set(noted)
    try:
        yield taken
    finally:
        _added.reset(token)
        # Those that a later call of the model has cleared are no longer there.
        for each in reversed(noted):
            if places := [i for i, x in enumerate(each.store) if x is each.loss]:
                del each.store[places[-1]]
                taken.insert(0, each)


def zeros_for(added: Iterable[Added]) -> list[Array]:
    return [tindra.zeros(each.loss.shape, dtype=each.loss.dtype) for each in added]


def hand_back(added: Iterable[Added], losses: Iterable[Array]) -> None:
    for each, loss in zip(added, losses, strict=True):
        each.layer.add_loss(loss)


def scan(turn: Callable[..., Any], init: Any, *args: Any, **kwargs: Any) -> tuple[Any, Any]:
    """`tindra.scan`, after which each loss that `turn` adds is its sum over the turns."""
    added: list[Added] = []

    def with_losses(carry: Any, x: Any) -> tuple[Any, Any]:
        nonlocal added
        with withheld() as added:
            carry, y = turn(carry, x)
        return carry, (y, [each.loss for each in added])

    carry, (ys, losses) = tindra.scan(with_losses, init, *args, **kwargs)
    hand_back(added, (tindra.sum(loss, axis=0) for loss in losses))
    return carry, ys
