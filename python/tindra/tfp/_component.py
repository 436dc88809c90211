"""What distributions and bijectors share."""

from typing import Any, Self

import tindra
from tindra import DType
from tindra.tf._variables import Module
from tindra.tfp._tensors import common_float, kept


class Component(Module):
    """Its arguments are its attributes, among which `trainable_variables` looks."""

    parameters: dict[str, Any]
    validate_args = False

    def _keep(self, arguments: dict[str, Any], numeric: str = "") -> DType:
        """Returns the floating-point type that the arguments named in `numeric` are given."""
        self.parameters = {k: x for k, x in arguments.items() if k not in ("self", "__class__")}
        names = numeric.split()
        dtype = common_float(arguments[name] for name in names) if names else tindra.float32
        vars(self).update(self.parameters, **{name: kept(arguments[name], dtype) for name in names})
        self._name = arguments.get("name")
        return dtype

    def copy(self, **override_parameters_kwargs: Any) -> Self:
        """Another like it, but for the arguments in `override_parameters_kwargs`."""
        return type(self)(**self.parameters | override_parameters_kwargs)
