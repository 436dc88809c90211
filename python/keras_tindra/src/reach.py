"""Whether a callback could change the arrays that `fit` was given.

NumPy keeps no record of writes, and comparing the arrays costs as much as uploading them. So this
follows what the callbacks' code can name, and answers yes if that includes any array on the host.
"""

import gc
import sys
import weakref
from collections.abc import Iterable, Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from keras.src.backend.common import KerasVariable
from keras.src.callbacks import Callback

from tindra import Array

_MOST_OBJECTS = 5000
# These change no array unless they are handed it.
_LIBRARIES = sys.stdlib_module_names | {"keras", "keras_tindra", "numpy", "tindra"}
# With these, code gets at what it does not name.
_REFLECTION = frozenset(
    {"__dict__", "_getframe", "currentframe", "eval", "exec", "get_objects", "getattr"}
    | {"globals", "import_module", "locals", "modules", "vars"}
)
_CALLED_BY_KERAS = frozenset(
    {"schedule", "set_model", "set_params", *(name for name in dir(Callback) if name[:3] == "on_")}
)


def _package(module: Any) -> str:
    return str(module).partition(".")[0]


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _named(attributes: Any, names: set[str]) -> list[Any]:
    """Keras keeps `model` as `_model`, and syntax calls special methods without naming them."""
    return [
        value
        for name, value in list(attributes.items())
        if name in names
        or name[1:] in names
        or (name[:2] == "__" and name != "__init__" and isinstance(value, FunctionType))
    ]


def _successors(item: Any, names: set[str]) -> list[Any]:
    """What code that has `item` and uses only `names` can get. A function adds its own names."""
    if isinstance(item, FunctionType):
        found = [item.__closure__, item.__defaults__, item.__kwdefaults__, vars(item)]
        if _package(item.__globals__.get("__name__")) in _LIBRARIES:
            return found[:1]  # A decorator holds the function that it wraps.
        names.update(own := set(_names_in(item.__code__)))
        return found + [
            table.get(name) for table in (item.__globals__, sys.modules) for name in own
        ]
    if isinstance(item, ModuleType):
        is_library = _package(item.__name__) in _LIBRARIES
        return [] if is_library else [vars(item).get(name) for name in names]
    if isinstance(item, weakref.ref):
        return [item()]
    kind = item if isinstance(item, type) else type(item)
    own_kinds = [each for each in kind.__mro__ if _package(each.__module__) not in _LIBRARIES]
    found = [value for each in own_kinds for value in _named(vars(each), names)]
    if item is kind:
        return found + [vars(each).get("__init__") for each in own_kinds]
    is_container = isinstance(item, (dict, list, set, tuple)) or hasattr(kind, "__slots__")
    is_standard = _package(kind.__module__) in sys.stdlib_module_names
    if is_container or is_standard or not hasattr(item, "__dict__"):
        return found + [each for each in gc.get_referents(item) if each is not kind]
    return found + _named(vars(item), names)


def _is_host_array(item: Any) -> bool:
    is_array = hasattr(type(item), "__array__") or isinstance(item, (bytearray, memoryview))
    return is_array and not isinstance(item, (Array, KerasVariable, np.generic))


def may_change_arrays(callbacks: Iterable[Any]) -> bool:
    names, known = set(_CALLED_BY_KERAS), 0
    while known < len(names):  # A new name may lead on from an object that was passed already.
        known, pending = len(names), list(callbacks)
        seen: dict[int, Any] = {}
        while pending:
            item = pending.pop()
            if item is None or type(item) in (bool, float, int, str) or id(item) in seen:
                continue
            seen[id(item)] = item
            if _is_host_array(item) or len(seen) > _MOST_OBJECTS:
                return True
            pending += _successors(item, names)
            if not names.isdisjoint(_REFLECTION):
                return True
    return False
