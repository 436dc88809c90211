"""Has arrays give `OpenNumber`s for their open extents, for the length of one trace."""

import builtins
import contextlib
import functools
import math
import threading
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import tindra
from tindra import Array
from tindra.export._guards import Watch, current
from tindra.export._open_numbers import OpenNumber, followed
from tindra.export._read_backs import open_elements

_FOLLOWING = "__bool__", "item", "tolist"  # The ways to read an array that can give any object.
_CONVERTING = "__index__", "__int__", "__float__", "__array__", "numpy"
_PRINTING = "__repr__", "__str__", "__format__"

_replacing = threading.RLock()


def _watched(extent: int) -> Any:
    watch = current.get()
    if not watch:
        return extent
    watch.reads.append(extent)
    return OpenNumber(extent, watch.extents[extent]) if extent in watch.extents else extent


def _as_operand(n: Any) -> Any:
    return n.__tindra_number__() if type(n) is OpenNumber else n


def _methods() -> dict[str, Any]:
    """Those of `Array` that tell Python something of its shape or its elements."""
    old = dict(vars(Array))

    def shape(x: Array) -> Any:
        own = old["shape"].fget(x)
        return tuple.__new__(type(own), map(_watched, tuple.__iter__(own)))

    def size(x: Array) -> Any:
        return math.prod(tuple.__iter__(shape(x)))

    def iterate(x: Array) -> Any:
        x.__len__().__index__()  # The number of iterations gives the extent away.
        return old["__iter__"](x)

    def reader(name: str, usual: Callable[..., Any]) -> Callable[..., Any]:
        def read(x: Array, *args: Any, **kwargs: Any) -> Any:
            watch = current.get()
            if not watch:
                return usual(x, *args, **kwargs)
            with _replaced(watch, "is_reading", True):
                elements = open_elements(x, watch, old["numpy"])
                if elements is not None and name in _FOLLOWING:
                    return getattr(elements, name)()
            if elements is None:
                return usual(x, *args, **kwargs)
            if name in _CONVERTING and OpenNumber in map(type, elements.flat):
                watch.note_conversion()
            # A copy is read, since a read would end what can be told of `x` and its sources.
            plain = np.array(list(map(_as_operand, elements.flat))).reshape(elements.shape)
            return usual(tindra.asarray(plain, dtype=x.dtype), *args, **kwargs)

        return read

    return {
        "shape": property(shape),
        "size": property(size),
        "nbytes": property(lambda x: size(x) * x.itemsize),
        "__len__": lambda x: _watched(old["__len__"](x)),
        "__iter__": iterate,
        "__tindra_number__": reader("", lambda x: x if x.ndim or x._is_traced else old["item"](x)),
        **{name: reader(name, old[name]) for name in (*_FOLLOWING, *_CONVERTING, *_PRINTING)},
    }


@contextlib.contextmanager
def _replaced(owner: Any, name: str, new: Any) -> Iterator[None]:
    old = vars(owner).get(name)
    setattr(owner, name, new)
    try:
        yield
    finally:
        delattr(owner, name) if old is None else setattr(owner, name, old)


@contextlib.contextmanager
def watching(watch: Watch) -> Iterator[None]:
    """The replacements are the whole process's, but they change nothing for other threads."""
    with _replacing, contextlib.ExitStack() as restoring:
        length = len
        for owner, name, new in (
            *((Array, *each) for each in _methods().items()),
            # These two would give plain numbers.
            (builtins, "len", lambda x: x.__len__() if type(x) is Array else length(x)),
            (math, "sqrt", functools.partial(followed, math.sqrt, np.sqrt)),
        ):
            restoring.enter_context(_replaced(owner, name, new))
        restoring.callback(current.reset, current.set(watch))
        yield
