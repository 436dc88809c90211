"""`Dataset`'s static methods, which start a pipeline."""

import collections
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tindra.tf import nest
from tindra.tf._specs import TensorSpec
from tindra.tf._tensors import as_dtype, host, tensor
from tindra.tf.data import _elements, _streams
from tindra.tf.data._dataset import Dataset, passes
from tindra.tf.data._in_memory import Rows
from tindra.tf.data._streams import INFINITE, UNKNOWN
from tindra.tf.io import gfile


def from_tensors(tensors: Any) -> Dataset:
    # Kept as tensors, large ones are not copied for each function that is mapped over them.
    element = _elements.as_tensors(_elements.stored(tensors))
    return Dataset(lambda: [element], 1)


def from_tensor_slices(tensors: Any) -> Dataset:
    if isinstance(tensors, list) and tensors and all(isinstance(x, Dataset) for x in tensors):
        return Dataset(lambda: tensors, len(tensors))
    arrays = _elements.stored(tensors)
    count = _elements.count_rows(arrays)
    return Rows(arrays, lambda: [np.arange(count)] if count else [], count)


def _numbers(make: Callable[[], Any], size: int, dtype: Any) -> Dataset:
    kind = as_dtype(dtype)
    return Dataset(lambda: map(kind.as_numpy_dtype, make()), size, lambda: TensorSpec((), kind))


def range_of(*args: Any, output_type: Any = "int64") -> Dataset:
    numbers = range(*map(int, args))
    return _numbers(lambda: numbers, len(numbers), output_type)


def counter(start: Any = 0, step: Any = 1, dtype: Any = "int64") -> Dataset:
    return _numbers(lambda: itertools.count(int(start), int(step)), INFINITE, dtype)


def random_of(seed: Any = None, rerandomize_each_iteration: bool | None = None) -> Dataset:
    generator = passes(seed, bool(rerandomize_each_iteration))
    return _numbers(lambda: map(generator().integers, itertools.repeat(2**32)), INFINITE, "int64")


def from_generator(
    generator: Callable[..., Any],
    output_types: Any = None,
    output_shapes: Any = None,
    args: Any = None,
    output_signature: Any = None,
) -> Dataset:
    if not callable(generator) or (output_signature is None) == (output_types is None):
        raise TypeError(
            "Dataset.from_generator: expected a function, with output_signature or output_types"
        )
    spec = output_signature
    if output_shapes is not None:
        spec = _elements.map_leaves(lambda t, s: TensorSpec(s, t), output_types, output_shapes)
    elif spec is None:
        spec = _elements.map_leaves(lambda t: TensorSpec(None, t), output_types)

    def checked(wanted: TensorSpec, value: Any) -> Any:
        values = host(tensor(value, wanted.dtype))
        if not wanted.shape.is_compatible_with(values.shape):
            raise TypeError(f"The generator gave shape {values.shape}, expected {wanted.shape}")
        return values

    # The function may give the same iterator each time, which must not lose what a peek took.
    last: Any = None
    peeked: collections.deque[Any] = collections.deque()

    def elements() -> Iterator[Any]:
        nonlocal last, peeked
        items = iter(generator(*[host(x)[()] for x in args or ()]))
        taken = peeked if items is last else collections.deque()
        if is_peek := _streams.is_peeking.get():
            last, peeked = items, taken
            yield from list(taken)
        while taken and not is_peek:
            yield taken.popleft()
        for item in items:
            element = _elements.map_leaves(checked, spec, item)
            if is_peek:
                taken.append(element)
            yield element

    return Dataset(elements, spec=lambda: spec)


def list_files(file_pattern: Any, shuffle: bool | None = None, seed: Any = None) -> Dataset:
    if not (paths := gfile.glob(file_pattern)):
        raise ValueError(f"Dataset.list_files: no file matches {file_pattern}")
    files = from_tensor_slices(paths)
    return files if shuffle is False else files.shuffle(len(paths), seed)


def zip_of(*args: Any, datasets: Any = None) -> Dataset:
    structure = datasets or (args[0] if len(args) == 1 else args)
    parts = nest.flatten(structure)
    if isinstance(structure, list) or not all(isinstance(x, Dataset) for x in parts):
        raise TypeError("Dataset.zip: expected datasets, which may be in tuples and dicts")

    def elements() -> Iterator[Any]:
        for items in zip(*[x.elements() for x in parts], strict=False):
            yield nest.pack_sequence_as(structure, items)

    size = min((x.size for x in parts if x.size != INFINITE), default=INFINITE)
    return Dataset(elements, size, lambda: nest.map_structure(lambda x: x.element_spec, structure))


def sample_from_datasets(
    datasets: Any, weights: Any = None, seed: Any = None, stop_on_empty_dataset: bool = False
) -> Dataset:
    chances = np.ones(len(datasets)) if weights is None else host(weights)
    generator = passes(seed, reshuffles=False)

    def elements() -> Iterator[Any]:
        sources = [x.elements() for x in datasets]
        return _streams.sampled(sources, chances, generator(), stop_on_empty_dataset)

    return Dataset(elements, UNKNOWN, lambda: datasets[0].element_spec)


def choose_from_datasets(
    datasets: Any, choice_dataset: Dataset, stop_on_empty_dataset: bool = True
) -> Dataset:
    def elements() -> Iterator[Any]:
        sources = [iter(x.elements()) for x in datasets]
        for choice in choice_dataset.elements():
            found = list(itertools.islice(sources[int(choice)], 1))
            if not found and stop_on_empty_dataset:
                return
            yield from found

    return Dataset(elements, UNKNOWN, lambda: datasets[0].element_spec)
