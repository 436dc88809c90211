"""Writes `_core.pyi` beside the compiled module, whose folder is the argument."""

import importlib
import re
import sys
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from nanobind.stubgen import StubGen, load_pattern_file

HERE = Path(__file__).parent

# What stubgen gets wrong or leaves out.
CORRECTIONS = {
    # The module has a `bool` of its own.
    r"(?<=[ \[])bool\b": "builtins.bool",
    # Unnamed parameters are positional, even if named ones follow.
    r"(\barg\d*: [^:*/\n]*)(, (?!arg\d)\w+: )": r"\1, /\2",
    r"^class (?!Cursor)(?=\w+:)": "@final\nclass ",
    r"^__all__: list": "__all__",
    r"None \| None": "None",
    r"^( +def __(?:eq|ne)__.* -> Array: \.\.\.)$": r"\1  # type: ignore[override]",
}


class Stubs(StubGen):  # type: ignore[misc]
    """Describes a function of `bindings/renamed.h` under the name that it has in `_core`."""

    def put(self, value: object, name: str | None = None, parent: object = None) -> None:
        function: Any = value
        is_compiled = hasattr(value, "__nb_signature__") and parent is self.module
        if is_compiled and name and function.__name__ != name:
            ((text, *rest),) = function.__nb_signature__
            renamed: Any = (text.replace(function.__name__, name, 1), *rest)
            self.put_nb_overload(function, renamed, name)
        else:
            super().put(value, name, parent)


def load_core(folder: Path) -> ModuleType:
    # A wheel's module is not yet beside the sources, so the package is put together here.
    package = sys.modules["tindra"] = ModuleType("tindra")
    package.__path__ = [str(folder), str(HERE.parent / "tindra")]
    core = importlib.import_module("tindra._core")
    importlib.import_module("tindra._methods").install()
    # stubgen takes what names another module for an import.
    for value in vars(core).values():
        if isinstance(value, type):
            value.__module__ = core.__name__
    for method in vars(core.Array).values():
        if isinstance(method, FunctionType):
            method.__module__ = core.__name__
    return core


def main(folder: Path) -> None:
    core = load_core(folder)
    patterns = load_pattern_file(str(HERE / "patterns.txt"))
    stubs = Stubs(core, include_private=True, patterns=patterns)
    stubs.put(core)
    text = stubs.get()
    for wrong, right in CORRECTIONS.items():
        text = re.sub(wrong, right, text, flags=re.MULTILINE)
    (folder / "_core.pyi").write_text(text)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
