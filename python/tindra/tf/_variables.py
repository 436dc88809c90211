"""`Variable` and `Module`."""

import dataclasses
import enum
import functools
import operator
import re
import weakref
from collections.abc import Callable, Iterator
from typing import Any, Self

import tindra
from tindra import Array
from tindra.tf._additions import TensorMethods
from tindra.tf._function import NeedsValuesOnce
from tindra.tf._refusals import unsupported
from tindra.tf._scopes import name_scope
from tindra.tf._shapes import TensorShape
from tindra.tf._tensors import convert_to_tensor, is_variable, string, tensor


# Every rank holds the values that one process would, whichever of these a variable names.
class VariableAggregation(enum.Enum):
    """How replicas would combine updates. There is one replica, so it has no effect."""

    NONE = enum.auto()
    SUM = enum.auto()
    MEAN = enum.auto()
    ONLY_FIRST_REPLICA = enum.auto()


class VariableSynchronization(enum.Enum):
    """When replicas would combine updates. There is only one replica here."""

    AUTO = enum.auto()
    NONE = enum.auto()
    ON_WRITE = enum.auto()
    ON_READ = enum.auto()


# By their ids, for `GradientTape.watched_variables`.
living: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


@dataclasses.dataclass
class IndexedSlices:
    """The rows `values` at `indices` of `dense_shape`, for a variable's `scatter_*`.

    A gradient is never one.
    """

    values: Any
    indices: Any
    dense_shape: Any = None


def assignable_part(variable: Any, key: Any) -> Array:
    """`variable[key]`, with a method that assigns to those elements. It may be one of Keras's."""
    part: Array = tensor(variable)[key]

    def assign(value: Any, name: Any = None) -> Any:
        whole = tensor(variable)
        places = tindra.reshape(tindra.arange(whole.size), whole.shape)[key]
        updates = tindra.broadcast_to(tensor(value, whole.dtype), places.shape)
        variable.assign(tindra.scatter(whole.ravel(), places, updates).reshape(whole.shape))
        return variable

    vars(part)["assign"] = assign
    return part


class Variable(TensorMethods):
    """A tensor that can be assigned, of `dtype` and the fixed `shape` of `initial_value`.

    A tape watches it if it is `trainable`, and an optimizer applies its `constraint`. A
    `synchronization` of ON_READ makes it not trainable by default, and `aggregation` has no effect.
    Like Keras's variables here, it keeps its value in `cell`.
    """

    __array_priority__ = 100
    # Keras's optimizers read these.
    regularizer = None
    overwrite_with_gradient = False

    def __init__(
        self,
        initial_value: Any,
        trainable: bool | None = None,
        *,
        name: str | None = None,
        dtype: Any = None,
        constraint: Callable[[Any], Any] | None = None,
        synchronization: Any = None,
        aggregation: Any = None,
        shape: Any = None,
    ) -> None:
        is_function = callable(initial_value) and not is_variable(initial_value)
        value = convert_to_tensor(initial_value() if is_function else initial_value, dtype)
        if value.dtype is string:
            unsupported("Variable", dtype=string)
        if shape is not None and TensorShape(shape) != value.shape:
            unsupported("Variable", shape=TensorShape(shape))
        if value._is_traced:
            raise NeedsValuesOnce("tf.Variable: received a traced value, expected a known one")
        self.cell = tindra.Variable(tindra.stop_gradient(value))
        self.shape, self.dtype, self.ndim = value.shape, value.dtype, value.ndim
        is_local = synchronization is VariableSynchronization.ON_READ
        self.trainable = not is_local if trainable is None else bool(trainable)
        self.constraint = constraint
        self.name = f"{name or 'Variable'}:0"
        living[id(self)] = self

    def value(self) -> Array:
        """Its current value."""
        return self.cell.value

    read_value = __tindra_array__ = value

    @property
    def device(self) -> tindra.Device:
        """The name of the device that holds it."""
        return self.cell.value.device

    def numpy(self) -> Any:
        """Its value, in NumPy."""
        return self.cell.value.numpy()

    def assign(
        self, value: Any, use_locking: bool = False, name: Any = None, read_value: bool = True
    ) -> Self:
        """Sets it to `value`, and returns it."""
        self.cell.assign(convert_to_tensor(value, self.dtype))
        return self

    def assign_add(
        self, delta: Any, use_locking: bool = False, name: Any = None, read_value: bool = True
    ) -> Self:
        """Adds `delta` to it, and returns it."""
        return self.assign(self.cell.value + convert_to_tensor(delta, self.dtype))

    def assign_sub(
        self, delta: Any, use_locking: bool = False, name: Any = None, read_value: bool = True
    ) -> Self:
        """Subtracts `delta` from it, and returns it."""
        return self.assign(self.cell.value - convert_to_tensor(delta, self.dtype))

    def _scatter(self, kind: str, indices: Any, updates: Any, name: Any = None) -> Self:
        from tindra.tf import _indexing

        scatter = getattr(_indexing, f"tensor_scatter_nd_{kind}")
        return self.assign(scatter(self.cell.value, indices, updates))

    scatter_nd_add = functools.partialmethod(_scatter, "add")
    scatter_nd_sub = functools.partialmethod(_scatter, "sub")
    scatter_nd_update = functools.partialmethod(_scatter, "update")

    def _scatter_rows(self, kind: str, sparse_delta: IndexedSlices, name: Any = None) -> Self:
        return self._scatter(kind, tensor(sparse_delta.indices)[..., None], sparse_delta.values)

    scatter_add = functools.partialmethod(_scatter_rows, "add")
    scatter_max = functools.partialmethod(_scatter_rows, "max")
    scatter_min = functools.partialmethod(_scatter_rows, "min")
    scatter_sub = functools.partialmethod(_scatter_rows, "sub")
    scatter_update = functools.partialmethod(_scatter_rows, "update")

    def __getitem__(self, key: Any) -> Array:
        return assignable_part(self, key)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return self.cell.value.__array__(dtype)

    def __repr__(self) -> str:
        value = self.cell.value
        shown = "" if value._is_traced else f", numpy={value.numpy()!r}"
        return f"<tf.Variable {self.name!r} shape={self.shape} dtype={self.dtype}{shown}>"

    __hash__ = object.__hash__


