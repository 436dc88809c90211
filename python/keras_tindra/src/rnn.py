"""Recurrent layers. Each is a scan, in which the compiler recognises the cell and fuses it."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any

from keras.src import tree
from keras.src.backend.common import StatelessScope

import tindra
from keras_tindra.src import added_losses
from keras_tindra.src.tensors import cast, convert_to_tensor, optional
from tindra import Array

# Whether the layer that is calling a hook wants zeros at masked steps. See BackendLayer.
zero_masked_outputs: ContextVar[bool] = ContextVar("zero_masked_outputs", default=False)

Result = tuple[Any, Any, Any]  # The last output, all outputs and the final state.


def _step_mask(mask: Any) -> Array:
    """One bool for each step of each row."""
    flags = cast(mask, "bool")
    return tindra.any(flags, axis=tuple(range(2, flags.ndim))) if flags.ndim > 2 else flags


def _fused(
    layer: Callable[..., Result],
    inputs: Any,
    state: Sequence[Any],
    mask: Any,
    weights: Sequence[Any],
    **options: Any,
) -> Result:
    kernel, recurrent_kernel, bias = weights
    kernel = convert_to_tensor(kernel)
    output, sequence, final = layer(
        cast(inputs, kernel.dtype),
        kernel,
        convert_to_tensor(recurrent_kernel),
        optional(bias),
        mask=None if mask is None else _step_mask(mask),
        initial_state=[cast(part, kernel.dtype) for part in state],
        zero_output_for_mask=zero_masked_outputs.get(),
        **options,
    )
    return output, sequence, list(final)


def lstm(
    inputs: Any,
    initial_h: Any,
    initial_c: Any,
    mask: Any,
    kernel: Any,
    recurrent_kernel: Any,
    bias: Any,
    return_sequences: bool = False,
    unroll: bool = False,
    **options: Any,
) -> Result:
    weights = kernel, recurrent_kernel, bias
    return _fused(tindra.nn.lstm, inputs, [initial_h, initial_c], mask, weights, **options)


def gru(
    inputs: Any,
    initial_h: Any,
    mask: Any,
    kernel: Any,
    recurrent_kernel: Any,
    bias: Any,
    return_sequences: bool = False,
    unroll: bool = False,
    reset_after: bool = True,
    **options: Any,
) -> Result:
    if not reset_after:
        raise NotImplementedError("With reset_after=False, Keras's own cell is traced and fused")
    weights = kernel, recurrent_kernel, bias
    return _fused(tindra.nn.gru, inputs, [initial_h], mask, weights, **options)


def bidirectional_lstm(*args: Any, **kwargs: Any) -> Result:
    """Declines, so that Keras calls each direction's layer. The compiler runs both at once."""
    raise NotImplementedError("The directions of a Bidirectional layer are traced separately")


bidirectional_gru = bidirectional_lstm


def _swap_batch_and_time(x: Array) -> Array:
    return tindra.moveaxis(x, 0, 1)


def _choose_rows(keep: Array, new: Any, old: Any) -> list[Array]:
    return [
        tindra.where(tindra.reshape(keep, keep.shape + (1,) * (a.ndim - 1)), a, b)
        for a, b in zip(new, old, strict=True)
    ]


def rnn(
    step_function: Callable[[Any, Any], tuple[Any, Any]],
    inputs: Any,
    initial_states: Any,
    go_backwards: bool = False,
    mask: Any = None,
    constants: Sequence[Any] | None = None,
    unroll: bool = False,
    input_length: int | None = None,
    time_major: bool = False,
    zero_output_for_mask: bool = False,
    return_all_outputs: bool = True,
) -> Result:
    """Loops a cell over time. The loop stays in the graph, whatever `unroll` says."""

    def by_time(x: Array) -> Array:
        return x if time_major else _swap_batch_and_time(x)

    sequences = [convert_to_tensor(x) for x in tree.flatten(inputs)]
    if mask is not None:
        mask = _step_mask(tree.flatten(mask)[0])
        if mask.shape != sequences[0].shape[:2]:
            raise ValueError(
                f"rnn: received a mask of shape {mask.shape} for inputs of shape "
                f"{sequences[0].shape}, expected {sequences[0].shape[:2]}"
            )
        mask = by_time(mask)
    sequences = [by_time(x) for x in sequences]
    initial = [convert_to_tensor(x) for x in tree.flatten(initial_states)]

    def call_cell(xs: list[Array], states: list[Array]) -> tuple[Any, Any]:
        packed = tree.pack_sequence_as(initial_states, states)
        extended = [*packed, *constants] if constants else packed
        return step_function(tree.pack_sequence_as(inputs, xs), extended)

    # The last output is carried, so its shape must be known first. This call computes nothing.
    with StatelessScope():
        sample, _ = call_cell(
            [tindra.zeros(x.shape[1:], dtype=x.dtype) for x in sequences], initial
        )
    zeros = [tindra.zeros(x.shape, dtype=x.dtype) for x in tree.flatten(sample)]

    def turn(carry: Any, step: Any) -> tuple[Any, Any]:
        (previous, states), (xs, keep) = carry, step
        outputs, updated = map(tree.flatten, call_cell(xs, states))
        updated = [cast(new, old.dtype) for new, old in zip(updated, states, strict=True)]
        if keep is not None:
            outputs = _choose_rows(keep, outputs, zeros if zero_output_for_mask else previous)
            updated = _choose_rows(keep, updated, states)
        return (outputs, updated), outputs if return_all_outputs else None

    (last, final), stacked = added_losses.scan(
        turn, (zeros, initial), (sequences, mask), reverse=go_backwards
    )
    stacked = [by_time(x) for x in (stacked if return_all_outputs else [x[None] for x in last])]
    if go_backwards:  # Keras wants the outputs in the order that they were computed in.
        stacked = [tindra.flip(x, axis=0 if time_major else 1) for x in stacked]
    pack = tree.pack_sequence_as
    return pack(sample, last), pack(sample, stacked), pack(initial_states, final)
