"""Datasets over arrays in memory. They reorder the rows' numbers, and gather the rows last."""

from collections.abc import Callable, Iterable
from typing import Any

from tindra.tf._tensors import op
from tindra.tf.data import _elements, _streams
from tindra.tf.data._dataset import Dataset, buffer_of, passes, positive


class Rows(Dataset):
    """Single rows of `arrays`. `runs` begins a pass over their numbers, which come in arrays."""

    def __init__(self, arrays: Any, runs: Callable[[], Iterable[Any]], size: int) -> None:
        super().__init__(
            lambda: (_elements.rows_of(arrays, i) for run in runs() for i in run.tolist()),
            size,
            lambda: _elements.reshaped(_elements.spec_of(arrays), lambda shape: shape[1:]),
        )
        self._arrays, self._runs = arrays, runs

    @op
    def shuffle(
        self, buffer_size: Any, seed: Any = None, reshuffle_each_iteration: Any = True
    ) -> Dataset:
        size, generator = buffer_of(buffer_size), passes(seed, reshuffle_each_iteration)
        return Rows(
            self._arrays, lambda: _streams.shuffled_runs(self._runs(), size, generator()), self.size
        )

    @op
    def repeat(self, count: Any = None) -> Dataset:
        times, size = -1 if count is None else int(count), super().repeat(count).size
        return Rows(self._arrays, lambda: _streams.repeated(self._runs, times), size)

    @op
    def take(self, count: Any) -> Dataset:
        return self if count < 0 else self._part(0, int(count), super().take(count).size)

    @op
    def skip(self, count: Any) -> Dataset:
        return self.take(0) if count < 0 else self._part(int(count), None, super().skip(count).size)

    def _part(self, start: int, stop: int | None, size: int) -> Dataset:
        return Rows(self._arrays, lambda: _streams.sliced_runs(self._runs(), start, stop), size)

    @op
    def cache(self, filename: Any = "") -> Dataset:
        return Rows(self._arrays, Dataset(self._runs).cache(filename).elements, self.size)

    @op
    def prefetch(self, buffer_size: Any) -> Dataset:
        return self

    @op
    def batch(
        self, batch_size: Any, drop_remainder: bool = False, *args: Any, **kwargs: Any
    ) -> Dataset:
        plain = super().batch(batch_size, drop_remainder, *args, **kwargs)
        size = positive("batch_size", batch_size)
        numbers = Dataset(
            lambda: _streams.regrouped(self._runs(), size, drop_remainder), plain.size
        )
        return Batches(self._arrays, numbers, size, lambda: plain.element_spec)


def _of_numbers(name: str) -> Callable[..., Dataset]:
    def transform(self: "Batches", *args: Any, **kwargs: Any) -> Dataset:
        numbers = getattr(self.numbers, name)(*args, **kwargs)
        return Batches(self.arrays, numbers, self.batch_size, self._spec)

    return transform


class Batches(Dataset):
    """Batches of the rows of `arrays`, which `fit` can keep on the device."""

    def __init__(self, arrays: Any, numbers: Dataset, batch_size: int, spec: Any) -> None:
        super().__init__(
            lambda: (_elements.rows_of(arrays, rows) for rows in numbers.elements()),
            numbers.size,
            spec,
        )
        self.arrays, self.numbers, self.batch_size = arrays, numbers, batch_size

    cache = _of_numbers("cache")
    repeat = _of_numbers("repeat")
    shard = _of_numbers("shard")
    shuffle = _of_numbers("shuffle")
    skip = _of_numbers("skip")
    take = _of_numbers("take")

    @op
    def prefetch(self, buffer_size: Any) -> Dataset:
        return self
