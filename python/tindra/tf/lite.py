"""`tf.lite`: the converter for Keras models, and LiteRT's own interpreter."""

import enum
import tempfile
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NoReturn

from tindra.tf._refusals import reason, unsupported
from tindra.tf._tensors import as_dtype

Optimize = enum.Enum("Optimize", "DEFAULT OPTIMIZE_FOR_SIZE OPTIMIZE_FOR_LATENCY")
OpsSet = enum.Enum("OpsSet", "TFLITE_BUILTINS SELECT_TF_OPS TFLITE_BUILTINS_INT8")


class TFLiteConverter:
    """It writes float32 and built-in operators, and refuses the settings that quantise."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self.optimizations: Any = []
        self.representative_dataset: Any = None
        self.inference_input_type = self.inference_output_type = as_dtype("float32")
        self.target_spec = SimpleNamespace(
            supported_ops=[OpsSet.TFLITE_BUILTINS], supported_types=[]
        )

    @classmethod
    def from_keras_model(cls, model: Any) -> "TFLiteConverter":
        if not hasattr(model, "export"):
            raise TypeError(f"from_keras_model: received {type(model).__name__}, expected a model")
        return cls(model)

    @classmethod
    def from_saved_model(cls, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError(reason("lite.TFLiteConverter.from_saved_model"))

    def convert(self) -> bytes:
        types = (
            self.inference_input_type,
            self.inference_output_type,
            *self.target_spec.supported_types,
        )
        ops = list(self.target_spec.supported_ops)
        unsupported(
            "lite.TFLiteConverter",
            optimizations=self.optimizations or None,
            types=[x for x in types if as_dtype(x) != as_dtype("float32")] or None,
            supported_ops=None if OpsSet.TFLITE_BUILTINS in ops else ops,
        )
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.tflite")
            self._model.export(path, format="litert", verbose=False)
            return path.read_bytes()


def __getattr__(name: str) -> Any:
    if name != "Interpreter":
        raise AttributeError(reason(f"lite.{name}"))
    from ai_edge_litert.interpreter import Interpreter

    return Interpreter
