"""Lets unmodified Keras accept `KERAS_BACKEND=tindra`, or the same choice in keras.json.

`tindra_keras.pth` imports this at every Python start, so it loads nothing that Python has not
loaded already. It waits for Keras to read its settings, and acts only if they name Tindra.

Keras 3.16 loads `keras_tindra` as a plug-in, once it is on its list. Keras 3.15 has no plug-ins: a
few of its modules branch on the backend's name. While one of those loads, the name is "openvino",
and what that branch imports is served from `keras_tindra`. This bridge to 3.15 stays only because
KerasHub cannot yet be imported on 3.16.
"""

import os
import sys

TYPE_CHECKING = False  # Importing `typing` would cost several milliseconds.
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

    Load = Callable[[Any], None]

_NAME = "tindra"
_SETTINGS = "keras.src.backend.config"
_BORROWED = "keras.src.backend.openvino"


def _load_with_x64_off(load: "Load", settings: "Any") -> None:
    saved = os.environ.get("KERAS_X64_MODE")
    os.environ["KERAS_X64_MODE"] = "off"
    try:
        load(settings)
    finally:
        if saved is None:
            del os.environ["KERAS_X64_MODE"]
        else:
            os.environ["KERAS_X64_MODE"] = saved


def _load_settings(load: "Load", settings: "Any") -> None:
    x64_mode = None
    try:
        load(settings)
    except ValueError:
        # Keras refuses a 64-bit mode for a backend that is not on its list yet.
        if getattr(settings, "_BACKEND", None) != _NAME or not hasattr(settings, "_X64_MODE"):
            raise
        x64_mode = settings._X64_MODE
        _load_with_x64_off(load, settings)
    if settings.backend() != _NAME:
        return
    # If the engine cannot load, say why. Keras would report the backend as not installed.
    __import__(_NAME)
    if not hasattr(settings, "PLUGGABLE_BACKENDS"):
        from keras.src.version import __version__ as version

        if not version.startswith("3.15."):
            raise ImportError(
                f"The Tindra backend needs Keras 3.15 or later, but {version} is installed. "
                "Run: pip install --upgrade keras"
            )
        # Keras reads its settings as `keras.src.backend` starts to load. See `_load_backend`.
        settings._BACKEND, settings._borrowed_by_tindra = "openvino", True
        return
    settings.PLUGGABLE_BACKENDS = settings.PLUGGABLE_BACKENDS | {_NAME}
    settings._X64_BACKENDS = frozenset({*settings._X64_BACKENDS, _NAME})
    if x64_mode is not None:
        settings.set_x64_mode(x64_mode)


# From here to the finder, all is for Keras 3.15.


def _is_borrowing() -> bool:
    return hasattr(sys.modules.get(_SETTINGS), "_borrowed_by_tindra")


def _load_under_borrowed_name(load: "Load", module: "Any") -> None:
    settings: Any = sys.modules[_SETTINGS]
    name, settings._BACKEND = settings._BACKEND, "openvino"
    try:
        load(module)
    finally:
        settings._BACKEND = name


def _load_backend(load: "Load", package: "Any") -> None:
    load(package)
    if _is_borrowing():
        package.config._BACKEND = _NAME
        package.distribution_lib = sys.modules[_BORROWED].distribution_lib


def _load_dynamic_backend(load: "Load", module: "Any") -> None:
    """Preprocessing layers call their operations through this class, which knows five names."""
    load(module)
    kind = module.DynamicBackend
    look_up, choose = kind.__getattr__, kind.set_backend

    def look_up_ours_too(self: "Any", name: str) -> "Any":
        ours = self._backend == _NAME
        return getattr(sys.modules[_BORROWED], name) if ours else look_up(self, name)

    def choose_ours_too(self: "Any", backend: str) -> None:
        if backend == _NAME:
            self._backend = backend
        else:
            choose(self, backend)

    kind.__getattr__, kind.set_backend = look_up_ours_too, choose_ours_too


