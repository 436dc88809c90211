"""`tf.dtypes`. The numeric types are Tindra's own."""

import abc
from typing import Any

import tindra
from tindra.tf._refusals import missing_from
from tindra.tf._tensors import StringType, op, tensor, tensors
from tindra.tf._tensors import as_dtype as as_dtype
from tindra.tf._tensors import string as string

__getattr__ = missing_from("dtypes")

bool = tindra.bool
int8, int16, int32, int64 = tindra.int8, tindra.int16, tindra.int32, tindra.int64
uint8, uint16, uint32, uint64 = tindra.uint8, tindra.uint16, tindra.uint32, tindra.uint64
bfloat16 = tindra.bfloat16
half = float16 = tindra.float16
float32 = tindra.float32
double = float64 = tindra.float64
complex64, complex128 = tindra.complex64, tindra.complex128


class DType(abc.ABC):  # noqa: B024
    """What every type is an instance of."""


DType.register(tindra.DType)
DType.register(StringType)


@op
def cast(x: Any, dtype: Any) -> Any:
    """Converts `x` to `dtype`."""
    values = tensor(x)
    drops_part = values.dtype.is_complex and not as_dtype(dtype).is_complex
    return tensor(tindra.real(values) if drops_part else values, dtype)


@op
def complex(real: Any, imag: Any) -> Any:
    """The complex numbers with the parts `real` and `imag`."""
    x, y = tensors([real, imag])
    return x + 1j * y


@op
def saturate_cast(value: Any, dtype: Any) -> Any:
    """Converts `value` to `dtype`, after clipping it to that type's range."""
    x, dtype = tensor(value), as_dtype(dtype)
    # A bound may round upwards in the type of `x`, so the ends are chosen after the cast.
    low, high = max(dtype.min, x.dtype.min), min(dtype.max, x.dtype.max)
    result = tindra.where(x <= low, tindra.asarray(low, dtype=dtype), tindra.astype(x, dtype))
    return tindra.where(x >= high, tindra.asarray(high, dtype=dtype), result)
