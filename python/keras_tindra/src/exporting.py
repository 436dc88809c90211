"""`model.export`, which hands the model's inference to `tindra.export`."""

import os
from collections.abc import Callable
from typing import Any

from keras.src import tree
from keras.src.backend.common import standardize_dtype
from keras.src.export.export_utils import get_input_signature
from keras.src.utils import io_utils

from keras_tindra.src.blame import layer_at_fault
from keras_tindra.src.time_distributed import is_exporting
from keras_tindra.src.wrapping import holding
from tindra import export as exporter


def _spec(x: Any) -> exporter.Spec:
    if getattr(x, "shape", None) is None or getattr(x, "dtype", None) is None:
        raise TypeError(
            f"export: received {x!r} in input_signature, expected an InputSpec with a shape and a "
            "dtype, a TensorSpec or a tensor"
        )
    return exporter.Spec(list(x.shape), standardize_dtype(x.dtype), getattr(x, "name", None))


def _signature(model: Any, given: Any) -> list[Any]:
    if given is None:
        given = get_input_signature(model)
    specs = tree.map_structure(_spec, given)
    arguments = list(specs) if isinstance(specs, (list, tuple)) else [specs]
    # A Functional model takes its inputs as one argument.
    is_spread = len(arguments) > 1 and len(getattr(model, "_inputs", ())) > 1
    return [arguments] if is_spread else arguments


def _inference(model: Any) -> Callable[..., Any]:
    """Outputs in a list are named after their layers, and those in a dict keep their keys."""

    def run(*args: Any) -> Any:
        with holding(is_exporting, True):
            outputs = model(*args, **({"training": False} if model._call_has_training_arg else {}))
        names = getattr(getattr(model, "_functional", model), "output_names", None) or []
        flat = list(outputs) if isinstance(outputs, (list, tuple)) else [outputs]
        if len(names) != len(flat) or any(map(tree.is_nested, flat)):
            return outputs
        return [{name: y} for name, y in zip(names, flat, strict=True)]

    return run


def _refusal(layer: Any, cause: object) -> exporter.ExportError:
    name = f"{layer.name!r} ({type(layer).__name__})"
    return exporter.ExportError(f"The layer {name} cannot be exported: {cause}")


def export(
    model: Any,
    filepath: str | os.PathLike[str],
    format: str,
    verbose: bool | None,
    input_signature: Any,
    **options: Any,
) -> None:
    opset_version = options.pop("opset_version", None)
    if given := [name for name, value in options.items() if value]:
        raise TypeError(
            f"export: received {', '.join(given)}, which Tindra does not take. It writes float32 "
            "and built-in operators, with no converter's settings."
        )
    if format == "litert" and not os.fspath(filepath).endswith(".tflite"):
        raise ValueError(f"export: received the path {filepath}, expected one that ends in .tflite")
    if not model.built:
        raise ValueError(f"export: the model {model.name!r} is not built; call it on data first")
    for layer in model._flatten_layers():
        if getattr(layer, "stateful", False):  # It would refuse the sizes that are traced.
            raise _refusal(layer, "it is stateful, and a file keeps no state between runs")
    run, arguments = _inference(model), _signature(model, input_signature)
    try:
        exporter.save(run, filepath, *arguments, format=format, opset_version=opset_version)
    except exporter.ExportError as error:
        raise _refusal(layer_at_fault(run, arguments, error) or model, error) from error
    if verbose is None or verbose:
        io_utils.print_msg(f"Exported the model to '{filepath}'.")
