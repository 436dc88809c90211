"""`TensorShape`."""

import math
import operator
from typing import Any, Self


class TensorShape(tuple[Any, ...]):
    """A tuple of extents, in which None is an unknown one. Being a tuple, it suits Keras too."""

    __slots__ = ()

    def __new__(cls, dims: Any) -> Self:
        if dims is None or isinstance(dims, _UnknownRank):
            return tuple.__new__(_UnknownRank)  # type: ignore[return-value]
        dims = dims.tolist() if hasattr(dims, "tolist") else dims
        extents = [dims] if isinstance(dims, int) else dims
        kept = [n if n is None or isinstance(n, int) else operator.index(n) for n in extents]
        return tuple.__new__(cls, kept)

    @property
    def rank(self) -> int | None:
        """The number of axes, or None if that is unknown."""
        return len(self)

    @property
    def ndims(self) -> int | None:
        """The same as `rank`."""
        return self.rank

    @property
    def dims(self) -> list[Any]:
        """The extents, or None if the rank is unknown."""
        return self.as_list()

    def as_list(self) -> list[Any]:
        """The extents as a list, with None for an unknown one."""
        return list(self)

    def is_fully_defined(self) -> bool:
        """Whether every extent is known."""
        return self.rank is not None and None not in self

    def num_elements(self) -> int | None:
        """The product of the extents, or None if one is unknown."""
        return math.prod(self) if self.is_fully_defined() else None

    def concatenate(self, other: Any) -> "TensorShape":
        """These axes, and then those of `other`."""
        other = TensorShape(other)
        return TensorShape(None if None in (self.rank, other.rank) else (*self, *other))

    def is_compatible_with(self, other: Any) -> bool:
        """Whether one tensor could have both this shape and `other`."""
        other = TensorShape(other)
        if self.rank is None or other.rank is None:
            return True
        pairs = zip(self, other, strict=False)
        return len(self) == len(other) and all(m == n or None in (m, n) for m, n in pairs)

    def assert_is_compatible_with(self, other: Any) -> None:
        """Raises `ValueError` unless it is compatible with `other`."""
        if not self.is_compatible_with(other):
            raise ValueError(f"Received shape {self}, expected {TensorShape(other)}")

    def assert_has_rank(self, rank: int) -> None:
        """Raises `ValueError` unless it could have `rank` axes."""
        self.assert_is_compatible_with([None] * rank)

    def with_rank(self, rank: int) -> "TensorShape":
        """This shape, which must be able to have `rank` axes."""
        return self.merge_with([None] * rank)

    def with_rank_at_least(self, rank: int) -> "TensorShape":
        """This shape, which must be able to have `rank` axes or more."""
        if self.rank is not None and self.rank < rank:
            raise ValueError(f"Received shape {self}, expected a rank of at least {rank}")
        return self

    def assert_is_fully_defined(self) -> None:
        """Raises `ValueError` unless every extent is known."""
        if not self.is_fully_defined():
            raise ValueError(f"Received shape {self}, expected one whose extents are all known")

    def merge_with(self, other: Any) -> "TensorShape":
        """The shape that has what is known of this one and of `other`."""
        other = TensorShape(other)
        self.assert_is_compatible_with(other)
        if self.rank is None or other.rank is None:
            return other if self.rank is None else self
        return TensorShape([n if m is None else m for m, n in zip(self, other, strict=True)])

    def most_specific_compatible_shape(self, other: Any) -> "TensorShape":
        """The shape that has only what this one and `other` agree on."""
        other = TensorShape(other)
        if self.rank is None or self.rank != other.rank:
            return TensorShape(None)
        return TensorShape([m if m == n else None for m, n in zip(self, other, strict=True)])

    def __getitem__(self, key: Any) -> Any:
        item = tuple.__getitem__(self, key)
        return tuple.__new__(TensorShape, item) if type(key) is slice else item

    def __add__(self, other: Any) -> Any:
        # A sum may be on its way to `reshape`, with -1 or tensors in it.
        is_sequence = isinstance(other, list | tuple)
        return tuple.__new__(TensorShape, (*self, *other)) if is_sequence else NotImplemented

    def __radd__(self, other: Any) -> Any:
        if isinstance(other, tuple):
            return (*other, *self)
        return TensorShape((*other, *self)) if isinstance(other, list) else NotImplemented

    def __eq__(self, other: object) -> Any:
        return tuple.__eq__(self, tuple(other) if isinstance(other, list) else other)

    def __ne__(self, other: object) -> Any:
        return tuple.__ne__(self, tuple(other) if isinstance(other, list) else other)

    __hash__ = tuple.__hash__

    def __str__(self) -> str:
        return tuple.__repr__(self)

    def __repr__(self) -> str:
        return f"TensorShape({list(self)})"


class _UnknownRank(TensorShape):
    __slots__ = ()

    @property
    def rank(self) -> None:
        return None

    def as_list(self) -> list[Any]:
        raise ValueError("as_list: received a shape of unknown rank, expected a known one")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _UnknownRank)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = tuple.__hash__

    def __str__(self) -> str:
        return "<unknown>"

    def __repr__(self) -> str:
        return "TensorShape(None)"
