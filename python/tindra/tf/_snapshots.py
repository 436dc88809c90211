"""The user's functions, as they are at one moment.

TensorFlow traces a function when `Dataset.map` receives it. Here it runs later, by when a loop may
have moved on, or a global name may stand for another layer.
"""

import dis
import functools
import itertools
import sys
import warnings
from collections.abc import Callable, Iterator
from types import CellType, CodeType, FunctionType, MethodType
from typing import Any

_LIBRARIES = {"keras", "keras_tindra", "malt", "tindra", *sys.stdlib_module_names}
_INSTALLED = {"dist-packages", "site-packages"}
_CALLS_PYTHON = "numpy_function", "py_func", "py_function"
_OF_MODULES = "__builtins__", "__file__", "__name__", "__package__", "__spec__"


def is_users(f: FunctionType) -> bool:
    package = str(f.__globals__.get("__name__")).partition(".")[0]
    return package not in _LIBRARIES and _INSTALLED.isdisjoint(f.__code__.co_filename.split("/"))


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


@functools.lru_cache(1024)
def _globals_read(code: CodeType) -> frozenset[str] | None:
    """None if it assigns a name from outside itself, which a copy could not do."""
    steps = {
        (each.opname, each.argval)
        for each in _instructions(code)
        if "_" in each.opname and isinstance(each.argval, str)
    }
    if any(
        kind == "STORE_GLOBAL" or (kind == "STORE_DEREF" and name in code.co_freevars)
        for kind, name in steps
    ):
        return None
    return frozenset(name for kind, name in steps if kind == "LOAD_GLOBAL")


def snapshot(f: Any, copies: dict[int, FunctionType] | None = None) -> Any:
    """A copy of `f`, and of the functions that it names, whose names keep today's meanings."""
    copies = {} if copies is None else copies
    if isinstance(f, MethodType):
        return MethodType(snapshot(f.__func__, copies), f.__self__)
    if not isinstance(f, FunctionType) or not is_users(f):
        return f
    if id(f) in copies:
        return copies[id(f)]
    try:
        contents = [cell.cell_contents for cell in f.__closure__ or ()]
    except ValueError:  # A name has no value yet.
        return f
    if (names := _globals_read(f.__code__)) is None:
        return f
    scope = {name: f.__globals__[name] for name in f.__globals__.keys() & {*names, *_OF_MODULES}}
    cells = tuple(CellType() for _ in contents)
    copy = copies[id(f)] = FunctionType(f.__code__, scope, f.__name__, f.__defaults__, cells)
    copy.__kwdefaults__ = f.__kwdefaults__
    vars(copy).update(vars(f), _live=f)
    for cell, content in zip(cells, contents, strict=True):
        cell.cell_contents = snapshot(content, copies)
    scope.update({name: snapshot(value, copies) for name, value in scope.items()})
    return copy


@functools.lru_cache(1024)
def _members_read(code: CodeType) -> list[tuple[str, str]]:
    """Each `name.key` and `name["key"]`, unless a `py_function` may be meant to see them change."""
    steps = list(_instructions(code))
    if any(each.argval in _CALLS_PYTHON for each in steps if isinstance(each.argval, str)):
        return []
    return [
        (name.argval, key.argval)
        for name, key in itertools.pairwise(steps)
        if name.opname != "LOAD_CONST" and key.opname in ("LOAD_ATTR", "LOAD_CONST")
        if isinstance(name.argval, str) and isinstance(key.argval, str)
    ]


def _settings(f: Any) -> dict[str, str]:
    """The numbers, strings and flags that a snapshot reads from the objects and dicts it names."""
    function = getattr(f, "__func__", f)
    if not isinstance(function, FunctionType) or not hasattr(function, "_live"):
        return {}
    code, cells = function.__code__, [cell.cell_contents for cell in function.__closure__ or ()]
    holders = function.__globals__ | dict(zip(code.co_freevars, cells, strict=True))
    if isinstance(f, MethodType) and code.co_argcount:
        holders[code.co_varnames[0]] = f.__self__
    found = {}
    for name, key in _members_read(code):
        holder = holders.get(name)
        items = holder if isinstance(holder, dict) else getattr(holder, "__dict__", {})
        if type(value := items.get(key)) in (bool, int, float, str):
            found[f"{key} of {name}"] = repr(value)
    return found


def change_warner(f: Any) -> Callable[[], None]:
    """A snapshot shares objects with the program. The result warns, once, if they have changed."""
    before = _settings(f)

    def warn() -> None:
        if before:
            changed = [name for name, x in _settings(f).items() if before.get(name, x) != x]
            before.clear()
            if changed:
                warnings.warn(
                    f"Dataset: {f.__name__} reads {', '.join(changed)}, which changed after the "
                    "dataset was made. It sees the new value, where TensorFlow keeps the old one. "
                    "Copy the value to a local name for the function to read.",
                    stacklevel=2,
                )

    return warn


def live(f: Any) -> Any:
    """The function that `f` is a snapshot of. TensorFlow calls a `py_function` anew each time."""
    if isinstance(f, MethodType):
        return MethodType(live(f.__func__), f.__self__)
    return getattr(f, "_live", f)
