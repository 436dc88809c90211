"""Walks a package's public names, and prints a line for each that `help` would show badly.

It is a program since importing tindra.tf adds methods to Array, which other tests must not see.
"""

import ast
import enum
import importlib
import inspect
import re
import sys
from collections.abc import Iterator
from types import ModuleType, WrapperDescriptorType
from typing import Any

# The reference says once for all what these do in TensorFlow's API, which is mostly nothing.
NEED_NO_MENTION = {"self", "cls", "name", "validate_args", "allow_nan_stats", "deterministic"}
NEED_NO_MENTION |= {"parallel_iterations", "read_value", "swap_memory", "use_locking"}
# Only the library makes these, so their arguments are not public.
RESULTS = {"Fit", "Traced"}


def exported(module: ModuleType) -> list[str]:
    """What it imports `as` itself, and its `__all__` or else what it defines."""
    imported: set[str] = set()
    passed_on: set[str] = set()
    for node in ast.walk(ast.parse(inspect.getsource(module))):
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            imported |= {x.asname or x.name for x in node.names if x.asname != x.name}
            passed_on |= {x.name for x in node.names if x.asname == x.name}
    if "__all__" in vars(module):
        return sorted({*module.__all__, *passed_on})
    return [name for name in vars(module) if name[0] != "_" and name not in imported]


def is_ours(value: Any) -> bool:
    return (getattr(value, "__module__", None) or "").startswith(("tindra", "keras_tindra"))


def walk(module: ModuleType, seen: dict[int, Any]) -> Iterator[tuple[str, Any]]:
    """Yields (path, object) for the module, and for each class, function and property below it."""
    yield module.__name__, module
    for name in exported(module):
        path, value = f"{module.__name__}.{name}", getattr(module, name)
        if id(value) in seen:
            continue
        seen[id(value)] = value
        if inspect.ismodule(value):
            if value.__name__ == path and vars(value).get("__file__"):
                yield from walk(value, seen)
        elif callable(value) and is_ours(value):
            yield path, value
            if inspect.isclass(value):
                yield from members(path, value, seen)


def members(path: str, kind: type, seen: dict[int, Any]) -> Iterator[tuple[str, Any]]:
    for owner in filter(is_ours, kind.__mro__):
        for name, member in vars(owner).items():
            value = getattr(member, "__func__", member)
            is_code = isinstance(value, property) or (callable(value) and is_ours(value))
            if name[0] != "_" and is_code and id(value) not in seen:
                seen[id(value)] = value
                # An override means what the method that it overrides does.
                if not any(getattr(vars(x).get(name), "__doc__", 0) for x in owner.__mro__[1:]):
                    yield f"{path}.{name}", value


def parameters(value: Any) -> list[str]:
    """The names that an editor shows."""
    if inspect.isclass(value) and value.__name__ in RESULTS:
        return []
    function = value.__init__ if inspect.isclass(value) else value
    is_builtin = isinstance(function, WrapperDescriptorType)  # An exception's, for one.
    if not callable(value) or is_builtin or isinstance(value, enum.EnumType):
        return []
    return list(inspect.signature(value).parameters)


def docstring(value: Any) -> str:
    if hasattr(value, "__nb_signature__"):  # Its `__doc__` always begins with its signature.
        return value.__nb_signature__[0][1] or ""
    text = vars(value).get("__doc__") if inspect.isclass(value) else value.__doc__
    is_generated = inspect.isclass(value) and (text or "").startswith(f"{value.__name__}(")
    return "" if is_generated else inspect.cleandoc(text or "")


def described(text: str) -> list[str]:
    """The names under a heading such as "Args:"."""
    return re.findall(r"^    \**(\w+): ", text, re.MULTILINE)


def problem(value: Any) -> str | None:
    names, text = parameters(value), docstring(value)
    if not text.strip():
        return "has no docstring"
    if any(re.fullmatch(r"arg\d*", name) for name in names) and hasattr(value, "__nb_signature__"):
        return "has arguments with no names"
    quoted = re.findall(r"\w+", " ".join(re.findall(r"`(.*?)`", text, re.DOTALL)))
    missing = [x for x in names if x not in {*described(text), *quoted, *NEED_NO_MENTION}]
    return f"does not mention {', '.join(missing)}" if missing else None


def misnaming(path: str, value: Any, owner: Any) -> str | None:
    """Of several public names in `owner`, a function or a class may show any."""
    if not callable(value):
        return None
    name = value.__name__
    found = getattr(owner, name, None)
    is_public = name[0] != "_" and getattr(found, "__func__", found) is value
    is_right = name == path.rpartition(".")[2] or is_public
    return None if is_right and "<" not in value.__qualname__ else f"is named {value.__qualname__}"


if __name__ == "__main__":
    found = dict(walk(importlib.import_module(sys.argv[1]), {}))
    for path, value in found.items():
        owner = found.get(path.rpartition(".")[0])
        if complaint := problem(value) or misnaming(path, value, owner):
            print(path, complaint)
    print(len(found), "names", file=sys.stderr)
