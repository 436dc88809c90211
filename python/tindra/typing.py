"""The names that signatures give to what an argument accepts, for your own annotations too."""

from collections.abc import Sequence
from types import EllipsisType
from typing import TypeAlias

import numpy.typing

from tindra._core import Array, DType, Variable

ArrayLike: TypeAlias = Array | Variable | numpy.typing.ArrayLike | Sequence["ArrayLike"]
DTypeLike: TypeAlias = DType | numpy.typing.DTypeLike
IntOrInts: TypeAlias = int | Sequence[int]
IndexLike: TypeAlias = ArrayLike | slice | EllipsisType | None
PaddingLike: TypeAlias = str | int | Sequence[int | tuple[int, int]]