def _on_value(f: Callable[..., Any], is_reflected: bool = False) -> Callable[..., Any]:
    def method(self: Variable, *others: Any) -> Any:
        operands = [self.cell.value, *[tensor(x) if is_variable(x) else x for x in others]]
        return f(*operands[:: -1 if is_reflected else 1])

    return method


for _name in [
    "add",
    "sub",
    "mul",
    "truediv",
    "floordiv",
    "mod",
    "pow",
    "matmul",
    "and",
    "or",
    "xor",
]:
    setattr(Variable, f"__{_name}__", _on_value(getattr(operator, f"__{_name}__")))
    setattr(Variable, f"__r{_name}__", _on_value(getattr(operator, f"__{_name}__"), True))
for _name in ["eq", "ne", "lt", "le", "gt", "ge", "neg", "pos", "abs", "invert", "index"]:
    setattr(Variable, f"__{_name}__", _on_value(getattr(operator, f"__{_name}__")))
for _builtin in bool, int, float, len, iter:
    setattr(Variable, f"__{_builtin.__name__}__", _on_value(_builtin))
Variable.__format__ = _on_value(format)  # type: ignore[method-assign]


def is_keras_object(x: Any) -> bool:
    """A layer, a metric or an optimizer."""
    return hasattr(type(x), "variables") and hasattr(type(x), "get_config")


def members(holder: Any) -> list[tuple[str, Any]]:
    """What a module or a container holds, by name. Mappings and attributes are sorted."""
    if isinstance(holder, list | tuple):
        return [(str(i), item) for i, item in enumerate(holder)]
    named = holder if isinstance(holder, dict) else vars(holder)
    return sorted(((str(key), item) for key, item in named.items()), key=operator.itemgetter(0))


def leaves(holder: Any) -> Iterator[Any]:
    for _, item in members(holder):
        yield from leaves(item) if isinstance(item, list | tuple | dict) else [item]


class Module:
    """Finds the variables in its attributes, and in those of the modules and layers there."""

    def __init__(self, name: str | None = None) -> None:
        self._name = name

    @property
    def name(self) -> str:
        """The name that it was given, or one from its class."""
        default = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=.)(?=[A-Z][a-z])", "_", type(self).__name__)
        return vars(self).get("_name") or default.lower()

    @property
    def name_scope(self) -> name_scope:
        """A context manager that has no effect here."""
        return name_scope(self.name)

    @classmethod
    def with_name_scope(cls, method: Callable[..., Any]) -> Callable[..., Any]:
        """Returns `method`, since scopes of names have no effect here."""
        return method

    def _contents(self, seen: set[int]) -> Iterator[Any]:
        """Each variable and module below this one, once. A module's own come before deeper ones."""
        inner = []
        for leaf in leaves(self):
            for item in leaf.variables if is_keras_object(leaf) else [leaf]:
                if id(item) not in seen and (is_variable(item) or isinstance(item, Module)):
                    seen.add(id(item))
                    yield item
                    inner += [item] if isinstance(item, Module) else []
        for module in inner:
            yield from module._contents(seen)

    @property
    def submodules(self) -> tuple["Module", ...]:
        """The modules that its attributes lead to."""
        return tuple(x for x in self._contents({id(self)}) if isinstance(x, Module))

    @property
    def variables(self) -> tuple[Any, ...]:
        """The variables that its attributes lead to, with the weights of Keras's layers."""
        return tuple(filter(is_variable, self._contents({id(self)})))

    @property
    def trainable_variables(self) -> tuple[Any, ...]:
        """Those of `variables` that are trainable."""
        return tuple(x for x in self.variables if x.trainable)

    @property
    def non_trainable_variables(self) -> tuple[Any, ...]:
        """Those of `variables` that are not trainable."""
        return tuple(x for x in self.variables if not x.trainable)

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        # A checkpoint leaves this behind if it has values for variables that are yet to be made.
        if restore := vars(self).get("_restore_later"):
            restore(name, value)
