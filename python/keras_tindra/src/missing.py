"""What becomes of an operation that a later Keras adds. Without this, Keras might not import."""

import sys
from collections.abc import Callable
from typing import NoReturn

_KERAS_MODULES = ("core", "image", "linalg", "math", "nn", "numpy")


def _is_composed_by_keras(name: str) -> bool:
    """Keras keeps its own version of `foo` as `_foo`, for backends in which `hasattr` fails."""
    modules = (sys.modules.get(f"keras.src.ops.{module}") for module in _KERAS_MODULES)
    return any(hasattr(module, f"_{name}") for module in modules)


def missing_from(namespace: str) -> Callable[[str], Callable[..., NoReturn]]:
    """A module's `__getattr__`. Keras looks many operations up on import, so only calls fail."""

    def look_up(name: str) -> Callable[..., NoReturn]:
        if name.startswith("_") or _is_composed_by_keras(name):
            raise AttributeError(f"The Tindra backend has no {namespace}.{name} of its own")

        def refuse(*args: object, **kwargs: object) -> NoReturn:
            raise NotImplementedError(f"The Tindra backend does not have {namespace}.{name} yet")

        return refuse

    return look_up
