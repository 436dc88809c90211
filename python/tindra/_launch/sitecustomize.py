"""Prepares each Python that `python -m tindra` starts, and then gets out of its way."""

import os
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec


class _BackendKeeper:
    """Overrules a program that sets KERAS_BACKEND itself, just before Keras first reads it."""

    has_acted = False

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name != "keras.src.backend.config" or self.has_acted:
            return
        self.has_acted = True
        if (asked := os.environ.get("KERAS_BACKEND", "tindra")) != "tindra":
            print(f"tindra: running on Tindra in spite of KERAS_BACKEND={asked}", file=sys.stderr)
        os.environ["KERAS_BACKEND"] = "tindra"


def _prepare() -> None:
    # A program may start another Python, which inherits PYTHONPATH but need not have Tindra.
    if PathFinder.find_spec("_tindra_tensorflow") is None:
        return
    import _tindra_keras_bridge  # noqa: F401
    import _tindra_tensorflow

    if os.environ.get("_TINDRA_NO_TENSORFLOW"):
        _tindra_tensorflow.hide_installed()
    _tindra_tensorflow.install(os.environ.get("_TINDRA_MAIN_PACKAGE", ""))
    sys.meta_path.insert(0, _BackendKeeper())


def _run_hidden_namesake() -> None:
    spec = PathFinder.find_spec(__name__)
    if spec is not None and spec.loader is not None:
        sys.modules[__name__] = module = module_from_spec(spec)
        spec.loader.exec_module(module)


if __name__ == "sitecustomize":
    sys.path.remove(os.path.dirname(__file__))
    _prepare()
    _run_hidden_namesake()
