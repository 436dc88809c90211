"""NumPy's methods, for `Array`. Each passes its arguments on to the function that does the work."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal

from tindra import _core
from tindra._core import Array

if TYPE_CHECKING:
    from tindra.typing import ArrayLike, DTypeLike, IntOrInts


def _flat_unless(x: Array, axis: int | None) -> tuple[Array, int]:
    return (_core.reshape(x, -1), 0) if axis is None else (x, axis)


def _typed(x: Array, dtype: Any) -> Array:
    return x if dtype is None else _core.astype(x, dtype)


def _spread(arguments: tuple[Any, ...]) -> Any:
    """A shape or axes, given as one argument or as several."""
    return arguments[0] if len(arguments) == 1 else arguments


def _reduction(f: Callable[..., Array]) -> Callable[..., Array]:
    def method(self: Array, axis: IntOrInts | None = None, *, keepdims: bool = False) -> Array:
        return f(self, axis=axis, keepdims=keepdims)

    method.__doc__ = f"`tindra.{f.__name__}` along `axis`, which stays if `keepdims`."
    return method


def _total(f: Callable[..., Array]) -> Callable[..., Array]:
    def method(
        self: Array,
        axis: IntOrInts | None = None,
        dtype: DTypeLike | None = None,
        *,
        keepdims: bool = False,
    ) -> Array:
        return f(self, axis=axis, dtype=dtype, keepdims=keepdims)

    method.__doc__ = f"`tindra.{f.__name__}` along `axis`, in `dtype`. `keepdims` keeps the axes."
    return method


def _running_total(f: Callable[..., Array]) -> Callable[..., Array]:
    def method(self: Array, axis: int | None = None, dtype: DTypeLike | None = None) -> Array:
        x, axis = _flat_unless(self, axis)
        return f(x, axis=axis, dtype=dtype)

    method.__doc__ = f"`tindra.{f.__name__}` along `axis`, or of the flattened array, in `dtype`."
    return method


def _dispersion(f: Callable[..., Array]) -> Callable[..., Array]:
    def method(
        self: Array,
        axis: IntOrInts | None = None,
        dtype: DTypeLike | None = None,
        *,
        ddof: float = 0,
        keepdims: bool = False,
    ) -> Array:
        return f(_typed(self, dtype), axis=axis, correction=ddof, keepdims=keepdims)

    method.__doc__ = f"`tindra.{f.__name__}` in `dtype`, by `axis`, `ddof` and `keepdims`."
    return method


def _of_matrices(f: Callable[..., Array]) -> Callable[..., Array]:
    def method(self: Array, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
        return f(_core.moveaxis(self, (axis1, axis2), (-2, -1)), offset=offset)

    method.__doc__ = f"`linalg.{f.__name__}` at `offset`, of the matrices in `axis1` and `axis2`."
    return method


class _Methods:
    all = _reduction(_core.all)
    any = _reduction(_core.any)
    argmax = _reduction(_core.argmax)
    argmin = _reduction(_core.argmin)
    max = _reduction(_core.max)
    min = _reduction(_core.min)
    sum = _total(_core.sum)
    prod = _total(_core.prod)
    cumsum = _running_total(_core.cumulative_sum)
    cumprod = _running_total(_core.cumulative_prod)
    std = _dispersion(_core.std)
    var = _dispersion(_core.var)
    diagonal = _of_matrices(_core.diagonal)
    trace = _of_matrices(_core.trace)

    def mean(
        self: Any,
        axis: IntOrInts | None = None,
        dtype: DTypeLike | None = None,
        *,
        keepdims: bool = False,
    ) -> Array:
        """`tindra.mean` along `axis`, computed in `dtype`. `keepdims` keeps the axes."""
        return _core.mean(_typed(self, dtype), axis=axis, keepdims=keepdims)

    def argsort(self: Any, axis: int | None = -1, kind: str | None = None) -> Array:
        """`tindra.argsort` along `axis`. The sort is stable whatever the `kind`."""
        x, axis = _flat_unless(self, axis)
        return _core.argsort(x, axis=axis)

    def astype(self: Any, dtype: DTypeLike, *, copy: bool = True) -> Array:
        """`tindra.astype` to `dtype`. Without `copy`, an array of that type is returned
        as it is.
        """
        import numpy as np

        is_code = isinstance(dtype, str) and len(dtype) <= 3
        return _core.astype(self, np.dtype(dtype) if is_code else dtype, copy=copy)

    def clip(self: Any, min: ArrayLike | None = None, max: ArrayLike | None = None) -> Array:
        """`tindra.clip`, to lie from `min` to `max`."""
        return _core.clip(self, min, max)

    def conj(self: Any) -> Array:
        """The complex conjugate of each element."""
        return _core.conj(self)

    def copy(self: Any) -> Array:
        """Another object with the same values. No memory is copied, since arrays never change."""
        return _core.asarray(self, copy=True)

    def dot(self: Any, other: ArrayLike) -> Array:
        """NumPy's `dot` with `other`."""
        b = _core.asarray(other)
        if self.ndim == 0 or b.ndim == 0:
            return _core.multiply(self, other)
        return _core.tensordot(self, b, axes=([-1], [-2 if b.ndim > 1 else 0]))

    def flatten(self: Any) -> Array:
        """The elements as a vector, in row-major order."""
        return _core.reshape(self, -1)

    ravel = flatten

    def nonzero(self: Any) -> tuple[Array, ...]:
        """The positions of the elements that are not zero, as in `tindra.nonzero`."""
        return _core.nonzero(self)

    def repeat(self: Any, repeats: IntOrInts | Array, axis: int | None = None) -> Array:
        """Repeats each element `repeats` times along `axis`, or in the flattened array."""
        return _core.repeat(self, repeats, axis=axis)

    def reshape(self: Any, *shape: IntOrInts) -> Array:
        """The same elements in `shape`, given as one tuple or as several extents."""
        return _core.reshape(self, _spread(shape))

    def round(self: Any, decimals: int = 0) -> Array:
        """Rounds to `decimals` places, which may be negative. A tie goes to the even digit."""
        return _core.round_to(self, decimals)

    def searchsorted(
        self: Any,
        v: ArrayLike,
        side: Literal["left", "right"] = "left",
        sorter: ArrayLike | None = None,
    ) -> Array:
        """Where the values `v` would go in this vector, with `tindra.searchsorted`'s `side` and
        `sorter`.
        """
        return _core.searchsorted(self, v, side=side, sorter=sorter)

    def squeeze(self: Any, axis: IntOrInts | None = None) -> Array:
        """Removes `axis`, or by default all the axes of extent 1."""
        return _core.squeeze(self, axis)

    def swapaxes(self: Any, axis1: int, axis2: int) -> Array:
        """Swaps `axis1` and `axis2`."""
        order = list(range(self.ndim))
        order[axis1], order[axis2] = order[axis2], order[axis1]
        return _core.permute_dims(self, order)

    def take(self: Any, indices: ArrayLike, axis: int | None = None) -> Array:
        """The slices at `indices` along `axis`, or the elements of the flattened array."""
        x, axis = _flat_unless(self, axis)
        return _core.take(x, indices, axis=axis)

    def transpose(self: Any, *axes: IntOrInts) -> Array:
        """Puts the axes in the order `axes`, or by default reverses them."""
        order = _spread(axes) if axes else None
        return _core.permute_dims(self, range(self.ndim)[::-1] if order is None else order)

    def __divmod__(self: Any, other: Any) -> tuple[Array, Array]:
        return self // other, self % other

    def __round__(self: Any, ndigits: int | None = None) -> Any:
        return round(self.item(), ndigits)

    def __floor__(self: Any) -> int:
        return int(_core.floor(self))

    def __ceil__(self: Any) -> int:
        return int(_core.ceil(self))

    def __array_function__(self: Any, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        """NumPy's functions read the array, where they would call its method of the same name."""
        if function.__name__ not in ("ndim", "shape", "size", "result_type"):
            args = [x.__array__() if isinstance(x, Array) else x for x in args]
            kwargs = {k: x.__array__() if isinstance(x, Array) else x for k, x in kwargs.items()}
        return function._implementation(*args, **kwargs)

    def __tf_tensor__(self: Any, dtype: Any = None, name: Any = None) -> Any:
        """The real TensorFlow calls this, and can use only the array's values."""
        import sys

        try:
            values = self.__array__()
        except TypeError:
            raise TypeError(
                "An operation of TensorFlow received one of Tindra's arrays, which is being traced "
                "or differentiated. Run the program with `python -m tindra --no-tensorflow`, so "
                "that its operations are Tindra's too, or use keras.ops instead"
            ) from None
        return sys.modules["tensorflow"].convert_to_tensor(values, dtype, name=name)


def install() -> None:
    for name, method in vars(_Methods).items():
        if callable(method):
            if "<locals>" in method.__qualname__:  # A factory made it.
                method.__name__ = name
            method.__qualname__ = f"Array.{method.__name__}"
            setattr(Array, name, method)
