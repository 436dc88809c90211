"""Telling that a callback cannot write to the user's arrays, so that they need no watching.

Whatever is not known to be harmless counts as able to: an array, a file, a queue, `getattr`.
"""

import builtins
import functools
import opcode
import types
from collections.abc import Iterator
from typing import Any

import numpy as np

from tindra import Array

_VALUES = (type(None), bool, int, float, str, bytes, range, np.number, np.bool_, np.ufunc, Array)
_MODULES = ("builtins", "itertools", "math", "time")
_REACHING = {"eval", "exec", "getattr", "globals", "locals", "memoryview", "open", "vars"}
_IMPORT = opcode.opmap["IMPORT_NAME"]
_MOST_OBJECTS = 2000


def _is_keras_own(x: Any) -> bool:
    return str(getattr(x, "__module__", "")).startswith(("keras.", "keras_tindra."))


def _codes(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _codes(constant)


def _named_by(function: types.FunctionType, names: set[str]) -> list[Any] | None:
    codes = list(_codes(function.__code__))
    used = {name for code in codes for name in code.co_names}
    if any(_IMPORT in code.co_code[::2] for code in codes) or any("__" in n for n in used):
        return None
    names |= used
    scope = vars(builtins) | function.__globals__
    cells = [cell for cell in function.__closure__ or () if cell != types.CellType()]
    defaults = [function.__defaults__, function.__kwdefaults__]
    return [scope.get(name) for name in used] + [cell.cell_contents for cell in cells] + defaults


def _leads_to(x: Any, names: set[str]) -> list[Any] | None:
    """What code that uses only `names` can get from `x`, or None if that may be anything."""
    if isinstance(x, _VALUES) or (isinstance(x, (type, types.FunctionType)) and _is_keras_own(x)):
        return []
    if isinstance(x, (list, tuple, set, dict)):
        return list(x.values() if isinstance(x, dict) else x)
    if isinstance(x, types.FunctionType):
        return _named_by(x, names)
    if isinstance(x, types.MethodType):
        return [x.__func__, x.__self__]
    if isinstance(x, functools.partial):
        return [x.func, x.args, x.keywords]
    if isinstance(x, (type, types.BuiltinFunctionType)) and x.__module__ in _MODULES:
        return None if x.__name__ in _REACHING else []
    if isinstance(x, type) or not hasattr(x, "__dict__") or isinstance(x, np.ndarray):
        return None
    kinds = [kind for kind in type(x).__mro__[:-1] if not _is_keras_own(kind)]
    found = [v for name, v in vars(x).items() if {name, name.removeprefix("_")} & names]
    for kind in [] if isinstance(x, types.ModuleType) else kinds:
        found += [v for name, v in vars(kind).items() if name in names or _runs_unnamed(name, v)]
    return found


def _runs_unnamed(name: str, value: Any) -> bool:
    """Keras calls a hook, and Python a special method, without the user's code naming it."""
    return name.startswith(("on_", "set_", "__")) and name != "__init__" and callable(value)


def are_harmless(callbacks: Any) -> bool:
    held = [
        value
        for callback in callbacks.callbacks
        for name, value in vars(callback).items()
        if callable(value) and name != "_model"
    ]
    names: set[str] = set()
    known = -1
    while known < len(names):  # A name that is met late opens objects that were met early.
        known, seen = len(names), dict[int, Any]()
        waiting = [callbacks, *callbacks.callbacks, *held]
        while waiting:
            if id(x := waiting.pop()) in seen:
                continue
            seen[id(x)] = x
            if (more := _leads_to(x, names)) is None or len(seen) > _MOST_OBJECTS:
                return False
            waiting += more
    return True
