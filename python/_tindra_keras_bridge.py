"""Lets unmodified Keras accept `KERAS_BACKEND=tindra`, or the same choice in keras.json.

`tindra_keras.pth` imports this at every Python start, so it loads nothing that Python has not
loaded already. It waits for Keras to read its settings, and acts only if they name Tindra.
"""

import os
import sys

TYPE_CHECKING = False  # Importing `typing` would cost several milliseconds.
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

_NAME = "tindra"
_SETTINGS = "keras.src.backend.config"


def _load_with_x64_off(load: "Callable[[Any], None]", settings: "Any") -> None:
    saved = os.environ.get("KERAS_X64_MODE")
    os.environ["KERAS_X64_MODE"] = "off"
    try:
        load(settings)
    finally:
        if saved is None:
            del os.environ["KERAS_X64_MODE"]
        else:
            os.environ["KERAS_X64_MODE"] = saved


def _load_settings(load: "Callable[[Any], None]", settings: "Any") -> None:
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
    if not hasattr(settings, "PLUGGABLE_BACKENDS"):
        from importlib.metadata import version

        raise ImportError(
            f"The Tindra backend needs Keras 3.16 or later, but {version('keras')} is installed. "
            "Run: pip install --upgrade keras"
        )
    # If the engine cannot load, say why. Keras would report the backend as not installed.
    __import__(_NAME)
    settings.PLUGGABLE_BACKENDS = settings.PLUGGABLE_BACKENDS | {_NAME}
    settings._X64_BACKENDS = frozenset({*settings._X64_BACKENDS, _NAME})
    if x64_mode is not None:
        settings.set_x64_mode(x64_mode)


class _Finder:
    """Stays installed, because `keras.config.set_backend` imports Keras anew."""

    def find_spec(
        self, name: str, path: "Sequence[str] | None", target: "ModuleType | None" = None
    ) -> "ModuleSpec | None":
        if name != _SETTINGS:
            return None
        from importlib.machinery import PathFinder

        spec = PathFinder.find_spec(name, path, target)
        if spec is not None and spec.loader is not None:
            loader: Any = spec.loader
            load = loader.exec_module

            def exec_module(module: "ModuleType") -> None:
                del loader.exec_module  # A zip file's loader serves other modules too.
                _load_settings(load, module)

            loader.exec_module = exec_module
        return spec


sys.meta_path.insert(0, _Finder())
