"""Gradients with respect to Keras variables."""

from collections.abc import Callable, Sequence
from typing import Any

from keras.src import tree
from keras.src.backend.common import get_keras_mask, set_keras_mask

import tindra
from tindra import Array


def variable_grad(
    f: Callable[[], Any], variables: Sequence[Any], has_aux: bool = False
) -> tuple[Any, list[Array]]:
    """Calls `f` and returns `(loss, gradients)`, or `((loss, aux), gradients)` if `has_aux`.

    It is `tindra.variable_grad` for Keras's variables. Arrays in `aux` keep their Keras masks.
    """
    cells = [variable.cell for variable in variables]
    if not has_aux:
        return tindra.variable_grad(f, cells)

    def with_masks() -> tuple[Array, Any]:
        loss, aux = f()
        return loss, (aux, tree.map_structure(get_keras_mask, aux))

    (loss, (aux, masks)), gradients = tindra.variable_grad(with_masks, cells, has_aux=True)
    for array, mask in zip(tree.flatten(aux), tree.flatten(masks), strict=True):
        if mask is not None:
            set_keras_mask(array, mask)
    return (loss, aux), gradients
