"""`TensorSpec`."""

from typing import Any

from tindra.tf._shapes import TensorShape
from tindra.tf._tensors import as_dtype


class TensorSpec:
    """The `shape` and `dtype` of a tensor. An extent of None may be any."""

    def __init__(self, shape: Any, dtype: Any = "float32", name: str | None = None) -> None:
        self.shape, self.dtype, self.name = TensorShape(shape), as_dtype(dtype), name

    @classmethod
    def from_tensor(cls, tensor: Any, name: str | None = None) -> "TensorSpec":
        """The spec that `tensor` has."""
        return cls(tensor.shape, tensor.dtype, name)

    def is_compatible_with(self, spec_or_tensor: Any) -> bool:
        """Whether `spec_or_tensor` has this type, and a compatible shape."""
        has_type = self.dtype == as_dtype(spec_or_tensor.dtype)
        return bool(has_type and self.shape.is_compatible_with(spec_or_tensor.shape))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TensorSpec) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((self.shape, self.dtype))

    def __repr__(self) -> str:
        return f"TensorSpec(shape={self.shape}, dtype=tf.{self.dtype.name}, name={self.name!r})"
