"""What a call to an operation that Tindra lacks does: it raises an error that names it."""

from collections.abc import Callable
from typing import NoReturn

# Keras composes these from other operations, provided that `hasattr` does not find them here.
_COMPOSED_BY_KERAS = frozenset(["layer_normalization", "lgamma", "rms_normalization", "squareplus"])


def missing_from(namespace: str) -> Callable[[str], Callable[..., NoReturn]]:
    """A module's `__getattr__`. Keras looks many operations up on import, so only calls fail."""

    def look_up(name: str) -> Callable[..., NoReturn]:
        if name.startswith("_") or name in _COMPOSED_BY_KERAS:
            raise AttributeError(f"The Tindra backend has no {namespace}.{name} of its own")

        def refuse(*args: object, **kwargs: object) -> NoReturn:
            raise NotImplementedError(f"The Tindra backend does not have {namespace}.{name} yet")

        return refuse

    return look_up
