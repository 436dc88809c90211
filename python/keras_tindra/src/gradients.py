"""Gradients with respect to Keras variables."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

from keras.src import tree
from keras.src.backend.common import get_keras_mask, set_keras_mask

import tindra
from tindra import Array


def variable_grad(
    f: Callable[[], Any], variables: Sequence[Any], has_aux: bool = False
) -> tuple[Any, list[Array]]:
    """Calls `f`, and returns `(loss, gradients)` for Keras's variables.

    A variable that no gradient reaches gets zeros, and a warning names it.

    Args:
        f: A function of no arguments that returns the loss, a scalar.
        variables: The weights to differentiate for, such as `model.trainable_weights`.
        has_aux: Whether `f` returns `(loss, aux)`. The result is then `((loss, aux), gradients)`,
            and arrays in `aux` keep their Keras masks.
    """

    def with_masks() -> tuple[Array, Any]:
        loss, aux = f() if has_aux else (f(), ())
        return loss, (aux, tree.map_structure(get_keras_mask, aux))

    cells = [variable.cell for variable in variables]
    (loss, (aux, masks)), found = tindra.variable_grad(
        with_masks, cells, has_aux=True, unconnected="none"
    )
    for array, mask in zip(tree.flatten(aux), tree.flatten(masks), strict=True):
        if mask is not None:
            set_keras_mask(array, mask)
    if unreached := [x.path for x, each in zip(variables, found, strict=True) if each is None]:
        warnings.warn(
            f"No gradient reaches the weights {unreached}, so they do not learn. The loss does not "
            "depend on them, or only through stop_gradient, integers or a value read to the host. "
            "If that is meant, set trainable=False.",
            stacklevel=2,
        )
    gradients = [
        tindra.zeros(cell.shape, dtype=cell.dtype) if each is None else each
        for cell, each in zip(cells, found, strict=True)
    ]
    return (loss, aux) if has_aux else loss, gradients
