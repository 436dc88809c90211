"""`GradientTape`, and the ways to change a gradient. The engine's graph is the record."""

import contextlib
import enum
import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from typing import Any, Self

import tindra
from tindra import Array, _core
from tindra.tf import nest
from tindra.tf._tensors import is_tensor, is_variable, op, tensor
from tindra.tf._variables import living


class UnconnectedGradients(enum.Enum):
    """Whether a source with no effect gets None or zeros."""

    NONE = "none"
    ZERO = "zero"


def _variable_of(x: Any) -> Any:
    """`x` if it is a variable, the variable if it is the `value` of one of Keras's, or None."""
    return x if is_variable(x) else getattr(x, "read_from", lambda: None)()


class GradientTape:
    """A context manager that records work, to differentiate it once, or often if `persistent`.

    With `watch_accessed_variables` it watches every trainable variable that is read.
    """

    def __init__(self, persistent: bool = False, watch_accessed_variables: bool = True) -> None:
        self._tape: _core.Tape | None = _core.Tape()
        self._persistent = persistent
        self._watches_all = watch_accessed_variables
        self._watched: dict[int, Any] = {}
        self._is_recording = False
        self._read_before_spent: tuple[Any, ...] = ()

    def __enter__(self) -> Self:
        self._tape = self._tape or _core.Tape()
        self._tape.start()
        self._is_recording = True
        return self

    def __exit__(self, *exception: object) -> None:
        if self._is_recording:
            self._unspent().stop()
            self._is_recording = False

    @contextlib.contextmanager
    def stop_recording(self) -> Iterator[None]:
        """A context manager in which nothing is recorded."""
        if not self._is_recording:
            raise RuntimeError("stop_recording: the tape is not recording")
        self.__exit__()
        try:
            yield
        finally:
            self.__enter__()

    def reset(self) -> None:
        """Forgets what has been recorded."""
        self.__exit__()
        self._tape, self._watched = None, {}
        self.__enter__()

    def watch(self, tensor: Any) -> None:
        """Lets `tensor`, or a structure of them, be a source of gradients."""
        for x in nest.flatten(tensor):
            if (variable := _variable_of(x)) is not None:
                self._watched[id(variable)] = variable
            if isinstance(x, Array):
                self._unspent().watch(x)
            elif variable is None:
                raise ValueError(f"watch: received {type(x).__name__}, expected a tensor")

    def watched_variables(self) -> tuple[Any, ...]:
        """The variables that it has watched."""
        if (tape := self._tape) is None:
            return self._read_before_spent
        of_keras = getattr(sys.modules.get("keras_tindra.src.tensors"), "living", None)
        # The references are listed at once, as a dataset's thread may be making variables.
        references = living.valuerefs() + (of_keras.valuerefs() if of_keras else [])
        return tuple(
            x
            for each in references
            if (x := each()) is not None
            and x.cell is not None
            and tape.has_read(x.cell)
            and self._follows(x)
        )

    def gradient(
        self,
        target: Any,
        sources: Any,
        output_gradients: Any = None,
        unconnected_gradients: Any = "none",
    ) -> Any:
        """The gradient of the sum of `target`, weighted by `output_gradients`, for each of
        `sources`.

        `unconnected_gradients` chooses None or zeros for one that has no effect.
        """
        if target is None:
            raise TypeError("gradient: received target=None, expected tensors")
        targets = [tensor(x) for x in nest.flatten(target)]
        given = (
            [None] * len(targets) if output_gradients is None else nest.flatten(output_gradients)
        )
        seeds = [
            tindra.broadcast_to(tensor(1 if seed is None else seed, y.dtype), y.shape)
            for y, seed in zip(targets, given, strict=True)
        ]
        pull_back = self._spend(sources)
        return self._nested(pull_back(targets, seeds), sources, (), unconnected_gradients)

    def jacobian(
        self,
        target: Any,
        sources: Any,
        unconnected_gradients: Any = "none",
        parallel_iterations: int | None = None,
        experimental_use_pfor: bool = True,
    ) -> Any:
        """The derivative of each element of `target` for each of `sources`.

        `unconnected_gradients` is that of `gradient`, and `experimental_use_pfor` changes no
        result.
        """
        y = tensor(target)
        rows = self._rows(y, sources, tindra.eye(y.size, dtype=y.dtype).reshape(y.size, *y.shape))
        shaped = [None if x is None else x.reshape((*y.shape, *x.shape[1:])) for x in rows]
        return self._nested(shaped, sources, y.shape, unconnected_gradients)

    def batch_jacobian(
        self,
        target: Any,
        source: Any,
        unconnected_gradients: Any = "none",
        parallel_iterations: int | None = None,
        experimental_use_pfor: bool = True,
    ) -> Any:
        """The Jacobian of each row of `target` for the same row of `source`.

        `unconnected_gradients` is that of `gradient`, and `experimental_use_pfor` changes no
        result.
        """
        y = tensor(target)
        if y.ndim < 2 or y.shape[:1] != source.shape[:1]:
            raise ValueError(
                f"batch_jacobian: received shapes {y.shape} and {source.shape}, expected batches "
                "of one size"
            )
        count, shape = y.shape[1:].num_elements(), (*y.shape, *source.shape[1:])
        basis = tindra.eye(count, dtype=y.dtype).reshape(count, 1, *y.shape[1:])
        (rows,) = self._rows(y, source, tindra.broadcast_to(basis, (count, *y.shape)))
        if rows is not None:
            return rows.swapaxes(0, 1).reshape(shape)
        is_zero = UnconnectedGradients(unconnected_gradients) is UnconnectedGradients.ZERO
        return tindra.zeros(shape, dtype=y.dtype) if is_zero else None

    def _rows(self, y: Array, sources: Any, seeds: Array) -> Any:
        pull_back = self._spend(sources)
        return tindra.vmap(lambda seed: pull_back([y], [seed]))(seeds)

    def _follows(self, variable: Any) -> bool:
        is_usual = getattr(variable, "is_watched_by_tapes", variable.trainable)
        return id(variable) in self._watched or (self._watches_all and is_usual)

    def _unspent(self) -> _core.Tape:
        if self._tape is None:
            raise RuntimeError(
                "This tape has given its gradients already. To ask again, make it with "
                "persistent=True"
            )
        return self._tape

    def _spend(self, sources: Any) -> Callable[[list[Array], list[Array]], list[Array | None]]:
        """The pull-back to `sources`. It holds the last reference to a tape that is used once."""
        tape, flat = self._unspent(), nest.flatten(sources)
        for x in flat:
            if not is_tensor(x):
                raise TypeError(f"gradient: received a {type(x).__name__}, expected a tensor")
        if not self._persistent:
            self.__exit__()
            self._read_before_spent, self._tape = self.watched_variables(), None
        variables = [(i, _variable_of(x)) for i, x in enumerate(flat)]
        wanted = [(i, x.cell) for i, x in variables if x is not None and self._follows(x)]
        wanted += [(i, x) for i, x in enumerate(flat) if isinstance(x, Array)]

        def pull_back(targets: list[Array], seeds: list[Array]) -> list[Array | None]:
            gradients = tape.gradient(targets, seeds, [source for _, source in wanted])
            found = {i: x for (i, _), x in zip(wanted, gradients, strict=True) if x is not None}
            return [found.get(i) for i in range(len(flat))]

        return pull_back

    @staticmethod
    def _nested(gradients: list[Any], sources: Any, outer: Any, unconnected: Any) -> Any:
        if UnconnectedGradients(unconnected) is UnconnectedGradients.ZERO:
            gradients = [
                tindra.zeros((*outer, *x.shape), dtype=x.dtype) if found is None else found
                for found, x in zip(gradients, nest.flatten(sources), strict=True)
            ]
        return nest.pack_sequence_as(sources, gradients)


