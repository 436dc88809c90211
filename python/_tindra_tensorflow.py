"""Serves `tindra.tf` as `tensorflow` and `tindra.tfp` as its probability library, for the launcher.

Libraries look for TensorFlow in `sys.modules`, with `find_spec` and by trying to import it. An
import finder would make all three succeed, so this answers the import statement itself.
"""

import builtins
import functools
import importlib
import os
import sys
from collections.abc import Mapping, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from types import ModuleType

_SERVED = {"tensorflow": "tindra.tf", "tensorflow_probability": "tindra.tfp"}


class _WithoutTensorFlow(PathFinder):
    @classmethod
    def find_spec(
        cls, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        return None if name in _SERVED else super().find_spec(name, path, target)


def hide_installed() -> None:
    """Makes an installed TensorFlow absent, to the program and to libraries alike."""
    sys.meta_path[sys.meta_path.index(PathFinder)] = _WithoutTensorFlow


def _is_installed() -> bool:
    if "tensorflow" in sys.modules:
        return True
    spec = find_spec("tensorflow")
    # A mere folder of that name has no origin.
    return spec is not None and spec.origin is not None


def _is_library(importer: Mapping[str, object], main_package: str) -> bool:
    package = str(importer.get("__name__")).partition(".")[0]
    folders = str(importer.get("__file__")).split(os.sep)
    is_installed = "site-packages" in folders or "dist-packages" in folders
    return is_installed and package not in ("__main__", "__mp_main__", main_package)


def _load(name: str, members: Sequence[str]) -> ModuleType:
    package, *parts = name.split(".")
    module: object = importlib.import_module(_SERVED[package])
    try:
        for part in parts:
            module = getattr(module, part)
    except AttributeError as error:
        raise ModuleNotFoundError(f"No module named {name!r}: {error}", name=name) from None
    try:
        for member in set(members) - {"*"}:
            getattr(module, member)
    except AttributeError as error:  # Python would replace its message by one of its own.
        raise ImportError(str(error), name=name) from None
    return module  # type: ignore[return-value]


def install(main_package: str) -> None:
    """`main_package` is the program's own even if it is installed, as `-m` may name such a one."""
    plain_import, plain_import_module = builtins.__import__, importlib.import_module

    def serves(name: str, members: Sequence[str], importer: Mapping[str, object]) -> bool:
        package, _, rest = str(name).partition(".")
        if package not in _SERVED or _is_installed():
            return False
        # From a library, anything but a request for Keras may be a test for TensorFlow.
        asks_for_keras = rest.partition(".")[0] == "keras" if rest else "keras" in members
        return asks_for_keras or not _is_library(importer, main_package)

    def import_statement(
        name: str,
        globals: Mapping[str, object] | None = None,
        locals: Mapping[str, object] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        try:
            members = fromlist or ()
            if level or not serves(name, members, globals or _calling_module()):
                return plain_import(name, globals, locals, members, level)
            module = _load(name, members)
            return module if members else _load(name.partition(".")[0], ())
        except BaseException as error:
            _drop_first_frame(error)
            raise

    def import_module(name: str, package: str | None = None) -> ModuleType:
        try:
            if serves(name, (), _calling_module()):
                return _load(name, ())
            return plain_import_module(name, package)
        except BaseException as error:
            _drop_first_frame(error)
            raise

    for function in (import_statement, import_module):
        # Warnings skip the frames of files so named, and thus still point at the importer's line.
        function.__code__ = function.__code__.replace(co_filename="<tindra importlib._bootstrap>")
    builtins.__import__ = functools.wraps(plain_import)(import_statement)
    importlib.import_module = functools.wraps(plain_import_module)(import_module)


def _calling_module() -> Mapping[str, object]:
    """The globals of whatever called this function's caller. C code may have no Python above it."""
    frame = sys._getframe(1).f_back
    return frame.f_globals if frame else {}


def _drop_first_frame(error: BaseException) -> None:
    error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
