"""The iterators that datasets are made of. They do not look inside their elements."""

import collections
import contextvars
import itertools
import os
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from tindra import _core

AUTOTUNE = INFINITE = -1
UNKNOWN = -2

is_peeking = contextvars.ContextVar("is_peeking", default=False)

_END = object()
_AHEAD = 6  # Results for each thread of a map, which keep it busy while a batch is put together.
# Handing work to a thread costs about a tenth of this.
_SECONDS_WORTH_A_THREAD = 5e-4


def peek(make: Callable[[], Iterable[Any]], count: int) -> list[Any]:
    """The first items of a pass that counts as none."""
    context = contextvars.copy_context()
    context.run(is_peeking.set, True)
    return context.run(lambda: list(itertools.islice(make(), count)))


def groups(items: Iterable[Any], size: int, drop_remainder: bool) -> Iterator[list[Any]]:
    source = iter(items)
    while (group := list(itertools.islice(source, size))) and (
        len(group) == size or not drop_remainder
    ):
        yield group


def grouped(
    items: Iterable[Any], key_of: Callable[[Any], int], size_of: Callable[[int], int]
) -> Iterator[tuple[int, list[Any]]]:
    """Each key's items, whenever there are enough of them, and at the end those that are left."""
    waiting: dict[int, list[Any]] = {}
    for item in items:
        waiting.setdefault(key := key_of(item), []).append(item)
        if len(waiting[key]) >= size_of(key):
            yield key, waiting.pop(key)
    yield from sorted(waiting.items())


def repeated(make: Callable[[], Iterable[Any]], count: int) -> Iterator[Any]:
    for _ in itertools.count() if count < 0 else range(count):
        is_empty = True
        for item in make():
            is_empty = False
            yield item
        if is_empty:
            return


def shuffled(items: Iterable[Any], size: int, generator: np.random.Generator) -> Iterator[Any]:
    """Each item takes the place of a random one in a buffer, which comes out."""
    source, (places, ending) = iter(items), generator.spawn(2)
    buffer = list(itertools.islice(source, size))
    for item in source:
        place = int(places.random() * size)
        yield buffer[place]
        buffer[place] = item
    yield from map(buffer.__getitem__, ending.permutation(len(buffer)))


def shuffled_runs(runs: Iterable[Any], size: int, generator: np.random.Generator) -> Iterator[Any]:
    """`shuffled`, in the same order, for row numbers that come and go in arrays."""
    buffer, (places, ending) = np.empty(0, np.int64), generator.spawn(2)
    for run in runs:
        waiting = np.concatenate([buffer, run])
        if len(waiting) <= size:
            buffer = waiting
            continue
        drawn = (places.random(len(waiting) - size) * size).astype(np.int64)
        slots = np.concatenate([np.arange(size), drawn])
        # Sorted by slot, each row comes just before the one that pushes it out.
        order = np.argsort(slots, kind="stable")
        is_last = np.append(np.diff(slots[order]) != 0, True)
        leaving = np.empty_like(waiting)
        leaving[order[1:]] = waiting[order[:-1]]
        buffer = waiting[order[is_last]]
        yield leaving[size:]
    if len(buffer):
        yield buffer[ending.permutation(len(buffer))]


def regrouped(runs: Iterable[Any], size: int, drop_remainder: bool) -> Iterator[Any]:
    """The same row numbers, in arrays of `size`."""
    rest = np.empty(0, np.int64)
    for run in runs:
        rows = np.concatenate([rest, run])
        whole = len(rows) // size * size
        yield from rows[:whole].reshape(-1, size)
        rest = rows[whole:]
    if len(rest) and not drop_remainder:
        yield rest


def sliced_runs(runs: Iterable[Any], start: int, stop: int | None) -> Iterator[Any]:
    seen = 0
    for run in runs:
        if len(part := run[max(start - seen, 0) : None if stop is None else stop - seen]):
            yield part
        seen += len(run)
        if stop is not None and seen >= stop:
            return


def _ahead(
    f: Callable[[Any], Any], items: Iterable[Any], threads: int, depth: int
) -> Iterator[Any]:
    """`map`, in order, with up to `depth` results computed before they are asked for."""
    pool = ThreadPoolExecutor(threads, "tindra-data", _core.stop_spinning_for_this_thread)
    pending = collections.deque[Any]()
    try:
        for item in items:
            pending.append(pool.submit(contextvars.copy_context().run, f, item))
            if len(pending) > depth:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _timed(results: Iterator[Any]) -> Any:
    """Yields the first few, and returns whether they were slow enough to be worth threads."""
    quickest = float("inf")
    for _ in range(3):
        start = time.perf_counter()
        if (result := next(results, _END)) is _END:
            return False
        quickest = min(quickest, time.perf_counter() - start)
        yield result
    return quickest > _SECONDS_WORTH_A_THREAD


def mapped(f: Callable[[Any], Any], items: Iterable[Any], threads: int | None) -> Iterator[Any]:
    source = iter(items)
    if threads == AUTOTUNE:
        threads = len(os.sched_getaffinity(0)) if (yield from _timed(map(f, source))) else 1
    elif threads:  # The first call may compile `f` or build its layers.
        yield from map(f, itertools.islice(source, 1))
    yield from (
        _ahead(f, source, threads, _AHEAD * threads) if threads and threads > 1 else map(f, source)
    )


def prefetched(items: Iterable[Any], depth: int) -> Iterator[Any]:
    source = iter(items)
    if depth == AUTOTUNE:
        depth = 2 if (yield from _timed(source)) else 0
    results = _ahead(lambda _: next(source, _END), itertools.repeat(None), 1, depth)
    yield from itertools.takewhile(lambda item: item is not _END, results) if depth else source


def interleaved(sources: Iterable[Iterable[Any]], cycle: int, block: int) -> Iterator[Any]:
    waiting = map(iter, sources)
    slots: list[Any] = [None] * cycle
    while True:
        has_any = False
        for i in range(cycle):
            slots[i] = slots[i] or next(waiting, None)
            if slots[i] is not None:
                has_any, items = True, list(itertools.islice(slots[i], block))
                yield from items
                slots[i] = slots[i] if len(items) == block else None
        if not has_any:
            return


def windows(items: Iterable[Any], size: int, shift: int, stride: int) -> Iterator[list[Any]]:
    source, span = iter(items), (size - 1) * stride + 1
    held = list(itertools.islice(source, span))
    while held:
        yield held[::stride]
        held = [*held, *itertools.islice(source, shift)][shift:]


def sampled(sources: Any, weights: Any, generator: Any, stops_early: bool) -> Iterator[Any]:
    iterators, chances = list(map(iter, sources)), np.array(weights, float)
    while chances.any():
        chosen = generator.choice(len(chances), p=chances / chances.sum())
        if (item := next(iterators[chosen], _END)) is not _END:
            yield item
        elif stops_early:
            return
        else:
            chances[chosen] = 0
