"""The Python values that a trace has read from layers, losses and the like, and so has fixed."""

import contextlib
import dis
import functools
import itertools
import operator
import threading
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from types import CodeType, FunctionType, MethodType
from typing import Any

from keras.src.constraints import Constraint
from keras.src.losses import Loss
from keras.src.metrics import Metric
from keras.src.optimizers.base_optimizer import BaseOptimizer
from keras.src.optimizers.schedules.learning_rate_schedule import LearningRateSchedule
from keras.src.regularizers import Regularizer

from keras_tindra.src.layer import BackendLayer

_owners: list[Any] = [
    BackendLayer,
    BaseOptimizer,
    Constraint,
    LearningRateSchedule,
    Loss,
    Metric,
    Regularizer,
]
_LIBRARIES = "keras", "keras_tindra", "numpy", "tindra"
_PLAIN = int, float, str
_ABSENT = object()

# A place that may change, by its id and a name: a way to read it, and what that gave at first.
_Key = tuple[int, str]
_Places = dict[_Key, tuple[Callable[[], tuple[Any, ...]], tuple[Any, ...]]]


def _items(container: Any) -> tuple[Any, ...]:
    return (*container, *container.values()) if isinstance(container, dict) else tuple(container)


def _content(cell: Any) -> tuple[Any, ...]:
    try:
        return (cell.cell_contents,)
    except ValueError:  # The variable is unbound.
        return ()


def _globals_in(code: CodeType) -> Iterator[str]:
    yield from (each.argval for each in dis.get_instructions(code) if each.opname == "LOAD_GLOBAL")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _globals_in(constant)


class _Visits:
    """What one trace reads."""

    def __init__(self) -> None:
        # For each object by its id: its attributes, a copy of them at first, the names read.
        self.owners: dict[int, tuple[dict[str, Any], dict[str, Any], set[str]]] = {}
        self.places: _Places = {}
        self._entered: dict[int, Any] = {}

    def enter(self, value: Any, is_private: bool = False) -> None:
        """Notes the items of a list or a dict, and the variables that a user's function uses."""
        value = value.__func__ if isinstance(value, MethodType) else value
        kinds = dict, list, tuple, FunctionType, functools.partial
        if not isinstance(value, kinds) or id(value) in self._entered:
            return
        self._entered[id(value)] = value
        if isinstance(value, functools.partial):
            self.enter((value.func, value.args, value.keywords))
        elif isinstance(value, FunctionType):
            self._enter_function(value)
        else:
            items = _items(value)
            # Keras's private lists of layers, variables and nodes are no settings.
            is_setting = not is_private or any(isinstance(item, _PLAIN) for item in items)
            if is_setting and not isinstance(value, tuple):
                self.places[id(value), ""] = functools.partial(_items, value), items
            for item in items:
                self.enter(item, is_private)

    def _enter_function(self, function: FunctionType) -> None:
        self.enter(vars(function).get("__wrapped__"))
        table = function.__globals__
        if str(table.get("__name__")).partition(".")[0] in _LIBRARIES:
            return
        self.enter((function.__defaults__, function.__kwdefaults__))
        for cell in function.__closure__ or ():
            self._note((id(cell), ""), functools.partial(_content, cell))
        for name in _globals_in(function.__code__):
            self._note((id(table), name), lambda name=name: (table.get(name),))  # type: ignore[misc]

    def _note(self, key: _Key, read: Callable[[], tuple[Any, ...]]) -> None:
        self.enter(self.places.setdefault(key, (read, read()))[1])


_visits: ContextVar[_Visits | None] = ContextVar("visits", default=None)
_lock = threading.Lock()
_traces: list[_Visits] = []


def _get_noting(owner: object, name: str) -> Any:
    if (visits := _visits.get()) is not None:
        if id(owner) not in visits.owners:
            attributes = object.__getattribute__(owner, "__dict__")
            visits.owners[id(owner)] = attributes, dict(attributes), set()
        attributes, _, names = visits.owners[id(owner)]
        if name not in names:
            names.add(name)
            visits.enter(attributes.get(name, getattr(type(owner), name, None)), name[:1] == "_")
    return object.__getattribute__(owner, name)


@contextlib.contextmanager
def _noting(visits: _Visits) -> Iterator[None]:
    """The hook slows every access, so it is there only while some thread traces."""
    token = _visits.set(visits)
    with _lock:
        _traces.append(visits)
        for kind in _owners if len(_traces) == 1 else ():
            kind.__getattribute__ = _get_noting
    try:
        yield
    finally:
        _visits.reset(token)
        with _lock:
            _traces.pop()
            for kind in () if _traces else _owners:
                del kind.__getattribute__


def watch(kind: Any) -> None:
    """Has traces note what they read from one more class's objects."""
    with _lock:
        if kind not in _owners:
            _owners.append(kind)
            if _traces:
                kind.__getattribute__ = _get_noting


def _are_equal(a: Any, b: Any) -> bool:
    return a is b or (type(a) is type(b) and isinstance(a, _PLAIN) and a == b)


def _are_same(a: tuple[Any, ...], b: tuple[Any, ...]) -> bool:
    return len(a) == len(b) and (all(map(operator.is_, a, b)) or all(map(_are_equal, a, b)))


class PythonValues:
    def __init__(self) -> None:
        # The attributes that were read, as three sequences: their owners' dicts, names and values.
        self._read: tuple[Any, ...] = (), (), ()
        self._places: _Places = {}
        # What a step sets itself, such as a count of its calls, is no setting.
        self._written: set[_Key] = set()

    @contextlib.contextmanager
    def recording(self) -> Iterator[None]:
        visits = _Visits()
        with _noting(visits):
            yield
        rows = {(id(row[0]), row[1]): row for row in zip(*self._read, strict=True)}
        for now, before, names in visits.owners.values():
            for name in names | now.keys():
                key, value = (id(now), name), before.get(name, _ABSENT)
                if now.get(name, _ABSENT) is not value:
                    self._written.add(key)
                    rows.pop(key, None)
                elif name in names and key not in self._written:
                    rows.setdefault(key, (now, name, value))
        self._read = tuple(zip(*rows.values(), strict=True)) or ((), (), ())
        for key, (read, items) in visits.places.items():
            if not _are_same(read(), items):
                self._written.add(key)
                self._places.pop(key, None)
            elif key not in self._written:
                self._places.setdefault(key, (read, items))

    def forget_if_changed(self) -> bool:
        if self._are_current():
            return False
        self._read, self._places = ((), (), ()), {}
        return True

    def _are_current(self) -> bool:
        return self._are_attributes_current() and all(
            _are_same(read(), items) for read, items in self._places.values()
        )

    def _are_attributes_current(self) -> bool:
        # A large model has thousands, which this compares with no loop in Python.
        owners, names, values = self._read
        absent = itertools.repeat(_ABSENT)
        if all(map(operator.is_, map(dict.get, owners, names, absent), values)):
            return True
        return all(map(_are_equal, map(dict.get, owners, names, absent), values))
