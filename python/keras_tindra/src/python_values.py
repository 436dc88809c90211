"""The attributes of layers, losses and the like that a trace has read, and so has fixed."""

import contextlib
import threading
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

from keras.src.constraints import Constraint
from keras.src.losses import Loss
from keras.src.metrics import Metric
from keras.src.optimizers.base_optimizer import BaseOptimizer
from keras.src.optimizers.schedules.learning_rate_schedule import LearningRateSchedule
from keras.src.regularizers import Regularizer

from keras_tindra.src.layer import BackendLayer

_OWNERS = BackendLayer, BaseOptimizer, Constraint, LearningRateSchedule, Loss, Metric, Regularizer
_ABSENT = object()

# For each object by its id: its attributes, a copy of them as they were at first, the names read.
_Visits = dict[int, tuple[dict[str, Any], dict[str, Any], set[str]]]
_visits: ContextVar[_Visits | None] = ContextVar("visits", default=None)
_lock = threading.Lock()
_traces: list[_Visits] = []


def _get_noting(owner: object, name: str) -> Any:
    if (visits := _visits.get()) is not None:
        if id(owner) not in visits:
            attributes = object.__getattribute__(owner, "__dict__")
            visits[id(owner)] = attributes, dict(attributes), set()
        visits[id(owner)][2].add(name)
    return object.__getattribute__(owner, name)


@contextlib.contextmanager
def _noting(visits: _Visits) -> Iterator[None]:
    """The hook slows every access, so it is there only while some thread traces."""
    token = _visits.set(visits)
    with _lock:
        _traces.append(visits)
        for kind in _OWNERS if len(_traces) == 1 else ():
            kind.__getattribute__ = _get_noting  # type: ignore[method-assign]
    try:
        yield
    finally:
        _visits.reset(token)
        with _lock:
            _traces.pop()
            for kind in () if _traces else _OWNERS:
                del kind.__getattribute__


def _are_equal(a: Any, b: Any) -> bool:
    return a is b or (type(a) is type(b) and isinstance(a, (int, float, str)) and a == b)


class PythonValues:
    def __init__(self) -> None:
        self._read: dict[tuple[int, str], tuple[dict[str, Any], str, Any]] = {}
        # What a step sets itself, such as a count of its calls, is no setting.
        self._written: set[tuple[int, str]] = set()

    @contextlib.contextmanager
    def recording(self) -> Iterator[None]:
        visits: _Visits = {}
        with _noting(visits):
            yield
        for now, before, names in visits.values():
            for name in names | now.keys():
                key, value = (id(now), name), before.get(name, _ABSENT)
                if now.get(name, _ABSENT) is not value:
                    self._written.add(key)
                    self._read.pop(key, None)
                elif name in names and key not in self._written:
                    self._read.setdefault(key, (now, name, value))

    def forget_if_changed(self) -> bool:
        for attributes, name, value in self._read.values():
            now = attributes.get(name, _ABSENT)
            if now is not value and not _are_equal(now, value):
                self._read = {}
                return True
        return False
