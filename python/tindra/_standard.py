"""What the array API standard has to describe types and devices, and its tuples of results."""

from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from tindra import _core
from tindra._core import Array, Device, DType

if TYPE_CHECKING:
    from tindra.typing import ArrayLike, DTypeLike

API_VERSION = "2024.12"

_SIGNED = (_core.int8, _core.int16, _core.int32, _core.int64)
_UNSIGNED = (_core.uint8, _core.uint16, _core.uint32, _core.uint64)
# The bits of the fraction, and the largest exponent.
_FORMATS = {
    _core.float16: (10, 15),
    _core.bfloat16: (7, 127),
    _core.float32: (23, 127),
    _core.float64: (52, 1023),
}
_FLOATS = tuple(_FORMATS)
_PARTS = {_core.complex64: _core.float32, _core.complex128: _core.float64}
_KINDS: dict[str, tuple[DType, ...]] = {
    "bool": (_core.bool,),
    "signed integer": _SIGNED,
    "unsigned integer": _UNSIGNED,
    "integral": _SIGNED + _UNSIGNED,
    "real floating": _FLOATS,
    "complex floating": tuple(_PARTS),
    "numeric": _SIGNED + _UNSIGNED + _FLOATS + tuple(_PARTS),
}

_Kind: TypeAlias = DType | str | tuple[DType | str, ...]


class FloatInfo(NamedTuple):
    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType


class IntegerInfo(NamedTuple):
    bits: int
    max: int
    min: int
    dtype: DType


def finfo(type: "DTypeLike | Array", /) -> FloatInfo:
    """The limits of a floating-point `type`, or of an array's.

    A complex type has those of its parts.
    """
    dtype = _core.dtype_of("finfo", type)
    dtype = _PARTS.get(dtype, dtype)
    if dtype not in _FLOATS:
        raise ValueError(f"finfo: received {dtype}, expected a floating-point type")
    digits, exponent = _FORMATS[dtype]
    eps = 2.0**-digits
    largest = (2 - eps) * 2.0**exponent
    return FloatInfo(8 * dtype.itemsize, eps, largest, -largest, 2.0 ** (1 - exponent), dtype)


def iinfo(type: "DTypeLike | Array", /) -> IntegerInfo:
    """The limits of an integer `type`, or of an array's."""
    dtype = _core.dtype_of("iinfo", type)
    if dtype not in _KINDS["integral"]:
        raise ValueError(f"iinfo: received {dtype}, expected an integer type")
    bits = 8 * dtype.itemsize
    lowest = -(1 << (bits - 1)) if dtype in _SIGNED else 0
    return IntegerInfo(bits, lowest + (1 << bits) - 1, lowest, dtype)


def can_cast(from_: "DTypeLike | Array", to: "DTypeLike", /) -> bool:
    """Whether promotion can turn the type of `from_` into the type `to`."""
    target = _core.dtype_of("can_cast", to)
    return _core.result_type(_core.dtype_of("can_cast", from_), target) == target


def isdtype(dtype: "DTypeLike", kind: _Kind) -> bool:
    """Whether `dtype` is `kind`: a type, a name such as "integral", or any in a tuple of them."""
    return _core.dtype_of("isdtype", dtype) in _members("isdtype", kind)


def _members(operation: str, kind: _Kind) -> list[DType]:
    if isinstance(kind, tuple):
        return [dtype for each in kind for dtype in _members(operation, each)]
    if not isinstance(kind, str):
        return [_core.dtype_of(operation, kind)]
    if kind not in _KINDS:
        raise ValueError(f"{operation}: received kind {kind!r}, expected one of {list(_KINDS)}")
    return list(_KINDS[kind])


class NamespaceInfo:
    """What `__array_namespace_info__` returns."""

    def capabilities(self) -> dict[str, bool | int]:
        # The first two hold for arrays that are not traced. Reading goes through NumPy's 64 axes.
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 64}

    def default_device(self) -> Device:
        return _core.current_device()

    def devices(self) -> list[Device]:
        return _core.devices()

    def default_dtypes(self, *, device: Device | str | None = None) -> dict[str, DType]:
        real = _core.current_float()
        return {
            "real floating": real,
            "complex floating": _core.result_type(real, 1j),
            "integral": _core.int32,
            "indexing": _core.int32,
        }

    def dtypes(
        self, *, device: Device | str | None = None, kind: _Kind | None = None
    ) -> dict[str, DType]:
        members = _members("dtypes", ("bool", "numeric") if kind is None else kind)
        has_float64 = _core.has_float64(device or _core.current_device())
        # The standard has no 16-bit floats.
        absent = [_core.float16, _core.bfloat16] + [_core.float64, _core.complex128] * (
            not has_float64
        )
        return {each.name: each for each in members if each not in absent}


class UniqueAll(NamedTuple):
    values: Array
    indices: Array
    inverse_indices: Array
    counts: Array


class UniqueCounts(NamedTuple):
    values: Array
    counts: Array


class UniqueInverse(NamedTuple):
    values: Array
    inverse_indices: Array


def unique_all(x: "ArrayLike", /) -> UniqueAll:
    """The distinct elements in order, where each first occurs, the inverse, and their counts.

    It reads `x`, which cannot be traced. No NaN equals another.
    """
    return UniqueAll(*_core.unique(x))


def unique_counts(x: "ArrayLike", /) -> UniqueCounts:
    """The distinct elements of `x` in order, and how often each occurs. `x` cannot be traced."""
    found = unique_all(x)
    return UniqueCounts(found.values, found.counts)


def unique_inverse(x: "ArrayLike", /) -> UniqueInverse:
    """The distinct elements of `x` in order, and each element's position among them.

    `x` cannot be traced.
    """
    found = unique_all(x)
    return UniqueInverse(found.values, found.inverse_indices)


def unique_values(x: "ArrayLike", /) -> Array:
    """The distinct elements of `x` in order. `x` cannot be traced, and no NaN equals another."""
    return unique_all(x).values
