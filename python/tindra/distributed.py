"""Several processes that run one program: see docs/guides/distributed.md.

Without `TINDRA_DISTRIBUTE=data` and a launcher, a process is rank 0 of 1 and all of this works
without MPI. But for `rank` and `size`, every rank must make the same calls in the same order.
Arrays may be nested in tuples, lists and dicts.
"""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, Literal

from tindra import _core
from tindra._core import Array

__all__ = ["all_gather", "all_reduce", "barrier", "broadcast", "local", "rank", "size", "split"]


def rank() -> int:
    """This process's number, from 0."""
    return _core.rank()


def size() -> int:
    """The number of ranks."""
    return _core.rank_count()


def barrier() -> None:
    """Waits until every rank has come here."""
    _core.barrier()


def all_reduce(x: Any, /, op: Literal["sum", "mean", "max", "min"] = "sum") -> Any:
    """Combines every rank's `x` by `op`, element by element. Every rank gets the same bits."""
    return _each(x, lambda array: _core.all_reduce(array, op))


def broadcast(x: Any, /, root: int = 0) -> Any:
    """The `x` of the rank `root`."""
    return _each(x, lambda array: _core.broadcast(array, root))


def all_gather(x: Any, /) -> Any:
    """Every rank's `x`, in the order of the ranks, along a new first axis."""
    return _each(x, _core.all_gather)


def split(batch: Any, /) -> Any:
    """Returns `batch`, and inside `jit` lets the ranks divide the work on it by its first axis.

    It must be the same on every rank. The function's results stay those of one process.
    """
    return _each(batch, _core.split_rows)


@contextlib.contextmanager
def local() -> Iterator[None]:
    """Inside, this thread works as a process on its own would: it is rank 0 of 1."""
    _core.enter_local()
    try:
        yield
    finally:
        _core.leave_local()


def _each(x: Any, f: Callable[[Any], Array]) -> Any:
    if isinstance(x, dict):
        # The ranks may have filled theirs in different orders.
        done = {key: _each(x[key], f) for key in sorted(x, key=repr)}
        return {key: done[key] for key in x}
    if isinstance(x, tuple | list):
        items = [_each(item, f) for item in x]
        return type(x)(*items) if hasattr(x, "_fields") else type(x)(items)
    return None if x is None else f(x)
