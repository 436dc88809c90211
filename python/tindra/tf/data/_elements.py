"""A dataset's elements, which are tuples and dicts of NumPy's values while they are inside it."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

import tindra
from tindra import Array
from tindra.tf import nest
from tindra.tf._function import Function
from tindra.tf._shapes import TensorShape
from tindra.tf._snapshots import change_warner, snapshot
from tindra.tf._specs import TensorSpec
from tindra.tf._tensors import RaggedTensor, as_dtype, from_host, host, string, tensor

_ON_HOST = np.ndarray, np.generic, bytes
_WORTH_SHARING = 1 << 16  # In bytes. A smaller tensor is copied sooner.


@dataclasses.dataclass(frozen=True)
class DatasetSpec:
    """It describes a dataset whose elements have `element_spec`."""

    element_spec: Any


def is_dataset(x: Any) -> bool:
    return hasattr(type(x), "element_spec")


def map_leaves(f: Callable[..., Any], first: Any, *others: Any) -> Any:
    """Unlike `nest`, it takes a list for one value."""
    if isinstance(first, dict):
        return {key: map_leaves(f, first[key], *[x[key] for x in others]) for key in first}
    if isinstance(first, tuple) and not isinstance(first, TensorShape):
        items = [map_leaves(f, *group) for group in zip(first, *others, strict=True)]
        return type(first)(*items) if hasattr(first, "_fields") else tuple(items)
    return None if first is None else f(first, *others)


def _stored(x: Any) -> Any:
    if isinstance(x, RaggedTensor) or is_dataset(x):
        return x
    if type(x) is Array and x.nbytes > _WORTH_SHARING and x.dtype.name in ("float32", "uint8"):
        return np.from_dlpack(x, device="cpu")
    is_plain = isinstance(x, np.ndarray | np.generic) and x.dtype.kind in "biuf"
    return np.array(x) if is_plain else host(x)


def stored(values: Any) -> Any:
    return map_leaves(_stored, values)


def as_tensors(element: Any) -> Any:
    return map_leaves(lambda x: from_host(x) if isinstance(x, _ON_HOST) else x, element)


def as_numpy(element: Any) -> Any:
    def read(x: Any) -> Any:
        return x if isinstance(x, bytes) else x.numpy() if hasattr(x, "numpy") else x.copy()[()]

    return map_leaves(read, element)


def array_of(x: Any) -> Any:
    if isinstance(x, RaggedTensor):
        return host(x)  # It refuses them.
    return np.asarray(x, object if isinstance(x, bytes) else None)


def spec_of(*elements: Any) -> Any:
    """What some elements have in common."""

    def spec(*leaves: Any) -> Any:
        if is_dataset(leaves[0]):
            return DatasetSpec(leaves[0].element_spec)
        values = [x if hasattr(x, "shape") else array_of(x) for x in leaves]
        shape = TensorShape(values[0].shape)
        for x in values:
            shape = shape.most_specific_compatible_shape(x.shape)
        return TensorSpec(shape, as_dtype(values[0].dtype))

    return map_leaves(spec, *elements)


def reshaped(spec: Any, change: Callable[[Any], Any]) -> Any:
    def one(x: TensorSpec) -> TensorSpec:
        return x if x.shape.rank is None else TensorSpec(change(x.shape), x.dtype)

    return map_leaves(one, spec)


def stacked(elements: list[Any]) -> Any:
    def stack(*leaves: Any) -> Any:
        arrays = list(map(array_of, leaves))
        if len(shapes := {x.shape for x in arrays}) > 1:
            raise ValueError(
                f"Dataset.batch: received elements of the shapes {sorted(shapes)[:3]}, expected "
                "one shape. padded_batch pads them"
            )
        return np.concatenate([x[None] for x in arrays])

    return map_leaves(stack, *elements)


def count_rows(arrays: Any) -> int:
    shapes = [array_of(x).shape for x in nest.flatten(arrays) if x is not None]
    if len({shape[:1] for shape in shapes}) != 1 or not shapes[0]:
        raise ValueError(f"Received the shapes {shapes}, expected the same first extent in each")
    return int(shapes[0][0])


def rows_of(arrays: Any, rows: Any) -> Any:
    return map_leaves(lambda x: x[rows], arrays)


def padded(elements: list[Any], shapes: Any, fillers: Any) -> Any:
    def pad(shape: Any, filler: Any, *leaves: Any) -> Any:
        arrays = list(map(array_of, leaves))
        largest = np.max([x.shape for x in arrays], axis=0).astype(int)
        given = [None] * len(largest) if shape is None else tensor_extents(shape)
        extents = [m if n in (None, -1) else n for m, n in zip(largest, given, strict=True)]
        if any(largest > extents):
            raise ValueError(
                f"padded_batch: received shape {largest.tolist()}, larger than {given}"
            )
        blank = b"" if as_dtype(arrays[0].dtype) is string else 0
        filler = blank if filler is None else host(tensor(filler, arrays[0].dtype))
        batch = np.full((len(arrays), *extents), filler, arrays[0].dtype)
        for i, x in enumerate(arrays):
            place: Any = (i, *map(slice, x.shape), ...)
            batch[place] = x
        return batch

    def walk(shape: Any, filler: Any, *nodes: Any) -> Any:
        """A shape or a filler that is not nested serves every leaf below it."""
        if not nest.is_nested(nodes[0]):
            return pad(shape, filler, *nodes)
        keys = nodes[0] if isinstance(nodes[0], dict) else range(len(nodes[0]))
        items = [
            walk(*[x[key] if nest.is_nested(x) else x for x in (shape, filler, *nodes)])
            for key in keys
        ]
        return dict(zip(keys, items, strict=True)) if keys is nodes[0] else tuple(items)

    return walk(shapes, fillers, *elements)


def tensor_extents(shape: Any) -> list[Any]:
    return list(shape) if isinstance(shape, list | tuple) else host(shape).ravel().tolist()


def spread(element: Any) -> tuple[Any, ...]:
    """A tuple's items are separate arguments."""
    return element if type(element) is tuple else (element,)


def on_elements(f: Callable[..., Any], compiles: bool = True) -> Callable[[Any], Any]:
    """The user's `f` as a function from one element to another. It runs on the CPU."""
    f = snapshot(f)
    call, warn_of_changes = Function(f, is_quiet=True) if compiles else f, change_warner(f)

    def apply(element: Any) -> Any:
        warn_of_changes()
        with tindra.device("cpu"), tindra.distributed.local():
            result = call(*spread(as_tensors(element)))
            return stored(tuple(result) if isinstance(result, list) else result)

    return apply