def _add_later_names() -> None:
    """`keras_tindra` imports these from where Keras 3.16 has them."""
    from keras.src.backend import common
    from keras.src.backend.common import dtypes, keras_tensor, masking, stateless_scope
    from keras.src.backend.common import symbolic_scope as symbolic

    for module in keras_tensor, masking, stateless_scope, symbolic:
        for name, value in vars(module).items():
            if getattr(value, "__module__", None) == module.__name__:
                setattr(common, name, value)
    # Only `keras.ops.grad` calls this, and 3.15 does not have that.
    common.backend_utils.standardize_argnums = None
    dtypes.canonicalize_dtype = lambda name: dtypes.BIT64_TO_BIT32_DTYPE.get(name, name)


def _serve_backend(package: "Any") -> None:
    """Keras 3.15 wants in one namespace what 3.16 finds in `ops`, `random` and `rnn`."""
    _add_later_names()
    import keras_tindra.src as backend

    for module in backend.ops.core, backend.ops, backend:
        vars(package).update({name: getattr(module, name) for name in module.__all__})
    for name in "rnn", "lstm", "gru", "bidirectional_lstm", "bidirectional_gru":
        setattr(package, name, getattr(backend.rnn, name))
    package.random_seed_dtype = backend.random.seed_dtype
    backend.ops.core.Variable = backend.Variable
    sys.modules[f"{_BORROWED}.core"] = backend.ops.core


def _serve_layer(module: "Any") -> None:
    from keras_tindra.src.layer import BackendLayer

    module.OpenvinoLayer = BackendLayer


def _serve_trainer(module: "Any") -> None:
    from keras.src.trainers import trainer

    trainer.BaseTrainer = trainer.Trainer
    from keras_tindra.src.trainer import Trainer

    module.OpenVINOTrainer = Trainer


def _serve_export(module: "Any") -> None:
    from keras.src.export.saved_model_export_archive import SavedModelExportArchive

    module.OpenvinoExportArchive = SavedModelExportArchive  # It refuses backends that it lacks.


# These two load before the user's choice is known.
_WATCHED = {_SETTINGS: _load_settings, "keras.src.backend": _load_backend}
_WRAPPED = {
    "keras.src.export.saved_model": _load_under_borrowed_name,
    "keras.src.layers.layer": _load_under_borrowed_name,
    "keras.src.models.model": _load_under_borrowed_name,
    "keras.src.utils.backend_utils": _load_dynamic_backend,
}
_SERVED = {
    _BORROWED: _serve_backend,
    f"{_BORROWED}.export": _serve_export,
    f"{_BORROWED}.layer": _serve_layer,
    f"{_BORROWED}.trainer": _serve_trainer,
}


class _Finder:
    """Stays installed, because `keras.config.set_backend` imports Keras anew."""

    def find_spec(
        self, name: str, path: "Sequence[str] | None", target: "ModuleType | None" = None
    ) -> "ModuleSpec | None":
        wrapper = _WATCHED.get(name)
        if wrapper is None and not ((name in _WRAPPED or name in _SERVED) and _is_borrowing()):
            return None
        from importlib.machinery import ModuleSpec, PathFinder

        if name in _SERVED:
            return ModuleSpec(name, self, is_package=name == _BORROWED)  # type: ignore[arg-type]
        spec = PathFinder.find_spec(name, path, target)
        if spec is not None and spec.loader is not None:
            loader: Any = spec.loader
            load, wrapped = loader.exec_module, wrapper or _WRAPPED[name]

            def exec_module(module: "ModuleType") -> None:
                del loader.exec_module  # A zip file's loader serves other modules too.
                wrapped(load, module)

            loader.exec_module = exec_module
        return spec

    def create_module(self, spec: "ModuleSpec") -> None:
        return None

    def exec_module(self, module: "ModuleType") -> None:
        _SERVED[module.__name__](module)


sys.meta_path.insert(0, _Finder())
