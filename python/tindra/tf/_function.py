"""`tf.function`: `jit`, with AutoGraph, for as long as the function can be traced."""

import copy
import functools
import inspect
import threading
import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np

import tindra
from tindra import Array, _core
from tindra.tf import nest
from tindra.tf._additions import Reference
from tindra.tf._shapes import TensorShape
from tindra.tf._tensors import (
    NUMBERS,
    RaggedTensor,
    StringTensor,
    convert_to_tensor,
    is_variable,
    tensor,
)

_BY_VALUE = (Array, np.ndarray, np.number, np.bool_, *NUMBERS, str, bytes, tindra.DType, type(None))


class NeedsValues(TypeError):
    """The function cannot be traced, by design and not by a fault, so it deserves no warning."""


class NeedsValuesOnce(NeedsValues):
    """The same for this call only."""


class _Sealed(Reference):
    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Sealed) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def _key(self) -> Any:
        return self.deref() if isinstance(self.deref(), TensorShape) else id(self.deref())


class _Thread(threading.local):
    traces = 0  # How many have begun.
    can_run_eagerly = False  # Whether the one under way is given up if it raises.


_thread = _Thread()
settings = {"run_eagerly": False}


def can_run_eagerly() -> bool:
    return _thread.can_run_eagerly


def require_values(what: str) -> None:
    """Keeps a trace from fixing something that must happen at every call."""
    if _core.is_tracing():
        raise TypeError(f"{what} cannot be part of a compiled function")


def inside_function() -> bool:
    """Whether a `tf.function` is being traced."""
    return _core.is_tracing()


def _is_text(x: Any) -> bool:
    is_array = isinstance(x, np.ndarray)
    return x.dtype.kind in "OSU" if is_array else isinstance(x, StringTensor | RaggedTensor)


def _result(x: Any) -> Any:
    is_value = isinstance(x, (*NUMBERS, str, bytes, np.ndarray, np.generic)) or is_variable(x)
    return tensor(x) if is_value else x


def _sealed(values: Any) -> Any:
    """`jit` compares other objects by value, and would make a plain tuple of a shape."""
    return nest.map_structure(lambda x: x if isinstance(x, _BY_VALUE) else _Sealed(x), values)


def _unsealed(values: Any) -> Any:
    return nest.map_structure(lambda x: x.deref() if isinstance(x, _Sealed) else x, values)


class _Body:
    """What the bound copies of a `Function` share."""

    def __init__(self, f: Callable[..., Any], autograph: bool, is_quiet: bool) -> None:
        self.f, self.autograph, self.is_quiet = f, autograph, is_quiet
        self.is_eager = False
        self.traces = 0

    def run(self, args: Any, kwargs: Any) -> Any:
        f = self.f
        if self.autograph and _core.is_tracing():
            from tindra.tf._autograph import converted

            f = converted(f)
        return nest.map_structure(_result, f(*args, **kwargs))

    def trace(self, *args: Any, **kwargs: Any) -> Any:
        args, kwargs = _unsealed((args, kwargs))
        if not _core.is_tracing():  # Under a tape, `jit` only calls the function.
            return _sealed(self.run(args, kwargs))
        self.traces += 1
        _thread.traces += 1
        try:
            _thread.can_run_eagerly = True
            return _sealed(self.run(args, kwargs))
        finally:
            _thread.can_run_eagerly = False


class Function:
    def __init__(
        self,
        f: Callable[..., Any],
        input_signature: Any = None,
        autograph: bool = True,
        is_quiet: bool = False,
    ) -> None:
        functools.update_wrapper(self, f, updated=())
        self.python_function, self.input_signature = f, input_signature
        self._body = _Body(f, autograph, is_quiet)
        self._owner: tuple[Any, ...] = ()
        trace = self._body.trace
        self._compiled = tindra.jit(functools.wraps(f, updated=())(functools.partial(trace)))

    @property
    def __signature__(self) -> inspect.Signature:
        return inspect.signature(self.python_function)

    def __get__(self, owner: object, kind: type | None = None) -> Self:
        if owner is None:
            return self
        bound = copy.copy(self)
        vars(bound)["__wrapped__"] = bound.python_function = self._body.f.__get__(owner)
        bound._owner, bound._compiled = (owner,), self._compiled.__get__(owner)
        return bound

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if self.input_signature is not None:
            args, kwargs = self._typed(args, kwargs)
        body = self._body
        if settings["run_eagerly"] and not _core.is_tracing():
            return self.python_function(*args, **kwargs)
        leaves = [x for x in nest.flatten((args, kwargs)) if type(x) is not Array]
        if body.is_eager or _core.is_tracing() or any(map(_is_text, leaves)):
            return self._run(args, kwargs)
        given = _sealed((args, kwargs)) if leaves else (args, kwargs)
        earlier = _thread.traces
        try:
            return _unsealed(self._compiled(*given[0], **given[1]))
        except Exception as error:
            if _thread.traces == earlier:
                raise
            kind, cause = type(error), str(error)
        # A fault of the function's own shows again here.
        result = self._run(args, kwargs)
        body.is_eager = kind is not NeedsValuesOnce
        if not (body.is_quiet or issubclass(kind, NeedsValues)):
            warnings.warn(
                f"tf.function: {getattr(body.f, '__name__', 'the function')} cannot be compiled, "
                f"so it runs eagerly, which is slower. The cause is this {kind.__name__}: {cause}",
                stacklevel=2,
            )
        return result

    def _run(self, args: Any, kwargs: Any) -> Any:
        args, kwargs = nest.map_structure(
            lambda x: tensor(x) if isinstance(x, np.ndarray | np.generic) else x, (args, kwargs)
        )
        return self._body.run((*self._owner, *args), kwargs)

    def _typed(self, args: Any, kwargs: Any) -> tuple[Any, Any]:
        def typed(spec: Any, x: Any) -> Any:
            if isinstance(spec, dict):
                return {key: typed(spec[key], x[key]) for key in spec}
            if nest.is_nested(spec):
                return tuple(typed(*each) for each in zip(spec, x, strict=True))
            if not spec.is_compatible_with(x := convert_to_tensor(x, spec.dtype)):
                raise TypeError(f"tf.function: received shape {x.shape}, expected {spec}")
            return x

        call = inspect.signature(self.python_function).bind(*args, **kwargs)
        call.apply_defaults()
        count = len(self.input_signature)
        return (*typed(self.input_signature, call.args[:count]), *call.args[count:]), call.kwargs

    def get_concrete_function(self, *args: Any, **kwargs: Any) -> Self:
        """Each shape has a program of its own, which is compiled at its first call."""
        return self

    def experimental_get_tracing_count(self) -> int:
        return self._body.traces


def function(
    func: Callable[..., Any] | None = None,
    input_signature: Any = None,
    autograph: bool = True,
    jit_compile: bool | None = None,
    reduce_retracing: bool = False,
    *,
    experimental_compile: bool | None = None,
    experimental_relax_shapes: bool | None = None,
) -> Any:
    """Compiles `func` once for each set of shapes and types.

    `input_signature` checks and converts the arguments, but spares no trace. With `autograph`,
    Python's control flow on tensors is compiled too. `jit_compile`, `reduce_retracing`,
    `experimental_compile` and `experimental_relax_shapes` change no result.
    """
    make = functools.partial(Function, input_signature=input_signature, autograph=autograph)
    return make if func is None else make(func)
