"""An epoch's batches: cut on the device from arrays that fit there, else streamed from the host."""

import contextlib
import itertools
import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from keras.src import tree
from keras.src.trainers.data_adapters.generator_data_adapter import GeneratorDataAdapter
from keras.src.trainers.data_adapters.py_dataset_adapter import PyDatasetAdapter
from keras.src.trainers.epoch_iterator import EpochIterator
from numpy.typing import NDArray

import tindra
from keras_tindra.src import ranks
from keras_tindra.src.adapters import ArrayAdapter, Wide
from keras_tindra.src.datasets import DatasetAdapter
from keras_tindra.src.feed import Cursor, arrays_of
from keras_tindra.src.host_data import is_text, plain
from keras_tindra.src.steps import MetricStep, Outcome
from keras_tindra.src.tensors import Variable, convert_to_tensor, default_dtype
from tindra import Array
from tindra._core import Feed, fits_on


class Call(NamedTuple):
    """Steps `first` to `last`, which `run` queues. It is told whether their logs are wanted."""

    first: int
    last: int
    run: Callable[[bool], Outcome]


def to_tensors(batch: Any, wide: Wide) -> Any:
    if type(batch) is np.ndarray and batch.dtype.char == "f":  # It needs none of the steps below.
        return convert_to_tensor(batch)

    def convert(x: Any) -> Array:
        x = x.todense() if hasattr(x, "todense") else x
        if not isinstance(x, (Array, Variable)) and (x := plain(x)).dtype == np.float64:
            # Naming the type spares the unrounded copy that a narrow model would never use.
            return convert_to_tensor(x, "float64" if wide(x) else default_dtype(x.dtype))
        return convert_to_tensor(x)

    return tree.map_structure(convert, batch, none_is_leaf=False)


class StreamedBatches:
    """Batches from any of Keras's data adapters, uploaded one by one."""

    bytes_on_device = 0

    def __init__(self, iterator: EpochIterator, wide: Wide, are_scored: bool = False) -> None:
        self._iterator = iterator
        self._wide = wide
        self._are_scored = are_scored  # A score must count each row once, on any number of ranks.
        self._fetch: Callable[[], list[Any]] | None = None
        self._ahead: list[Any] | None = None

    @property
    def steps(self) -> int | None:
        count: int | None = self._iterator.num_batches
        return count

    def sample(self) -> Any:
        """A batch to take shapes and types from. Call `rewind` afterwards."""
        adapter = self._iterator.data_adapter
        if isinstance(adapter, PyDatasetAdapter):
            # Starting its workers and stopping them again would repeat batches in the first epoch.
            return to_tensors(adapter._standardize_batch(adapter.py_dataset[0]), self._wide)
        if isinstance(adapter, GeneratorDataAdapter):
            return to_tensors(adapter._first_batches[0], self._wide)
        if isinstance(adapter, DatasetAdapter) and (first := adapter.peek()):
            return to_tensors(first[0], self._wide)
        for _, _, (batch,) in self._iterator:
            return to_tensors(batch, self._wide)
        raise ValueError("The data holds no batches")

    def rewind(self) -> None:
        self._iterator.reset()

    def watch(self) -> None:
        """Has `follow_changes` see what a callback writes to the arrays."""
        if isinstance(self._iterator.data_adapter, ArrayAdapter):
            self._iterator.data_adapter.watch()

    def follow_changes(self) -> None:
        if isinstance(self._iterator.data_adapter, ArrayAdapter):
            self._iterator.data_adapter.follow_changes()

    def groups(self, size: int) -> Iterator[tuple[int, list[Any]]]:
        """One epoch: the number of each group's first step, and up to `size` batches."""
        device = tindra.current_device()
        batches = (to_tensors(batch, self._wide) for _, _, (batch,) in self._iterator)

        def fetch() -> list[Any]:
            return list(itertools.islice(batches, size))

        first, group = 0, fetch()
        if not group and not self._iterator.steps_per_epoch:  # With that, Keras has said so.
            self._iterator._interrupted_warning()
        while group:
            # Asking for one too many would end a dataset's epoch before its last step's hooks.
            self._fetch, self._ahead = None if first + len(group) == self.steps else fetch, None
            yield first, group
            first += len(group)
            group = fetch() if self._ahead is None else self._ahead
            device.throttle()

    def prefetch(self) -> None:
        """Prepares the next group now, while the device works, as the host is about to wait."""
        if self._fetch is not None and self._ahead is None:
            self._ahead = self._fetch()

    def calls(self, step: MetricStep, size: int | None) -> Iterator[Call]:
        def run(group: list[Any], with_logs: bool) -> Outcome:
            return [step(batch, with_logs) for batch in group][-1]

        for first, group in ranks.alike(self.groups(size or 1), self._are_scored):
            yield Call(first, first + len(group) - 1, partial(run, group))


