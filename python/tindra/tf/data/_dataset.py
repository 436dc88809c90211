"""`Dataset`'s transformations. `deterministic=False` allows an order that none takes."""

import itertools
import os
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tindra.tf import nest, random
from tindra.tf._refusals import unsupported
from tindra.tf._tensors import host, op
from tindra.tf.data import _elements, _streams
from tindra.tf.data._base import Source
from tindra.tf.data._elements import on_elements
from tindra.tf.data._streams import INFINITE, UNKNOWN

_Function = Callable[..., Any]


def positive(name: str, value: Any) -> int:
    if int(value) < 1:
        raise ValueError(f"Dataset: received {name}={value}, expected at least 1")
    return int(value)


def passes(seed: Any, reshuffles: bool | None = True) -> Callable[[], np.random.Generator]:
    """Gives a generator for each pass over a dataset."""
    generators = random.host_generators(None if seed is None else int(seed))
    numbers = itertools.repeat(0) if reshuffles is False else itertools.count()
    # Datasets that are shuffled alike must stay in step, though only one is asked for its types.
    return lambda: generators(0 if _streams.is_peeking.get() else next(numbers))


def buffer_of(buffer_size: Any) -> int:
    """A size that is an unknown cardinality asks for all the elements."""
    return 2**62 if int(buffer_size) == UNKNOWN else positive("buffer_size", buffer_size)


def _sources() -> Any:
    from tindra.tf.data import _sources  # It needs this class.

    return _sources


