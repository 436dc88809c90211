"""How the adapters of other libraries' APIs refuse what they leave out."""

from collections.abc import Callable
from typing import NoReturn


def missing_from(reason: Callable[[str], str], namespace: str) -> Callable[[str], NoReturn]:
    """A module's `__getattr__`. `reason` gives the message for a dotted name."""

    def refuse(name: str) -> NoReturn:
        raise AttributeError(reason(f"{namespace}.{name}"))

    return refuse


def unsupported(operation: str, **given: object) -> None:
    """Refuses each of these arguments unless it is None or False."""
    for name, value in given.items():
        if value is not None and value is not False:
            raise NotImplementedError(f"{operation}: Tindra does not support {name}={value!r}")
