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


def _source(name: str) -> Any:
    def make(*args: Any, **kwargs: Any) -> Any:
        from tindra.tf.data import _sources  # It needs this class.

        return op(getattr(_sources, name))(*args, **kwargs)

    return staticmethod(make)


class Dataset(Source):
    choose_from_datasets = _source("choose_from_datasets")
    counter = _source("counter")
    from_generator = _source("from_generator")
    from_tensor_slices = _source("from_tensor_slices")
    from_tensors = _source("from_tensors")
    list_files = _source("list_files")
    random = _source("random_of")
    range = _source("range_of")
    sample_from_datasets = _source("sample_from_datasets")
    zip = _source("zip_of")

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
        return Mapped(self, on_elements(map_func), num_parallel_calls)

    @op
    def filter(self, predicate: _Function) -> "Dataset":
        f = on_elements(predicate)
        return self._through(lambda items: filter(f, items))

    @op
    def take_while(self, predicate: _Function) -> "Dataset":
        f = on_elements(predicate)
        return self._through(lambda items: itertools.takewhile(f, items))

    @op
    def flat_map(self, map_func: _Function) -> "Dataset":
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
        raise NotImplementedError("Dataset.ignore_errors: Tindra supports it only after a map")

    @op
    def unbatch(self) -> "Dataset":
        def rows(batches: Any) -> Iterator[Any]:
            for batch in batches:
                yield from (_elements.rows_of(batch, i) for i in range(_elements.count_rows(batch)))

        return self._through(rows, INFINITE if self.size == INFINITE else UNKNOWN, lambda s: s[1:])

    @op
    def rebatch(self, batch_size: Any, drop_remainder: bool = False) -> "Dataset":
        return self.unbatch().batch(batch_size, drop_remainder)

    @op
    def window(
        self, size: Any, shift: Any = None, stride: Any = 1, drop_remainder: bool = False
    ) -> "Dataset":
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
        size, generator = buffer_of(buffer_size), passes(seed, reshuffle_each_iteration)
        return self._through(lambda items: _streams.shuffled(items, size, generator()), self.size)

    @op
    def repeat(self, count: Any = None) -> "Dataset":
        times = -1 if count is None else int(count)
        size = self.size * times
        if size and min(self.size, times) < 0:
            size = INFINITE if times < 0 else self.size
        return Dataset(
            lambda: _streams.repeated(self.elements, times), size, lambda: self.element_spec
        )

    @op
    def take(self, count: Any) -> "Dataset":
        if (count := int(count)) < 0:
            return self
        size = count if self.size == INFINITE else min(count, self.size)
        return self._through(lambda items: itertools.islice(items, count), size)

    @op
    def skip(self, count: Any) -> "Dataset":
        if (count := int(count)) < 0:
            return self.take(0)
        size = self.size if self.size < 0 else max(self.size - count, 0)
        return self._through(lambda items: itertools.islice(items, count, None), size)

    @op
    def shard(self, num_shards: Any, index: Any) -> "Dataset":
        step, first = positive("num_shards", num_shards), int(index)
        if not 0 <= first < step:
            raise ValueError(f"Dataset.shard: received index={first}, expected one below {step}")
        size = self.size if self.size < 0 else len(range(first, self.size, step))
        return self._through(lambda items: itertools.islice(items, first, None, step), size)

    @op
    def enumerate(self, start: Any = 0) -> Any:
        return Dataset.zip(Dataset.counter(start), self)

    @op
    def concatenate(self, dataset: "Dataset") -> "Dataset":
        mine, theirs = ([x.dtype for x in nest.flatten(d.element_spec)] for d in (self, dataset))
        if mine != theirs:
            raise TypeError(f"Dataset.concatenate: received elements of {theirs}, expected {mine}")
        sizes = self.size, dataset.size
        size = INFINITE if INFINITE in sizes else UNKNOWN if UNKNOWN in sizes else sum(sizes)
        return self._through(lambda items: itertools.chain(items, dataset.elements()), size)

    @op
    def unique(self) -> "Dataset":
        def distinct(items: Any) -> Iterator[Any]:
            seen = set()
            for item in items:
                if (key := _elements.array_of(item).item()) not in seen:
                    seen.add(key)
                    yield item

        return self._through(distinct)

    @op
    def cache(self, filename: Any = "") -> "Dataset":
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
