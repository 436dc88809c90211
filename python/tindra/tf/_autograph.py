"""AutoGraph. `malt` rewrites Python's `if`, `while` and `for` as calls of the functions here."""

import contextlib
import functools
import importlib.util  # noqa: F401  malt uses it, and imports only importlib.
from collections.abc import Callable
from types import FunctionType, MethodType, SimpleNamespace
from typing import Any

from malt.core import converter
from malt.impl import api
from malt.operators import Undefined, UndefinedReturnValue, py_builtins
from malt.pyct.errors import PyCTError

import tindra
from tindra import Array
from tindra.tf import _creation, _staging, nest
from tindra.tf._snapshots import is_users
from tindra.tf._staging import ABSENT, is_traced, truth
from tindra.tf._tensor_array import TensorArray
from tindra.tf._tensors import is_variable, tensor

_Thunk = Callable[[], Any]


def _state_of(get_state: _Thunk) -> list[Any]:
    """A name with no value yet, in a loop, is one that the first iteration will set."""
    return [ABSENT if isinstance(x, Undefined | UndefinedReturnValue) else x for x in get_state()]


def _restore(set_state: Any, values: Any, initial: Any) -> None:
    set_state(tuple(old if x is ABSENT else x for x, old in zip(values, initial, strict=True)))


def _unshared(x: Any) -> Any:
    """A TensorArray is written in place, which the other branch must not see."""
    if not any(isinstance(leaf, TensorArray) for leaf in nest.flatten(x)):
        return x
    return nest.map_structure(lambda a: a.identity() if isinstance(a, TensorArray) else a, x)


def if_stmt(
    cond: Any, body: _Thunk, orelse: _Thunk, get_state: _Thunk, set_state: Any, _: Any, nouts: int
) -> None:
    if not is_traced(cond):
        body() if cond else orelse()
        return
    initial = get_state()

    def run(block: _Thunk) -> list[Any]:
        set_state(tuple(map(_unshared, initial)))
        block()
        outputs = get_state()[:nouts]
        return [ABSENT if isinstance(x, UndefinedReturnValue) else x for x in outputs]

    outputs = _staging.branch(cond, lambda: run(body), lambda: run(orelse))
    _restore(set_state, [*outputs, *initial[nouts:]], initial)


def _on_state(f: Callable[..., Any], get_state: _Thunk, set_state: Any) -> Callable[..., Any]:
    """`f`, which works on the function's own names, as a function of their values."""
    initial = get_state()

    def call(values: Any, *args: Any) -> Any:
        _restore(set_state, values, initial)
        return f(*args), _state_of(get_state)

    return call


def while_stmt(test: _Thunk, body: _Thunk, get_state: _Thunk, set_state: Any, *_: Any) -> None:
    ask, step = (_on_state(f, get_state, set_state) for f in (test, body))
    final = _staging.repeat(lambda x: ask(x)[0], lambda x: step(x)[1], _state_of(get_state))
    _restore(set_state, final, get_state())


class _TracedRange:
    """A `tf.range` whose length is not known. Any use but a `for` fails, and ends the trace."""

    def __init__(self, start: Any, limit: Any = None, delta: Any = 1, dtype: Any = None) -> None:
        bounds = [
            tensor(x) for x in ((0, start, delta) if limit is None else (start, limit, delta))
        ]
        dtype = tindra.result_type(*bounds) if dtype is None else dtype
        self.start, self.limit, self.delta = (tensor(x, dtype) for x in bounds)

    def run(self, extra_test: _Thunk | None, body: Any, get_state: _Thunk, set_state: Any) -> None:
        ask = _on_state(extra_test or (lambda: True), get_state, set_state)
        step, initial = _on_state(body, get_state, set_state), get_state()

        def goes_on(x: Any) -> Array:
            is_left = (self.delta > 0) & (x[0] < self.limit) | (self.delta < 0) & (
                x[0] > self.limit
            )
            return is_left & truth(ask(x[1])[0])  # type: ignore[no-any-return]

        first = [self.start, _state_of(get_state)]
        final = _staging.compiled_while(
            goes_on, lambda x: [x[0] + self.delta, step(x[1], x[0])[1]], first, None
        )
        _restore(set_state, final[1], initial)


