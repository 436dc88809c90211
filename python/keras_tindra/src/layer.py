"""The base class that Keras gives every layer."""

import functools
import inspect
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from keras.src import tree
from keras.src.backend.common import is_int_dtype, standardize_dtype
from keras.src.backend.common.masking import get_keras_mask

from keras_tindra.src import added_losses, attention_layers, time_distributed
from keras_tindra.src.labels import exact, ids_of
from keras_tindra.src.rnn import zero_masked_outputs
from keras_tindra.src.tensors import unrounded
from keras_tindra.src.wrapping import Function, around, holding
from tindra import Array

# Embedding looks ids up with `take`, which would count an id of -1 from the end of the table.
in_embedding = ContextVar("in_embedding", default=False)
called: ContextVar[tuple[Any, ...]] = ContextVar("called", default=())  # The innermost last.
# Is given those layers and the result, as each call returns.
on_return: ContextVar[Function | None] = ContextVar("on_return", default=None)


@around
def _checking_ids(call: Function, /, layer: Any, inputs: Any, *args: Any, **kwargs: Any) -> Any:
    if kwargs.get("reverse"):  # A ReversibleEmbedding then takes vectors.
        return call(layer, inputs, *args, **kwargs)
    with holding(in_embedding, True):
        return call(layer, ids_of(inputs), *args, **kwargs)


def is_embedding(layer: Any) -> bool:
    return any(kind.__name__ == "Embedding" for kind in type(layer).__mro__)


def takes_ids(layer: Any) -> bool:
    return is_embedding(layer) or (
        type(layer).__name__ == "InputLayer" and is_int_dtype(layer.dtype)
    )


@around
def _telling_policy(call: Function, layer: Any, /, *args: Any, **kwargs: Any) -> Any:
    with holding(called, (*called.get(), layer)):
        result = call(layer, *args, **kwargs)
        if note := on_return.get():
            note(called.get(), result)
        return result


@around
def _sparing_ids(should_cast: Function, policy: Any, x: Any, autocast: bool, dtype: str) -> bool:
    """The inputs of a layer that holds an Embedding may be ids. Its other layers cast their own."""
    if not should_cast(policy, x, autocast, dtype):
        return False
    layer = next(reversed(called.get()), None)
    rounds = dtype in ("bfloat16", "float16") and standardize_dtype(x.dtype) == "float32"
    return not (rounds and layer is not None and any(map(is_embedding, layer._flatten_layers())))


def _holds_only_ids(symbol: Any) -> bool:
    users = [node.operation for node in symbol._keras_history.operation._outbound_nodes]
    layers = [user for user in users if isinstance(user, BackendLayer)]
    return bool(layers) and all(map(is_embedding, layers))


def _keeping_inputs_exact(convert: Callable[..., Any]) -> Callable[..., Any]:
    """An Input's type would truncate a fraction if an integer, and round a large id if a float."""

    def kept(given: Any, converted: Any, symbol: Any) -> Any:
        if not isinstance(converted, Array) or converted is given:
            return converted
        if is_int_dtype(symbol.dtype):
            return exact(given, "integer inputs", symbol.dtype)
        return unrounded(given) if _holds_only_ids(symbol) else converted

    @functools.wraps(convert)
    def wrapper(model: Any, flat_inputs: Any) -> Any:
        return list(map(kept, flat_inputs, convert(model, flat_inputs), model._inputs))

    return wrapper


def _setting(**attributes: Any) -> Callable[[Any], Any]:
    def wrap(initialize: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(initialize)
        def wrapper(layer: Any, /, *args: Any, **kwargs: Any) -> None:
            initialize(layer, *args, **kwargs)
            for name, value in attributes.items():
                setattr(layer, name, value)

        vars(wrapper)["__signature__"] = inspect.signature(initialize)  # Keras does not unwrap.
        return wrapper

    return wrap


# Keras 3.16 turns this off, after which padding reaches the next layer and the loss.
_passing_masks_on = _setting(supports_masking=True)


@around
def _finding_mask(
    call: Function,
    /,
    layer: Any,
    sequences: Any,
    initial_state: Any = None,
    mask: Any = None,
    training: Any = False,
) -> Any:
    """Keras gives no mask to a call that has several tensors, as one with initial states does."""
    if mask is None and isinstance(sequences, Array):
        mask = get_keras_mask(sequences)
    return call(layer, sequences, initial_state=initial_state, mask=mask, training=training)


@around
def _leaving_states_out(compute_mask: Function, layer: Any, inputs: Any, mask: Any) -> Any:
    """States have no masks, and Bidirectional fails as it lists those of a stateful layer."""
    if not (layer.return_state and layer.stateful):
        return compute_mask(layer, inputs, mask)
    sequences = (1 if layer.merge_mode else 2) if layer.return_sequences else 0
    return tree.flatten(mask)[:1] * sequences


@around
def _telling_hooks(inner_loop: Function, layer: Any, /, *args: Any, **kwargs: Any) -> Any:
    try:
        with holding(zero_masked_outputs, bool(getattr(layer, "zero_output_for_mask", False))):
            return inner_loop(layer, *args, **kwargs)
    except BaseException:
        # Keras would keep the cell's dropout masks, which belong to the trace that has failed.
        if hasattr(layer, "_maybe_reset_dropout_masks"):
            layer._maybe_reset_dropout_masks(layer.cell)
        raise


@around
def _exporting(
    export: Function,
    /,
    model: Any,
    filepath: Any,
    format: str = "tf_saved_model",
    verbose: bool | None = None,
    input_signature: Any = None,
    **options: Any,
) -> None:
    if format in ("onnx", "litert"):
        from keras_tindra.src import exporting

        exporting.export(model, filepath, format, verbose, input_signature, **options)
    elif format == "tf_saved_model":
        raise NotImplementedError(
            "Tindra does not write SavedModels. Pass format='onnx' or format='litert' to export."
        )
    else:
        export(model, filepath, format, verbose, input_signature, **options)


# The methods of Keras's own classes that are wrapped as each class is made.
_WRAPPERS: dict[str, dict[str, Callable[[Any], Any]]] = {
    "Bidirectional": {"__init__": _passing_masks_on, "compute_mask": _leaving_states_out},
    "Embedding": {"call": _checking_ids, "quantized_call": _checking_ids},
    "Functional": {"_convert_inputs_to_tensors": _keeping_inputs_exact},
    "GroupedQueryAttention": {"_compute_attention": attention_layers.with_dropout},
    "Layer": {"__call__": _telling_policy, "add_loss": added_losses.noting},
    "Model": {"export": _exporting},
    "MultiHeadAttention": {"_compute_attention": attention_layers.with_dropout},
    "RNN": {"__init__": _passing_masks_on, "call": _finding_mask},
    # Each layer casts its own inputs. A cast before that would round ids and float64 data.
    "Sequential": {"__init__": _setting(autocast=False)},
    "TimeDistributed": {"__init__": _passing_masks_on, "call": time_distributed.rolled},
}


class BackendLayer:
    """Tells backend functions what they need to know and Keras's layers do not pass on."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "inner_loop" in vars(cls):
            cls.inner_loop = _telling_hooks(vars(cls)["inner_loop"])  # type: ignore[attr-defined]
        if cls.__module__.startswith("keras.src."):
            for name, wrap in _WRAPPERS.get(cls.__name__, {}).items():
                setattr(cls, name, wrap(getattr(cls, name)))


def install() -> None:
    from keras.src.dtype_policies import DTypePolicy

    DTypePolicy._should_cast = _sparing_ids(DTypePolicy._should_cast)
