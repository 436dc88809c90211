"""The base class that Keras gives every layer."""

import functools
from collections.abc import Callable
from typing import Any

from keras_tindra.src.rnn import zero_masked_outputs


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
    """Tells the `lstm` and `gru` hooks of `zero_output_for_mask`, which Keras does not pass on."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "inner_loop" in vars(cls):
            cls.inner_loop = _telling_hooks(vars(cls)["inner_loop"])  # type: ignore[attr-defined]
