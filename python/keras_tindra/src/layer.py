"""The base class that Keras gives every layer."""

import functools
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from keras_tindra.src.rnn import zero_masked_outputs

# Embedding looks ids up with `take`, which would count an id of -1 from the end of the table.
in_embedding = ContextVar("in_embedding", default=False)


def _refusing_negative_ids(call: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(call)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        token = in_embedding.set(True)
        try:
            return call(*args, **kwargs)
        finally:
            in_embedding.reset(token)

    return wrapper


def _telling_hooks(inner_loop: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(inner_loop)
    def wrapper(layer: Any, *args: Any, **kwargs: Any) -> Any:
        token = zero_masked_outputs.set(bool(getattr(layer, "zero_output_for_mask", False)))
        try:
            return inner_loop(layer, *args, **kwargs)
        except BaseException:
            # Keras would keep the cell's dropout masks, which belong to the trace that has failed.
            if hasattr(layer, "_maybe_reset_dropout_masks"):
                layer._maybe_reset_dropout_masks(layer.cell)
            raise
        finally:
            zero_masked_outputs.reset(token)

    return wrapper


class BackendLayer:
    """Tells backend functions what they need to know and Keras's layers do not pass on."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "inner_loop" in vars(cls):
            cls.inner_loop = _telling_hooks(vars(cls)["inner_loop"])  # type: ignore[attr-defined]
        if cls.__name__ == "Embedding" and cls.__module__.startswith("keras."):
            cls.call = _refusing_negative_ids(vars(cls)["call"])  # type: ignore[attr-defined]
