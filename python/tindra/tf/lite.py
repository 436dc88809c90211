"""`tf.lite`: the converter for Keras models, and LiteRT's own interpreter."""

import enum
import tempfile
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NoReturn

from tindra.tf._refusals import reason, unsupported
from tindra.tf._tensors import as_dtype


class Optimize(enum.Enum):
    """The optimisations that a converter may be asked for. They quantise, and so are refused."""

    DEFAULT = enum.auto()
    OPTIMIZE_FOR_SIZE = enum.auto()
    OPTIMIZE_FOR_LATENCY = enum.auto()


class OpsSet(enum.Enum):
    """The sets of operators that a file may use. Only built-in ones are written."""

    TFLITE_BUILTINS = enum.auto()
    SELECT_TF_OPS = enum.auto()
    TFLITE_BUILTINS_INT8 = enum.auto()


class TFLiteConverter:
    """Converts a Keras `model` to float32 and built-in operators. It refuses to quantise."""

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
        """A converter for the Keras `model`."""
        if not hasattr(model, "export"):
            raise TypeError(f"from_keras_model: received {type(model).__name__}, expected a model")
        return cls(model)

    @classmethod
    def from_saved_model(cls, *args: Any, **kwargs: Any) -> NoReturn:
        """Refuses any `args` and `kwargs`, since SavedModel is left out."""
        raise NotImplementedError(reason("lite.TFLiteConverter.from_saved_model"))

    def convert(self) -> bytes:
        """The bytes of the LiteRT file."""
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
