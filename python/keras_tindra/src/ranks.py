"""What keeps the ranks of a distributed run in step. In one process, each of these does nothing."""

import pickle
import random
import warnings
from collections.abc import Iterator
from typing import Any, TypeVar

import numpy as np
from keras.src import tree
from keras.src.random.seed_generator import global_seed_generator

from tindra import Array, _core

_Value = TypeVar("_Value")

_EAGER = (
    "The model runs eagerly, so every rank computes the whole of each batch. The cause is "
    "run_eagerly=True, or a step or layer that reads values."
)
_UNLIKE = (
    "The ranks were given different batches, so all use rank 0's, which takes time to send. "
    "Every rank needs all of the data in one order: look for a random generator with no seed."
)


def has_ranks() -> bool:
    return _core.has_ranks()


def on_any(place: str, holds: object) -> bool:
    return _core.on_any_rank(place, bool(holds))


def from_first(place: str, value: _Value) -> _Value:
    if has_ranks():
        own = pickle.dumps(value) if _core.rank() == 0 else b""
        value = pickle.loads(_core.from_first_rank(place, own))
    return value


def share_random_state() -> None:
    """Keras's seeds and shuffles come from these, and so does much of a script's own data."""
    if has_ranks():
        python, numpy = from_first(
            "the sharing of seeds", (random.getstate(), np.random.get_state())
        )
        random.setstate(python)
        np.random.set_state(numpy)


def start_alike(place: str, model: Any, with_optimizer: bool = False) -> None:
    """Refuses ranks whose models differ, and gives them all the state of rank 0's."""
    if not has_ranks():
        return
    # Names are left out, since they count whatever layers a process has made before.
    lines = [
        f"{'' if layer.trainable else 'frozen '}{type(layer).__name__} "
        f"with weights of {[tuple(x.shape) for x in layer._trainable_variables]}"
        for layer in model._flatten_layers()
    ]
    variables = [*model.variables, global_seed_generator().state]
    if with_optimizer:
        lines.append(f"the optimizer {type(model.optimizer).__name__}")
        variables += model.optimizer.variables
    _core.start_alike(place, "\n".join(lines), [variable.cell for variable in variables])


def compare_data(place: str, batch: Any) -> None:
    if has_ranks():
        _core.compare_data(place, _arrays(batch))


def first_if_unlike(place: str, batch: _Value) -> _Value:
    """`batch`, or rank 0's if the ranks were given different ones."""
    if not has_ranks() or not _core.data_differ(place, _arrays(batch)):
        return batch
    warnings.warn(_UNLIKE, stacklevel=1)
    return from_first(place, batch)


def alike(groups: Iterator[tuple[int, Any]], checks_all: bool) -> Iterator[tuple[int, Any]]:
    """An epoch's numbered groups of batches: rank 0's, from the first that is found to differ.

    A check reads the group back from the device, so without `checks_all` only the first has one.
    """
    place, differ = "a batch of fit or evaluate", False
    for first, group in groups:
        if not differ and (checks_all or first == 0) and has_ranks():
            differ = _core.data_differ(place, _arrays(group))
            if differ:
                warnings.warn(_UNLIKE, stacklevel=1)
        yield first, from_first(place, group) if differ else group


def split(batch: Any) -> Any:
    """Lets the ranks divide each array that has a row for each example."""
    if not has_ranks() or not (arrays := _arrays(batch)):
        return batch
    rows = arrays[0].shape[0]
    return tree.map_structure(
        lambda x: _core.split_rows(x) if isinstance(x, Array) and x.shape[:1] == (rows,) else x,
        batch,
    )


def begin_eager_steps(model: Any) -> None:
    """Only a compiled step keeps the ranks' variables equal by itself."""
    if _core.rank_count() > 1:
        warnings.warn(_EAGER, stacklevel=1)
        start_alike("an eager step", model)


def _arrays(batch: Any) -> list[Array]:
    return [x for x in tree.flatten(batch) if isinstance(x, Array) and x.ndim > 0]