class ResidentBatches:
    """Arrays uploaded once, and batched in the order in which Keras's adapter would batch them."""

    def __init__(self, iterator: EpochIterator, wide: Wide) -> None:
        adapter = iterator.data_adapter
        self.steps: int = iterator.num_batches
        self._iterator = iterator
        self._rows: int = adapter._num_samples
        self._batch_size: int = adapter.batch_size
        self._shuffle = adapter._shuffle
        self._wide = wide
        arrays = self._upload()
        self.bytes_on_device = sum(x.size * x.dtype.itemsize for x in arrays)
        self._signature = (
            tindra.current_device().name,
            self._batch_size,
            bool(self._shuffle),
            *[(x.shape, x.dtype.name) for x in arrays],
        )
        self._epoch = 0
        self._batch = 0  # With steps_per_epoch, one pass over the rows can span several epochs.
        self._order: NDArray[np.int32] | None = None
        self._cursor: Cursor | None = None
        self._feed: Feed | None = None

    def watch(self) -> None:
        self._iterator.data_adapter.watch()

    def follow_changes(self) -> None:
        has_changed = self._iterator.data_adapter.follow_changes()
        if has_changed:
            self._data = self._feed = None  # The device may have no room for both.
            self._upload()
        if ranks.on_any("fit or evaluate", has_changed):
            self.require_alike()

    def require_alike(self) -> None:
        ranks.compare_data("fit or evaluate", self._data)

    def sample(self) -> Any:
        return tree.map_structure(lambda x: x[: self._batch_size], self._data, none_is_leaf=False)

    def rewind(self) -> None:
        self._batch = 0
        self._end_epoch()

    def prefetch(self) -> None:
        """Every batch is on the device already."""

    def calls(self, step: MetricStep, size: int | None) -> Iterator[Call]:
        """One epoch, in calls of `size` steps, or if that is None of as many as suit the device."""
        cursor = step.cursor(self._signature, bool(self._shuffle))
        if self._feed is None or self._batch == 0 or cursor is not self._cursor:
            self._feed = Feed(cursor, arrays_of(self._data), self._batch_size)
            self._cursor = cursor
            if self._order is not None:
                self._feed.reorder(self._order)
        feed, start = self._feed, self._batch
        steps = min(self.steps, feed.steps - start)

        def run(first: int, end: int, with_logs: bool) -> Outcome:
            while first < end:
                count, rows = feed.next(start + first, start + end)
                outcome = step.repeat(count, cursor, self._data, rows, with_logs)
                first += count
            return outcome

        first = 0
        for count in cursor.paced(steps) if size is None else _divided(steps, size):
            yield Call(first, first + count - 1, partial(run, first, first + count))
            first += count
        if steps < self.steps:
            self._iterator._interrupted_warning()
        self._batch = (start + steps) % feed.steps
        self._end_epoch()

    def _upload(self) -> list[Array]:
        self._data = to_tensors(self._iterator.data_adapter.whole(), self._wide)
        arrays = arrays_of(self._data)
        tindra.evaluate(*arrays)
        return arrays

    def _end_epoch(self) -> None:
        """Shuffles for the next pass now, while the device is still busy with this one."""
        self._epoch += 1
        if self._batch > 0 or not self._shuffle:
            return
        if self._shuffle != "batch":
            self._order = self._permutation(0, self._rows)
            return
        size, starts = self._batch_size, range(0, self._rows, self._batch_size)
        self._order = np.concatenate(
            [
                start + self._permutation(index, min(size, self._rows - start))
                for index, start in enumerate(starts)
            ]
        )

    def _permutation(self, index: int, count: int) -> NDArray[np.int32]:
        """Keras 3.16 seeds a shuffle with the epoch's number, and 3.15 uses NumPy's own state."""
        if hasattr(self._iterator.data_adapter, "_epoch"):
            return np.random.default_rng(self._epoch + index).permutation(count).astype(np.int32)
        return np.random.permutation(count).astype(np.int32)