@op
def stop_gradient(input: Any) -> Array:
    """The value of `input`, which gradients treat as a constant."""
    return tindra.stop_gradient(tensor(input))


def grad_pass_through(f: Callable[..., Any]) -> Callable[..., Any]:
    """`f`, with the gradient of the identity."""
    return custom_gradient(lambda x: (f(x), lambda upstream: upstream))


class _TakesVariables(Exception):
    """A gradient function wants to be told which variables its function reads."""


def _with_rule(f: Callable[..., Any], args: Any, variables: tuple[Any, ...] | None) -> Any:
    leaves = nest.flatten(args)
    places = [i for i, x in enumerate(leaves) if isinstance(x, float) or hasattr(x, "shape")]

    def forward(arrays: list[Array], _: list[Array]) -> Any:
        replaced = dict(enumerate(leaves)) | dict(zip(places, arrays, strict=True))
        return f(*nest.pack_sequence_as(args, list(replaced.values())))

    def backward(rule: Callable[..., Any], upstream: Any) -> tuple[list[Any], list[Any]]:
        if variables is None and "variables" in inspect.signature(rule).parameters:
            raise _TakesVariables
        given = nest.flatten(upstream)
        found, of_variables = (
            rule(*given, variables=list(variables)) if variables else (rule(*given), [])
        )
        gradients = nest.flatten(found)
        if len(gradients) == len(leaves):
            gradients = [gradients[i] for i in places]
        if len(gradients) != len(places):
            raise ValueError(
                f"tf.custom_gradient: the gradient function returned {len(gradients)} values, "
                f"expected one for each of {len(leaves)} arguments"
            )
        return gradients, list(of_variables)

    # The engine would add the gradients of what `f` captures to those that the rule gives.
    function = tindra.custom_vjp(lambda *xs: nest.map_structure(stop_gradient, forward(*xs)[0]))
    function.defvjp(forward, backward)
    return function([tensor(leaves[i]) for i in places], list(map(tensor, variables or ())))


def custom_gradient(f: Callable[..., Any]) -> Callable[..., Any]:
    """Decorates `f`, which returns its value and the function that gives its gradient."""

    @functools.wraps(f)
    def call(*args: Any, **kwargs: Any) -> Any:
        function = functools.partial(f, **kwargs)
        with contextlib.suppress(_TakesVariables):
            return _with_rule(function, args, None)
        values = nest.map_structure(lambda x: tensor(x) if is_variable(x) else x, args)
        with GradientTape() as tape:
            function(*values)
        return _with_rule(function, values, tape.watched_variables())

    return call


def recompute_grad(f: Callable[..., Any]) -> Callable[..., Any]:
    """`f`, whose values are computed again for its gradient, and so need not be kept."""
    return tindra.remat(f)