def for_stmt(
    iter_: Any, extra_test: _Thunk | None, body: Any, get_state: _Thunk, set_state: Any, *_: Any
) -> None:
    if isinstance(iter_, _TracedRange):
        iter_.run(extra_test, body, get_state, set_state)
        return
    rows = tensor(iter_) if is_variable(iter_) else iter_
    if not isinstance(rows, Array) or len(rows) == 0:
        if extra_test is None or extra_test():
            for item in rows:
                body(item)
                if extra_test is not None and not extra_test():
                    break
        return
    step, initial = _on_state(body, get_state, set_state), get_state()
    if extra_test is None:
        final = _staging.scan(lambda x, row: (step(x, row)[1], ()), _state_of(get_state), rows)[0]
    else:  # The body has a `break` or a `return`.
        ask = _on_state(extra_test, get_state, set_state)
        final = _staging.compiled_while(
            lambda x: ask(x[1])[0],
            lambda x: [x[0] + 1, step(x[1], rows[x[0]])[1]],
            [0, _state_of(get_state)],
            len(rows),
        )[1]
    _restore(set_state, final, initial)


def if_exp(cond: Any, if_true: _Thunk, if_false: _Thunk, _: Any) -> Any:
    if is_traced(cond):
        return _staging.branch(cond, if_true, if_false)
    return if_true() if cond else if_false()


def and_(a: _Thunk, b: _Thunk) -> Any:
    x = a()
    return _staging.branch(x, lambda: truth(b()), lambda: False) if is_traced(x) else x and b()


def or_(a: _Thunk, b: _Thunk) -> Any:
    x = a()
    return _staging.branch(x, lambda: True, lambda: truth(b())) if is_traced(x) else x or b()


def not_(a: Any) -> Any:
    return tindra.logical_not(truth(a)) if is_traced(a) else not a


def converted_call(f: Any, args: Any, kwargs: Any, scope: Any = None, options: Any = None) -> Any:
    if f is super:
        return py_builtins.super_in_original_context(f, args, scope)
    if f is eval:
        return py_builtins.eval_in_original_context(f, args, scope)
    if f is locals or f is globals:
        return getattr(py_builtins, f"{f.__name__}_in_original_context")(scope)
    if (f is range or f is _creation.range) and any(map(is_traced, args)):
        return _TracedRange(*args, **kwargs or {})
    if (f is int or f is float) and len(args) == 1 and is_traced(args[0]):
        return tensor(args[0], tindra.int32 if f is int else tindra.float32)
    return converted(f)(*args, **kwargs or {})


class _Transpiler(api.PyToPy):  # type: ignore[misc]
    def get_extra_locals(self) -> dict[str, Any]:
        ours = if_stmt, while_stmt, for_stmt, if_exp, and_, or_, not_, converted_call
        defaults = vars(super().get_extra_locals()["ag__"])
        return {"ag__": SimpleNamespace(**defaults | {f.__name__: f for f in ours})}


_transpiler = _Transpiler()
_CONTEXT = converter.ProgramContext(
    converter.ConversionOptions(recursive=True, user_requested=False, optional_features=None)
)


def _is_marked(f: FunctionType) -> bool:
    """Whether it is converted already, or is not to be."""
    return hasattr(f, "autograph_info__") or "ag__" in f.__code__.co_freevars


def converted(f: Any) -> Any:
    """`f` with its control flow rewritten, if it is the user's and its source can be."""
    if isinstance(f, MethodType):
        return MethodType(converted(f.__func__), f.__self__)
    if isinstance(f, functools.partial):
        return functools.partial(converted(f.func), *f.args, **f.keywords)
    if not isinstance(f, FunctionType | type) and isinstance(type(f).__call__, FunctionType):
        return MethodType(converted(type(f).__call__), f)
    if isinstance(f, FunctionType) and is_users(f) and not _is_marked(f):
        # Unconverted, it still works unless it branches on a traced value.
        with contextlib.suppress(PyCTError, OSError, NotImplementedError):
            return _transpiler.transform(f, _CONTEXT)[0]
    return f
