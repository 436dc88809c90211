"""Every way in which Keras's tests are not run as they are, but for the runner's two edits.

The tests are those of Keras 3.15.1. They come without Keras's conftest.py, and many import
TensorFlow, PyTorch or Grain for the sake of a few of their cases.
"""

import builtins
import io
import re
import socket
import zipfile
from importlib.util import find_spec
from typing import Any, NoReturn

import pytest

NOT_RUN = "not run for lack of "
_OFFLINE = "Keras's tests may not use the network"
_OPTIONAL = ("tensorflow", "torch", "grain", "orbax", "tensorboard", "tensorboardX", "etils")


def skip_if_backend(name: str, reason: str) -> pytest.MarkDecorator:
    return pytest.mark.skipif(name == "tindra", reason=reason)


def lacking(error: BaseException) -> str | None:
    """The network, or an optional library, if its absence is what `error` reports."""
    if _OFFLINE in str(error):
        return "the network"
    found = re.search(r"(?:No module named '|requires (?:the |installing )?)(\w+)", str(error))
    named = (name for name in _OPTIONAL if found and name.lower() == found[1].lower())
    return next((name for name in named if find_spec(name) is None), None)


class Absent:
    """What a test gets for a library that is not installed. A test that uses it is not run."""

    tests_have_begun = False

    def __init__(self, library: str) -> None:
        self._library = library

    def __getattr__(self, name: str) -> "Absent":
        if name.startswith("_"):
            raise AttributeError(name)
        return self()

    def __call__(self, *args: object, **kwargs: object) -> "Absent":
        if Absent.tests_have_begun:
            pytest.skip(NOT_RUN + self._library)
        return self

    def __instancecheck__(self, instance: object) -> bool:
        return self() is instance

    def __mro_entries__(self, bases: object) -> tuple[type]:
        return (type(self._library, (), {"__init__": self}),)


def stand_in_for_absent_libraries() -> None:
    """Only tests get the stand-ins: Keras itself must still find these libraries missing."""
    absent = {name for name in _OPTIONAL if find_spec(name) is None}
    real_import = builtins.__import__

    def lenient_import(name: str, globals: Any = None, *args: Any, **kwargs: Any) -> Any:
        library = name.partition(".")[0]
        if library in absent and (globals or {}).get("__name__", "").endswith("_test"):
            return Absent(library)
        return real_import(name, globals, *args, **kwargs)

    builtins.__import__ = lenient_import


def zipfile_is_faulty() -> bool:
    """Some releases of Python seek in one member from where another was last read."""
    with zipfile.ZipFile(io.BytesIO(), "w") as archive:
        archive.writestr("first", bytes(9))
        archive.writestr("second", bytes(range(99)))
        with archive.open("second") as member:
            archive.read("first")
            member.seek(50)
            return member.read(1) != bytes([50])


def keep_off_the_network() -> None:
    def refuse(*args: object, **kwargs: object) -> NoReturn:
        raise socket.gaierror(_OFFLINE)

    # Python's HTTP clients all start here, even for a numeric address.
    socket.getaddrinfo = refuse


def _restore_private_names() -> None:
    """Keras 3.16 moved most of what `keras.src.backend` held into modules below it."""
    from keras.src import backend, ops

    moved = {"random_seed_dtype": backend.random.seed_dtype}
    for module in backend.rnn, backend.config, backend.common, backend.ops:
        moved |= {name: value for name, value in vars(module).items() if name[0] != "_"}
    for name, value in moved.items():
        vars(backend).setdefault(name, value)
    ops.random = backend.random


def adapt_to_keras(version: str) -> list[str]:
    """Makes the allowances that this release needs, and describes them."""
    if version.startswith("3.15."):
        return []
    _restore_private_names()
    return ["private names that Keras has moved are put back"]
