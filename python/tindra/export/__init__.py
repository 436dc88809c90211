"""Writes a function as a file for another runtime: see docs/guides/export.md."""

import importlib
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from tindra.export._converting import converted
from tindra.export._errors import ExportError
from tindra.export._files import write_atomically
from tindra.export._merging import merge
from tindra.export._probing import Spec

__all__ = ["ExportError", "Spec", "save"]

_SUFFIXES = {".onnx": "onnx", ".tflite": "litert"}
_PACKAGES = {"onnx": "onnx", "litert": "ai-edge-litert"}
_FIRST_OPSET_WITH_ATTENTION = 23


def _writer(format: str) -> Any:
    try:
        return importlib.import_module(f"tindra.export._{format}")
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{error}. Exporting to this format needs: pip install {_PACKAGES[format]}"
        ) from None


def save(
    f: Callable[..., Any],
    path: str | os.PathLike[str],
    /,
    *inputs: Any,
    format: str | None = None,
    output_names: Sequence[str] | None = None,
    opset_version: int | None = None,
) -> None:
    """Writes a function, with the present values of its variables, as an ONNX or a LiteRT file.

    Args:
        f: A function that can be traced.
        path: The file, which appears whole or not at all.
        *inputs: The function's arguments, with a `Spec` or an example in place of each array.
        format: "onnx" or "litert". By default it follows from the suffix, ".onnx" or ".tflite".
        output_names: A name for each array of the result.
        opset_version: ONNX's, from 20 to 23, which is the default.
    """
    target = Path(path)
    format = format or _SUFFIXES.get(target.suffix)
    if format not in _PACKAGES:
        raise ValueError(
            f"export: received format={format!r} for {str(target)!r}, expected 'onnx' or 'litert'"
        )
    writer = _writer(format)
    if format == "litert":
        if opset_version is not None:
            raise ValueError("export: received an opset_version for LiteRT, which has none")
        with converted(f, inputs, output_names, ()) as model:
            merge(list(model.outputs.values()), activations=True)
            write_atomically(target, [writer.serialise(model)])
        return
    opset = writer.OPSETS[-1] if opset_version is None else opset_version
    if opset not in writer.OPSETS:
        raise ValueError(
            f"export: received opset_version={opset!r}, expected one of {list(writer.OPSETS)}"
        )
    whole = ["lstm", "gru", "rnn", *(["attention"] if opset >= _FIRST_OPSET_WITH_ATTENTION else [])]
    with converted(f, inputs, output_names, whole) as model:
        merge(list(model.outputs.values()), activations=False)
        writer.write(model, target, opset)
