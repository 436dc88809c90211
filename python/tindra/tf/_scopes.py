"""The top-level context managers, and questions about where code is running."""

import contextlib
import logging
import re
from contextlib import AbstractContextManager
from typing import Any, Self

import tindra
from tindra import _core


class name_scope(contextlib.nullcontext[str]):
    """Operations have no names here, so there is nothing to put this in front of."""

    def __init__(self, name: str) -> None:
        super().__init__(f"{name}/")


def control_dependencies(control_inputs: Any) -> AbstractContextManager[None]:
    """A scope that ignores `control_inputs`, since effects happen in the program's order
    already.
    """
    return contextlib.nullcontext()


def init_scope() -> AbstractContextManager[None]:
    """Work on known values is never traced, and a variable made in a trace outlives it."""
    return contextlib.nullcontext()


def enable_v2_behavior() -> None:
    """Programs call it from `tensorflow.compat.v2`. There is no other behaviour."""


def executing_eagerly() -> bool:
    """Whether no function is being traced."""
    return not _core.is_tracing()


def gpus() -> list[tindra.Device]:
    return [each for each in tindra.devices() if each.name != "cpu"]


def _device_named(name: Any) -> Any:
    if not name or isinstance(name, tindra.Device):
        return name
    if not (found := re.search(r"(?:^|[/:])(cpu|gpu)(?::(\d+))?$", name, re.IGNORECASE)):
        raise ValueError(f"tf.device: received {name!r}, expected one like '/CPU:0' or '/GPU:0'")
    return "cpu" if found[1].lower() == "cpu" else next(iter(gpus()[int(found[2] or 0) :]), None)


class device(contextlib.ExitStack):
    """A scope on `device_name`. It stays on the current device if there is no such GPU."""

    def __init__(self, device_name: Any) -> None:
        super().__init__()
        is_listed = hasattr(device_name, "device_type")
        self._device_name = device_name.name if is_listed else device_name  # Programs read this.
        self._device = _device_named(self._device_name)

    def __enter__(self) -> Self:
        if self._device:
            self.enter_context(tindra.device(self._device))
        return self


def group(*inputs: Any, name: Any = None) -> None:
    """Does nothing.

    Its `inputs` have been done, or are in the trace, by the time that it is called.
    """


def no_op(name: Any = None) -> None:
    """It does nothing."""


def get_logger() -> logging.Logger:
    """Python's logger called "tensorflow"."""
    return logging.getLogger("tensorflow")
