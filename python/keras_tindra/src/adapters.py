"""Keras's iterators over the data of `fit`, `evaluate` and `predict`, made to use it as given."""

import copy
import itertools
import math
from collections.abc import Callable, Iterator
from types import GeneratorType
from typing import Any

import numpy as np
from keras.src import tree
from keras.src.trainers.data_adapters import array_slicing, data_adapter_utils
from keras.src.trainers.data_adapters.array_data_adapter import ArrayDataAdapter, can_convert_arrays
from keras.src.trainers.data_adapters.tf_dataset_adapter import TFDatasetAdapter
from keras.src.trainers.epoch_iterator import EpochIterator

from keras_tindra.src.datasets import DatasetAdapter, is_dataset
from keras_tindra.src.host_data import is_pandas, is_text, plain
from keras_tindra.src.labels import class_weights_of
from tindra import Array, _core

# Whether a model needs all the bits of this float64 data.
Wide = Callable[[Any], bool]


def rows_of(data: Any, rows: slice | None) -> Any:
    """Those rows of each array, or with None the whole of it. A pandas column gets a last axis."""

    def cut(x: Any) -> Any:
        if is_pandas(x) or isinstance(x, np.ndarray):
            x = plain(x)[:, None] if is_pandas(x) and x.ndim == 1 else plain(x)
        elif rows is not None and not isinstance(x, Array) and not is_text(x):
            x = array_slicing.convert_to_sliceable(x)
        return x if rows is None else x[rows]

    return tree.map_structure(cut, data, none_is_leaf=False)


def split_rows(data: Any, validation_split: float) -> tuple[slice, slice]:
    """The rows to train on and to validate on. Keras would copy and convert the arrays."""
    if can_convert_arrays(data):
        data_adapter_utils.check_data_cardinality(data)
        data = [np.empty((x.shape[0], 0)) for x in tree.flatten(data) if x is not None]
    count = len(array_slicing.train_validation_split(data, validation_split)[0][0])
    return slice(None, count), slice(count, None)


def _checksum(x: Any) -> object:
    """Equal for equal contents. For data that is not plain numbers it equals nothing."""
    if x is None or isinstance(x, Array):
        return None
    values = plain(x) if isinstance(x, np.ndarray) or is_pandas(x) else None
    if values is None or values.dtype.kind not in "biuf":
        return object()
    return _core.checksum(values.ravel("K").view(np.uint8))


class ArrayAdapter(ArrayDataAdapter):  # type: ignore[misc]
    """Arrays that can be read again, and that stay float64 where `wide` says so."""

    def __init__(
        self, data: Any, rows: slice | None, class_weight: Any, wide: Wide, **options: Any
    ) -> None:
        self._given = data, rows, class_weight
        self._wide = wide
        self._checksums: list[Any] | None = None
        super().__init__(**self._arguments(), **options)
        self._sliceables: Any = None

    def watch(self) -> None:
        self._checksums = [_checksum(x) for x in tree.flatten(self._given[0])]

    def follow_changes(self) -> bool:
        """Reads the arrays again if they are watched and have changed, and says whether it did."""
        before = self._checksums
        if before is not None:
            self.watch()
        if before == self._checksums:
            return False
        self._inputs, self._sliceables = ArrayDataAdapter(**self._arguments())._inputs, None
        return True

    def whole(self) -> Any:
        def convert(x: Any) -> Any:
            if isinstance(x, Array):
                return array_slicing.convert_to_sliceable(x).array if self._narrows(x) else x
            sliceable = self._sliceable(x)
            return sliceable.convert_to_numpy(sliceable[:])

        return tree.map_structure(convert, self._inputs, none_is_leaf=False)

    def get_numpy_iterator(self) -> Iterator[Any]:
        def take(_: Any, indices: Any) -> Any:
            if self._sliceables is None:
                self._sliceables = tree.map_structure(
                    self._sliceable, self._inputs, none_is_leaf=False
                )
            return tree.map_structure(
                lambda x: x.convert_to_numpy(x[indices]), self._sliceables, none_is_leaf=False
            )

        batches: Iterator[Any] = self._get_iterator(take, self)
        return batches

    def _arguments(self) -> dict[str, Any]:
        data, rows, class_weight = self._given
        x, y, sample_weight = rows_of(data, rows)
        if class_weight is not None and sample_weight is None and hasattr(y, "__array__"):
            sample_weight = data_adapter_utils.class_weight_to_sample_weights(y, class_weight)
            class_weight = None
        return {"x": x, "y": y, "sample_weight": sample_weight, "class_weight": class_weight}

    def _narrows(self, x: Any) -> bool:
        return not (hasattr(x, "__array__") and "float64" in str(x.dtype) and self._wide(x))

    def _sliceable(self, x: Any) -> Any:
        if is_text(x):
            return array_slicing.NumpySliceable(np.asarray(x))
        # Cutting each batch from one of Tindra's arrays would compile a program.
        x = np.asarray(x) if isinstance(x, Array) else x
        if self._narrows(x):
            return array_slicing.convert_to_sliceable(x, target_backend="numpy")
        return array_slicing.NumpySliceable(np.asarray(x))


def _over_generator(generator: Iterator[Any], *data: Any, **options: Any) -> EpochIterator:
    """Keras would draw two batches at once, and put them in front of every pass."""
    # A copy, since the generator may fill the same buffer again before this batch is used.
    first = copy.deepcopy(list(itertools.islice(generator, 1)))
    iterator = EpochIterator((batch for batch in first), *data, **options)
    batches = itertools.chain(first, generator)
    iterator.data_adapter.generator = lambda: batches
    return iterator


def _check_classes(adapter: TFDatasetAdapter) -> None:
    """TensorFlow weighs a dataset's rows itself, and rounds their labels to do so."""
    batches = adapter.get_numpy_iterator

    def checked() -> Iterator[Any]:
        for batch in batches():
            class_weights_of(batch[1], {})
            yield batch

    adapter.get_numpy_iterator = checked


def make_iterator(
    x: Any,
    y: Any = None,
    sample_weight: Any = None,
    class_weight: Any = None,
    *,
    rows: slice | None = None,
    wide: Wide,
    steps_per_call: int,
    **options: Any,
) -> EpochIterator:
    """Keras's iterator, which checks the arguments and picks the adapter."""
    for name in ("batch_size", "steps_per_epoch"):
        if options[name] is not None and options[name] < 0:
            raise ValueError(f"Received {name}={options[name]}, expected a positive number")
    if is_dataset(x):
        given = DatasetAdapter(x, y, sample_weight, class_weight)
        iterator = EpochIterator(given, steps_per_epoch=options["steps_per_epoch"])
    elif can_convert_arrays(data := (x, y, sample_weight)):
        steps = options.pop("steps_per_epoch")
        adapter = ArrayAdapter(data, rows, class_weight, wide, steps=steps, **options)
        iterator = EpochIterator(adapter, steps_per_epoch=steps)
    else:
        make = _over_generator if isinstance(x, GeneratorType) else EpochIterator
        iterator = make(*data, class_weight=class_weight, **options)
        if class_weight and isinstance(iterator.data_adapter, TFDatasetAdapter):
            _check_classes(iterator.data_adapter)
    if iterator.data_adapter.num_batches == 0:
        raise ValueError("The data holds no batches")
    if steps := iterator.steps_per_epoch:
        # As on Keras's own backends, an epoch ends with a whole call if there is data for one.
        whole = math.ceil(steps / steps_per_call) * steps_per_call
        iterator.steps_per_epoch = max(
            steps, min(whole, iterator.data_adapter.num_batches or whole)
        )
    return iterator