class Dataset(Source):
    """A sequence of elements that can be gone through many times.

    It runs on the CPU. Make one with a source such as `from_tensor_slices`, which supplies
    `elements`, `size` and `spec`.
    """

    @staticmethod
    @op
    def choose_from_datasets(
        datasets: Any, choice_dataset: "Dataset", stop_on_empty_dataset: bool = True
    ) -> Any:
        """Takes each element from the one of `datasets` that `choice_dataset` names.

        With `stop_on_empty_dataset`, it ends when that one has.
        """
        return _sources().choose_from_datasets(datasets, choice_dataset, stop_on_empty_dataset)

    @staticmethod
    @op
    def counter(start: Any = 0, step: Any = 1, dtype: Any = "int64") -> Any:
        """Counts for ever from `start` by `step`, in `dtype`."""
        return _sources().counter(start, step, dtype)

    @staticmethod
    @op
    def from_generator(
        generator: Callable[..., Any],
        output_types: Any = None,
        output_shapes: Any = None,
        args: Any = None,
        output_signature: Any = None,
    ) -> Any:
        """What `generator(*args)` yields, called anew for each pass.

        The elements must match `output_signature`, or the older `output_types` and `output_shapes`.
        """
        return _sources().from_generator(
            generator, output_types, output_shapes, args, output_signature
        )

    @staticmethod
    @op
    def from_tensor_slices(tensors: Any) -> Any:
        """An element for each row of `tensors`, which may be nested in tuples and dicts."""
        return _sources().from_tensor_slices(tensors)

    @staticmethod
    @op
    def from_tensors(tensors: Any) -> Any:
        """One element, which is `tensors`."""
        return _sources().from_tensors(tensors)

    @staticmethod
    @op
    def list_files(file_pattern: Any, shuffle: bool | None = None, seed: Any = None) -> Any:
        """The paths that match `file_pattern`, shuffled by `seed` unless `shuffle` is false."""
        return _sources().list_files(file_pattern, shuffle, seed)

    @staticmethod
    @op
    def random(seed: Any = None, rerandomize_each_iteration: bool | None = None) -> Any:
        """Random integers from `seed`, which differ in each pass if
        `rerandomize_each_iteration`.
        """
        return _sources().random_of(seed, rerandomize_each_iteration)

    @staticmethod
    @op
    def range(*args: Any, output_type: Any = "int64") -> Any:
        """The numbers of Python's `range(*args)`, in `output_type`."""
        return _sources().range_of(*args, output_type=output_type)

    @staticmethod
    @op
    def sample_from_datasets(
        datasets: Any, weights: Any = None, seed: Any = None, stop_on_empty_dataset: bool = False
    ) -> Any:
        """Takes each element from one of `datasets` at random, by `weights` and `seed`.

        With `stop_on_empty_dataset`, it ends when one of them has.
        """
        return _sources().sample_from_datasets(datasets, weights, seed, stop_on_empty_dataset)

    @staticmethod
    @op
    def zip(*args: Any, datasets: Any = None) -> Any:
        """Joins the matching elements of the datasets in `args`, or in the structure `datasets`."""
        return _sources().zip_of(*args, datasets=datasets)

    def _through(self, f: _Function, size: int = UNKNOWN, reshape: Any = None) -> "Dataset":
        """`f` of this dataset's stream, whose elements keep their types."""

        def spec() -> Any:
            return _elements.reshaped(self.element_spec, reshape) if reshape else self.element_spec

        return Dataset(lambda: f(self.elements()), size, spec)

    def _count_groups(self, size: int, drop_remainder: bool) -> int:
        return (
            self.size if self.size < 0 else (self.size + (size - 1) * (not drop_remainder)) // size
        )

    @op
    def map(
        self, map_func: _Function, num_parallel_calls: Any = None, deterministic: Any = None
    ) -> "Dataset":
        """Applies `map_func` to each element, in `num_parallel_calls` threads.

        The order is always kept.
        """
        return Mapped(self, on_elements(map_func), num_parallel_calls)

    @op
    def filter(self, predicate: _Function) -> "Dataset":
        """Keeps the elements for which `predicate` is true."""
        f = on_elements(predicate)
        return self._through(lambda items: filter(f, items))

    @op
    def take_while(self, predicate: _Function) -> "Dataset":
        """Ends before the first element for which `predicate` is false."""
        f = on_elements(predicate)
        return self._through(lambda items: itertools.takewhile(f, items))

    @op
    def flat_map(self, map_func: _Function) -> "Dataset":
        """Joins the datasets that `map_func` makes of the elements."""
        return self.interleave(map_func, 1)

    @op
    def interleave(
        self,
        map_func: _Function,
        cycle_length: Any = None,
        block_length: Any = None,
        num_parallel_calls: Any = None,
        deterministic: Any = None,
    ) -> "Dataset":
        """Takes `block_length` elements in turn from `cycle_length` of the datasets that `map_func`
        makes.

        `num_parallel_calls` does not change the order.
        """
        f, block = (
            on_elements(map_func, compiles=False),
            positive("block_length", block_length or 1),
        )
        is_automatic = cycle_length in (None, _streams.AUTOTUNE)
        cycle = (
            len(os.sched_getaffinity(0)) if is_automatic else positive("cycle_length", cycle_length)
        )

        def inner() -> Iterator[Any]:
            for each in _streams.mapped(f, self.elements(), num_parallel_calls):
                if not isinstance(each, Dataset):
                    raise TypeError("Dataset: the function returned tensors, expected a dataset")
                yield each

        return Dataset(
            lambda: _streams.interleaved((x.elements() for x in inner()), cycle, block),
            spec=lambda: _streams.peek(inner, 1)[0].element_spec,
        )

    @op
    def scan(self, initial_state: Any, scan_func: _Function) -> "Dataset":
        """Maps with a state, from `initial_state`: `scan_func(state, element)` gives the next and a
        result.
        """
        f, first = on_elements(scan_func), _elements.stored(initial_state)

        def elements() -> Iterator[Any]:
            state = first
            for element in self.elements():
                state, output = f((state, element))
                yield output

        return Dataset(elements, self.size)

    @op
    def batch(
        self,
        batch_size: Any,
        drop_remainder: bool = False,
        num_parallel_calls: Any = None,
        deterministic: Any = None,
    ) -> "Dataset":
        """Stacks each `batch_size` elements.

        `drop_remainder` drops a short last batch. `num_parallel_calls` changes no result.
        """
        size = positive("batch_size", batch_size)
        return self._through(
            lambda items: map(_elements.stacked, _streams.groups(items, size, drop_remainder)),
            self._count_groups(size, drop_remainder),
            lambda shape: (size if drop_remainder else None, *shape),
        )

    @op
    def padded_batch(
        self,
        batch_size: Any,
        padded_shapes: Any = None,
        padding_values: Any = None,
        drop_remainder: bool = False,
    ) -> "Dataset":
        """Stacks each `batch_size` elements, padded with `padding_values` to `padded_shapes` or to
        the largest.

        `drop_remainder` drops a short last batch.
        """
        size = positive("batch_size", batch_size)

        def elements() -> Iterator[Any]:
            for group in _streams.groups(self.elements(), size, drop_remainder):
                yield _elements.padded(group, padded_shapes, padding_values)

        return _batches(elements, self._count_groups(size, drop_remainder), drop_remainder)

    @op
    def bucket_by_sequence_length(
        self,
        element_length_func: _Function,
        bucket_boundaries: Any,
        bucket_batch_sizes: Any,
        padded_shapes: Any = None,
        padding_values: Any = None,
        *,
        drop_remainder: bool = False,
    ) -> "Dataset":
        """Batches elements of like length.

        `bucket_boundaries` divide the lengths that `element_length_func` gives, and
        `bucket_batch_sizes` has a size for each bucket. `padded_shapes`, `padding_values` and
        `drop_remainder` are those of `padded_batch`.
        """
        length_of = on_elements(element_length_func, compiles=False)
        if len(bucket_batch_sizes) != len(bucket_boundaries) + 1:
            raise ValueError("Dataset: expected one more of bucket_batch_sizes than of boundaries")

        def bucket_of(element: Any) -> int:
            return int(np.searchsorted(bucket_boundaries, length_of(element), "right"))

        def elements() -> Iterator[Any]:
            for key, group in _streams.grouped(
                self.elements(), bucket_of, bucket_batch_sizes.__getitem__
            ):
                if len(group) == bucket_batch_sizes[key] or not drop_remainder:
                    yield _elements.padded(group, padded_shapes, padding_values)

        return _batches(elements, UNKNOWN, False)

    @op
    def group_by_window(
        self,
        key_func: _Function,
        reduce_func: _Function,
        window_size: Any = None,
        window_size_func: Any = None,
    ) -> "Dataset":
        """Groups elements by `key_func`, and joins what `reduce_func(key, window)` makes of each
        group.

        A group has `window_size` elements, or `window_size_func(key)`.
        """
        key_of, reduce = on_elements(key_func), on_elements(reduce_func, compiles=False)
        if (window_size is None) == (window_size_func is None):
            raise ValueError("Dataset: expected one of window_size and window_size_func")
        size_of = on_elements(window_size_func or (lambda key: window_size), compiles=False)

        def reduced() -> Iterator[Any]:
            keys = _streams.grouped(
                self.elements(), lambda x: int(key_of(x)), lambda key: size_of(np.int64(key))
            )
            for key, group in keys:
                yield reduce((np.int64(key), self._holding(group)))

        return Dataset(reduced).flat_map(lambda dataset: dataset)

    def _holding(self, elements: list[Any]) -> "Dataset":
        return Dataset(lambda: elements, len(elements), lambda: self.element_spec)

    @op
    def rejection_resample(
        self, class_func: _Function, target_dist: Any, initial_dist: Any = None, seed: Any = None
    ) -> "Dataset":
        """Drops elements at random, by `seed`, so that the classes from `class_func` go from the
        shares `initial_dist` to `target_dist`.
        """
        class_of, wanted, generator = on_elements(class_func), host(target_dist), passes(seed)

        def elements() -> Iterator[Any]:
            draws, counts = generator(), np.full(len(wanted), 10)
            for element in self.elements():
                counts[(kind := class_of(element))] += 1
                ratios = wanted / (counts if initial_dist is None else host(initial_dist))
                if draws.random() * ratios.max() < ratios[kind]:
                    yield kind, element

        return Dataset(elements)

    @op
    def ignore_errors(self, log_warning: bool = False) -> "Dataset":
        """Skips the elements for which the `map` or `CsvDataset` before it fails, and with
        `log_warning` says so.
        """
        raise NotImplementedError("Dataset.ignore_errors: Tindra supports it only after a map")

    @op
    def unbatch(self) -> "Dataset":
        """Splits each element along its first axis."""

        def rows(batches: Any) -> Iterator[Any]:
            for batch in batches:
                yield from (_elements.rows_of(batch, i) for i in range(_elements.count_rows(batch)))

        return self._through(rows, INFINITE if self.size == INFINITE else UNKNOWN, lambda s: s[1:])

    @op
    def rebatch(self, batch_size: Any, drop_remainder: bool = False) -> "Dataset":
        """Regroups batches into those of `batch_size`. `drop_remainder` drops a short last one."""
        return self.unbatch().batch(batch_size, drop_remainder)

    @op
    def window(
        self, size: Any, shift: Any = None, stride: Any = 1, drop_remainder: bool = False
    ) -> "Dataset":
        """Datasets of `size` elements that lie `stride` apart, starting every `shift` elements.

        `drop_remainder` drops the short ones.
        """
        size, stride = positive("size", size), positive("stride", stride)
        shift = size if shift is None else positive("shift", shift)

        def elements() -> Iterator[Any]:
            for group in _streams.windows(self.elements(), size, shift, stride):
                if len(group) == size or not drop_remainder:
                    yield _elements.map_leaves(lambda *xs: Dataset(lambda: xs, len(xs)), *group)

        starts = max(self.size - (size - 1) * stride * drop_remainder, 0)
        return Dataset(elements, self.size if self.size < 0 else -(-starts // shift))

    @op
    def shuffle(
        self, buffer_size: Any, seed: Any = None, reshuffle_each_iteration: Any = True
    ) -> "Dataset":
        """Shuffles through a buffer of `buffer_size` elements, anew in each pass if
        `reshuffle_each_iteration`.

        A `seed` gives another order than TensorFlow's.
        """
        size, generator = buffer_of(buffer_size), passes(seed, reshuffle_each_iteration)
        return self._through(lambda items: _streams.shuffled(items, size, generator()), self.size)

    @op
    def repeat(self, count: Any = None) -> "Dataset":
        """Goes through the elements `count` times, or for ever."""
        times = -1 if count is None else int(count)
        size = self.size * times
        if size and min(self.size, times) < 0:
            size = INFINITE if times < 0 else self.size
        return Dataset(
            lambda: _streams.repeated(self.elements, times), size, lambda: self.element_spec
        )

    @op
    def take(self, count: Any) -> "Dataset":
        """The first `count` elements, or all for -1."""
        if (count := int(count)) < 0:
            return self
        size = count if self.size == INFINITE else min(count, self.size)
        return self._through(lambda items: itertools.islice(items, count), size)

    @op
    def skip(self, count: Any) -> "Dataset":
        """The elements after the first `count`."""
        if (count := int(count)) < 0:
            return self.take(0)
        size = self.size if self.size < 0 else max(self.size - count, 0)
        return self._through(lambda items: itertools.islice(items, count, None), size)

    @op
    def shard(self, num_shards: Any, index: Any) -> "Dataset":
        """One element in every `num_shards`, from `index` on."""
        step, first = positive("num_shards", num_shards), int(index)
        if not 0 <= first < step:
            raise ValueError(f"Dataset.shard: received index={first}, expected one below {step}")
        size = self.size if self.size < 0 else len(range(first, self.size, step))
        return self._through(lambda items: itertools.islice(items, first, None, step), size)

    @op
    def enumerate(self, start: Any = 0) -> Any:
        """Pairs each element with its number, counted from `start`."""
        return Dataset.zip(Dataset.counter(start), self)

    @op
    def concatenate(self, dataset: "Dataset") -> "Dataset":
        """These elements, and then those of `dataset`."""
        mine, theirs = ([x.dtype for x in nest.flatten(d.element_spec)] for d in (self, dataset))
        if mine != theirs:
            raise TypeError(f"Dataset.concatenate: received elements of {theirs}, expected {mine}")
        sizes = self.size, dataset.size
        size = INFINITE if INFINITE in sizes else UNKNOWN if UNKNOWN in sizes else sum(sizes)
        return self._through(lambda items: itertools.chain(items, dataset.elements()), size)

    @op
    def unique(self) -> "Dataset":
        """Drops each element that has come before."""

        def distinct(items: Any) -> Iterator[Any]:
            seen = set()
            for item in items:
                if (key := _elements.array_of(item).item()) not in seen:
                    seen.add(key)
                    yield item

        return self._through(distinct)

    @op
    def cache(self, filename: Any = "") -> "Dataset":
        """Keeps the elements in memory after the first whole pass. A `filename` is refused."""
        unsupported("data.Dataset.cache", filename=filename or None)
        whole: list[list[Any]] = []

        def elements() -> Iterator[Any]:
            kept = []
            for element in self.elements():
                kept.append(element)
                yield element
            if not _streams.is_peeking.get():
                whole.append(kept)

        return Dataset(
            lambda: whole[0] if whole else elements(), self.size, lambda: self.element_spec
        )

    @op
    def prefetch(self, buffer_size: Any) -> "Dataset":
        """Prepares up to `buffer_size` elements ahead, in a thread."""
        return self._through(lambda items: _streams.prefetched(items, int(buffer_size)), self.size)


class Mapped(Dataset):
    def __init__(self, source: Dataset, f: _Function, threads: Any) -> None:
        super().__init__(
            lambda: _streams.mapped(f, source.elements(), threads),
            source.size,
            lambda: self._peek(source),
        )
        self._source, self._f, self._threads = source, f, threads

    @op
    def ignore_errors(self, log_warning: bool = False) -> Dataset:
        """It skips the elements for which this map fails, or one just before it."""

        def attempt(element: Any) -> list[Any]:
            try:
                return [self._f(element)]
            except (IndexError, OSError, ValueError) as error:
                if log_warning:
                    warnings.warn(f"Dataset: an element is skipped: {error}", stacklevel=2)
                return []

        source = self._source
        source = source.ignore_errors(log_warning) if isinstance(source, Mapped) else source
        kept = Mapped(source, attempt, self._threads)
        return Dataset(lambda: itertools.chain.from_iterable(kept.elements()))


def _batches(elements: _Function, size: int, are_alike: bool) -> Dataset:
    peeked = Dataset(elements)

    def spec() -> Any:
        return _elements.reshaped(peeked.element_spec, lambda shape: (None, *shape[1:]))

    return Dataset(elements, size, None if are_alike else spec)
