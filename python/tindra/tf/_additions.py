"""What TensorFlow's programs expect of tensors and types, added to Tindra's own classes.

Only a process that imports `tindra.tf` has these.
"""

from typing import Any

import tindra
from tindra import Array, DType
from tindra.tf._shapes import TensorShape


class Reference:
    """Stands for any object in a set or as a key, by its identity."""

    def __init__(self, target: Any) -> None:
        self._target = target

    def deref(self) -> Any:
        return self._target

    def __hash__(self) -> int:
        return id(self._target)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Reference) and other._target is self._target


class TensorMethods:
    """Those that tensors of every kind and variables have."""

    def get_shape(self: Any) -> Any:
        """Its shape."""
        return self.shape

    def set_shape(self: Any, shape: Any) -> None:
        """Raises `ValueError` unless its shape is compatible with `shape`."""
        self.shape.assert_is_compatible_with(shape)

    def ref(self) -> Reference:
        """A reference to it that can be hashed."""
        return Reference(self)


def _limits(dtype: DType) -> Any:
    return (tindra.iinfo if "int" in dtype.name else tindra.finfo)(dtype)


_OF_TYPES = {
    "as_numpy_dtype": lambda dtype: dtype.type,
    "base_dtype": lambda dtype: dtype,
    "is_bool": lambda dtype: dtype.name == "bool",
    "is_complex": lambda dtype: dtype.name.startswith("complex"),
    "is_floating": lambda dtype: "float" in dtype.name,
    "is_integer": lambda dtype: "int" in dtype.name,
    "is_numeric": lambda dtype: dtype.name != "bool",
    "is_unsigned": lambda dtype: dtype.name.startswith("uint"),
    "max": lambda dtype: _limits(dtype).max,
    "min": lambda dtype: _limits(dtype).min,
    "real_dtype": lambda dtype: _limits(dtype).dtype if dtype.is_complex else dtype,
    "size": lambda dtype: dtype.itemsize,
}


def _label(device: tindra.Device) -> str:
    """TensorFlow's name for it, which programs search to learn where a tensor is."""
    others = (
        [each for each in tindra.devices() if each.name != "cpu"] if device.name != "cpu" else []
    )
    return f"/device:GPU:{others.index(device)}" if others else "/device:CPU:0"


_OF_DEVICES = {
    "__contains__": lambda device, part: part in _label(device),
    "__getitem__": lambda device, key: _label(device)[key],
    "endswith": lambda device, end: _label(device).endswith(end),
}


def install() -> None:
    shape = vars(Array)["shape"]
    extents, read, new = shape.fget, Array.numpy, tuple.__new__

    def numpy(self: Array) -> Any:
        # A scalar is read as NumPy's scalar, which can be hashed and rounded.
        return read(self) if self.ndim else read(self)[()]

    numpy.__doc__ = str(read.__doc__).partition("\n\n")[2]  # What follows the signature.
    added = {
        "shape": property(lambda x: new(TensorShape, extents(x)), doc=shape.__doc__),
        "numpy": numpy,
        **{name: f for name, f in vars(TensorMethods).items() if not name.startswith("_")},
    }
    for name, value in added.items():
        setattr(Array, name, value)
    for name, getter in _OF_TYPES.items():
        setattr(DType, name, property(getter))
    for name, method in _OF_DEVICES.items():
        setattr(tindra.Device, name, method)
