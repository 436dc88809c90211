"""`TensorArray`."""

import copy
from typing import Any, Self

import tindra
from tindra import Array
from tindra.tf._shapes import TensorShape
from tindra.tf._tensors import as_dtype, convert_to_tensor, ints, moved, tensor


class TensorArray:
    """`size` tensors of `dtype` and `element_shape`, or more with `dynamic_size`.

    It is a list while its indices are known, and one tensor once a compiled loop carries it. With
    `infer_shape` all have the shape of the first. `clear_after_read` has no effect.
    """

    def __init__(
        self,
        dtype: Any,
        size: Any = 0,
        dynamic_size: bool | None = None,
        clear_after_read: bool | None = None,
        *,
        infer_shape: bool = True,
        element_shape: Any = None,
        name: Any = None,
    ) -> None:
        self.dtype, self.dynamic_size = as_dtype(dtype), bool(dynamic_size)
        self.element_shape = TensorShape(element_shape)
        self._infers_shape = infer_shape
        self._items: list[Any] = [None] * int(size)
        self._buffer: Array | None = None

    def size(self, name: Any = None) -> Array:
        """The number of elements."""
        return tindra.asarray(len(self._items))

    def write(self, index: Any, value: Any, name: Any = None) -> Self:
        """The array with `value` at `index`."""
        x, place = convert_to_tensor(value, self.dtype), tensor(index)
        x.set_shape(self.element_shape)
        self.element_shape = x.shape if self._infers_shape else self.element_shape
        if place._is_traced or self._buffer is not None:
            if self.dynamic_size:
                raise TypeError("TensorArray: a compiled loop needs a size that is not dynamic")
            self._buffer = tindra.scatter(self.stack(), place[None], x[None])
            return self
        if self.dynamic_size:
            self._items += [None] * (int(index) + 1 - len(self._items))
        self._items[self._checked(index)] = x
        return self

    def read(self, index: Any, name: Any = None) -> Any:
        """The element at `index`."""
        if self._buffer is not None or tensor(index)._is_traced:
            return self.stack()[index]
        return self._or_zeros(self._items[self._checked(index)])

    def stack(self, name: Any = None) -> Any:
        """The elements, along a new first axis."""
        if self._buffer is not None:
            return self._buffer
        if not self._items:
            return tindra.zeros((0, *self.element_shape), dtype=self.dtype)
        return moved("stack", [self._or_zeros(x) for x in self._items])

    def concat(self, name: Any = None) -> Any:
        """The elements, joined along their first axis."""
        return moved("concat", [self.read(i) for i in range(len(self._items))])

    def gather(self, indices: Any, name: Any = None) -> Any:
        """The elements at `indices`, stacked."""
        return self.stack()[tensor(indices)]

    def scatter(self, indices: Any, value: Any, name: Any = None) -> Self:
        """The array with the rows of `value` at `indices`."""
        for index, row in zip(ints(indices), tensor(value, self.dtype), strict=True):
            self.write(index, row)
        return self

    def unstack(self, value: Any, name: Any = None) -> Self:
        """The array whose elements are the rows of `value`."""
        return self.scatter(range(len(value)), value)

    def identity(self) -> Self:
        """An array with the same elements."""
        twin = copy.copy(self)
        twin._items = list(self._items)
        return twin

    def mark_used(self) -> None:
        """TensorFlow warns of a write whose result is dropped. Here that write takes effect."""

    def carried(self) -> Any:
        """What a compiled loop carries, which is nothing until the elements' shape is known."""
        return self.stack() if self.element_shape.is_fully_defined() else None

    def carrying(self, buffer: Array) -> Self:
        """The array whose elements lie in `buffer`, as a compiled loop carries them."""
        twin = copy.copy(self)
        twin._items, twin._buffer = [None] * len(buffer), buffer
        twin.element_shape = TensorShape(buffer.shape[1:])
        return twin

    def _checked(self, index: Any) -> int:
        if not 0 <= int(index) < len(self._items):
            raise IndexError(
                f"TensorArray: received index {int(index)}, expected one below {len(self._items)}"
            )
        return int(index)

    def _or_zeros(self, item: Any) -> Any:
        if item is None and not self.element_shape.is_fully_defined():
            raise ValueError("TensorArray: an element is unwritten, and its shape is unknown")
        return tindra.zeros(self.element_shape, dtype=self.dtype) if item is None else item