class ResidentDataset(StreamedBatches):
    """A dataset's arrays, uploaded once. Only the numbers of each batch's rows are streamed."""

    def __init__(self, iterator: EpochIterator, wide: Wide) -> None:
        dataset = iterator.data_adapter.dataset
        numbers = DatasetAdapter(dataset.numbers, None, None, None)
        super().__init__(EpochIterator(numbers, steps_per_epoch=iterator.steps_per_epoch), wide)
        self._data = to_tensors(dataset.arrays, wide)
        self._arrays = arrays_of(self._data)
        tindra.evaluate(*self._arrays)
        self.bytes_on_device = sum(x.nbytes for x in self._arrays)
        self._batch_size: int = dataset.batch_size
        shapes = [(x.shape, x.dtype.name) for x in self._arrays]
        self._signature = tindra.current_device().name, self._batch_size, True, *shapes

    def require_alike(self) -> None:
        ranks.compare_data("fit or evaluate", self._data)

    def sample(self) -> Any:
        return tree.map_structure(lambda x: x[: self._batch_size], self._data, none_is_leaf=False)

    def calls(self, step: MetricStep, size: int | None) -> Iterator[Call]:
        cursor, total = step.cursor(self._signature, True), len(self._arrays[0])

        def run(feed: Feed, rows: int, start: int, count: int, with_logs: bool) -> Outcome:
            feed.next(start, start + count)
            return step.repeat(count, cursor, self._data, rows, with_logs)

        first = 0
        for rows, alike in itertools.groupby((batch for _, _, (batch,) in self._iterator), len):
            # The feed holds an order with as many numbers as there are rows.
            while group := list(itertools.islice(alike, total // rows)):
                order = ranks.from_first("a dataset's order", np.concatenate(group))
                feed, start = Feed(cursor, self._arrays, rows), 0
                feed.reorder(np.resize(order.astype(np.int32), total))
                for count in _divided(len(group), size) if size else cursor.paced(len(group)):
                    yield Call(first, first + count - 1, partial(run, feed, rows, start, count))
                    first, start = first + count, start + count


Batches = StreamedBatches | ResidentBatches


def _divided(total: int, size: int) -> Iterator[int]:
    return (min(size, total - start) for start in range(0, total, size))


def _bytes_when_dense(x: Any) -> int:
    itemsize = getattr(getattr(x, "dtype", None), "itemsize", 8)
    return int(math.prod(x.shape) * itemsize)


def open_batches(
    iterator: EpochIterator, bytes_taken: int = 0, *, wide: Wide, are_scored: bool
) -> Batches:
    """Uploads arrays that fit beside the `bytes_taken` by other data, and streams anything else."""
    adapter = iterator.data_adapter
    is_dataset = isinstance(adapter, DatasetAdapter)
    data = adapter._inputs if isinstance(adapter, ArrayAdapter) else None
    arrays = arrays_of(adapter.arrays if is_dataset else data)
    if arrays and not any(map(is_text, arrays)):
        fits = fits_on(tindra.current_device(), sum(map(_bytes_when_dense, arrays)) + bytes_taken)
        # A dataset that repeats its rows can have more in one batch than the feed can order.
        fewest = adapter.dataset.batch_size if is_dataset else 0
        resident: ResidentBatches | ResidentDataset | None = None
        if fits and fewest <= arrays[0].shape[0] <= np.iinfo(np.int32).max:
            with contextlib.suppress(MemoryError):  # Something else may hold the memory.
                resident = (ResidentDataset if is_dataset else ResidentBatches)(iterator, wide)
        # The ranks' devices may differ in their memory, but their steps may not.
        if not ranks.on_any("fit or evaluate", resident is None) and resident is not None:
            resident.require_alike()
            return resident
    return StreamedBatches(iterator, wide, are_scored)
