"""`TimeDistributed` in an export. Keras's own would write its layer out once for each step."""

from contextvars import ContextVar
from typing import Any

import tindra
from keras_tindra.src.wrapping import Function, around

is_exporting = ContextVar("is_exporting", default=False)

# These treat each row by itself, so the steps can be more rows.
_ROW_BY_ROW = tuple(
    f"keras.src.layers.{name}" for name in ("core.dense", "convolutional", "pooling")
)


@around
def rolled(
    call: Function, /, layer: Any, inputs: Any, training: Any = None, mask: Any = None
) -> Any:
    if not is_exporting.get():
        return call(layer, inputs, training=training, mask=mask)
    inner = layer.layer
    activation = getattr(inner, "activation", None)
    if type(inner).__module__.startswith(_ROW_BY_ROW) and (
        activation is None or getattr(activation, "__module__", "").startswith("keras.src.")
    ):
        rows = inner.call(tindra.reshape(inputs, (-1, *inputs.shape[2:])))
        return tindra.reshape(rows, (*inputs.shape[:2], *rows.shape[1:]))

    def step(carry: tuple[()], row: list[tindra.Array]) -> tuple[tuple[()], Any]:
        options = {"training": training} if inner._call_has_training_arg else {}
        return carry, inner.call(row[0], **options, **({"mask": row[1]} if row[1:] else {}))

    sequences = [inputs, mask] if inner._call_has_mask_arg and mask is not None else [inputs]
    _, outputs = tindra.scan(step, (), [tindra.moveaxis(x, 0, 1) for x in sequences])
    return tindra.moveaxis(outputs, 0, 1)
