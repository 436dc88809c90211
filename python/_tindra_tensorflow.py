"""Serves `tensorflow.keras` from Keras, for `python -m tindra`.

Libraries look for TensorFlow in `sys.modules`, with `find_spec` and by trying to import it. An
import finder would make all three succeed, so this answers the import statement itself.
"""

import builtins
import functools
import importlib
import os
import sys
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from types import ModuleType

_ADVICE = {
    "__version__": "keras.__version__",
    "GradientTape": "keras_tindra.variable_grad",
    "Module": "keras.Layer",
    "Variable": "keras.Variable",
    "config": "tindra.devices() and the variable TINDRA_DEVICE",
    "constant": "keras.ops.convert_to_tensor",
    "data": "NumPy arrays, a generator or keras.utils.PyDataset",
    "device": "keras.device",
    "function": "tindra.jit",
    "random": "keras.random and keras.utils.set_random_seed",
    "saved_model": "model.save and keras.models.load_model",
    "test": "tindra.devices()",
    **{name: f"keras.{name}" for name in ("initializers", "losses", "metrics", "optimizers")},
    **{name: f'the string "{name}"' for name in ("bool", "float32", "float64", "int32", "int64")},
}


def _refusal(name: str) -> str:
    """Why `tensorflow.name` is not there, and what to use."""
    first = name.partition(".")[0]
    advice = _ADVICE.get(first, "the public API of Keras, whose operations are in keras.ops")
    if first.startswith("reduce_"):
        advice = f"keras.ops.{first.removeprefix('reduce_')}"
    return (
        f"tensorflow.{name} is not available: TensorFlow is not installed, and `python -m tindra` "
        f"serves only tensorflow.keras. Use {advice} instead."
    )


class _TensorFlow(ModuleType):
    __all__ = ("keras",)

    def __getattr__(self, name: str) -> ModuleType:
        if name != "keras":
            raise AttributeError(_refusal(name))
        from keras_tindra.src.tf_keras import namespace

        self.keras = namespace()
        return self.keras

    def __reduce__(self) -> str:
        """cloudpickle sends a function's globals to workers, and cannot look this module up."""
        return "_TENSORFLOW"


_TENSORFLOW = _TensorFlow("tensorflow", "A stand-in that has only tensorflow.keras.")


def _is_installed() -> bool:
    if "tensorflow" in sys.modules:
        return True
    spec = find_spec("tensorflow")
    # A mere folder of that name has no origin.
    return spec is not None and spec.origin is not None


def _is_library(importer: Mapping[str, object], main_package: str) -> bool:
    package = str(importer.get("__name__")).partition(".")[0]
    folders = str(importer.get("__file__")).split(os.sep)
    is_installed = "site-packages" in folders or "dist-packages" in folders
    return is_installed and package not in ("__main__", "__mp_main__", main_package)


def _load(name: str, members: Sequence[str]) -> ModuleType:
    _, *parts = name.split(".")
    if parts and parts[0] != "keras":
        raise ModuleNotFoundError(_refusal(".".join(parts)), name=name)
    # Python would replace the message of an AttributeError by its own.
    if not parts and (others := [each for each in members if each not in ("keras", "*")]):
        raise ImportError(_refusal(others[0]), name=name)
    module: object = _TENSORFLOW
    for part in parts:
        module = getattr(module, part, None)
    if not isinstance(module, ModuleType):
        raise ModuleNotFoundError(f"No module named {name!r}: Keras 3 has none", name=name)
    return module


def install(main_package: str) -> None:
    """`main_package` is the program's own even if it is installed, as `-m` may name such a one."""
    plain_import, plain_import_module = builtins.__import__, importlib.import_module

    def serves(name: str, members: Sequence[str], importer: Mapping[str, object]) -> bool:
        package, _, rest = str(name).partition(".")
        if package != "tensorflow" or _is_installed():
            return False
        # From a library, anything but a request for Keras may be a test for TensorFlow.
        asks_for_keras = rest.partition(".")[0] == "keras" if rest else "keras" in members
        return asks_for_keras or not _is_library(importer, main_package)

    def import_statement(
        name: str,
        globals: Mapping[str, object] | None = None,
        locals: Mapping[str, object] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        try:
            members = fromlist or ()
            if level or not serves(name, members, globals or _calling_module()):
                return plain_import(name, globals, locals, members, level)
            module = _load(name, members)
            return module if members else _TENSORFLOW
        except BaseException as error:
            _drop_first_frame(error)
            raise

    def import_module(name: str, package: str | None = None) -> ModuleType:
        try:
            if serves(name, (), _calling_module()):
                return _load(name, ())
            return plain_import_module(name, package)
        except BaseException as error:
            _drop_first_frame(error)
            raise

    for function in (import_statement, import_module):
        # Warnings skip the frames of files so named, and thus still point at the importer's line.
        function.__code__ = function.__code__.replace(co_filename="<tindra importlib._bootstrap>")
    builtins.__import__ = functools.wraps(plain_import)(import_statement)
    importlib.import_module = functools.wraps(plain_import_module)(import_module)


def _calling_module() -> Mapping[str, object]:
    """The globals of whatever called this function's caller. C code may have no Python above it."""
    frame = sys._getframe(1).f_back
    return frame.f_globals if frame else {}


def _drop_first_frame(error: BaseException) -> None:
    error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
