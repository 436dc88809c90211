"""`tf.summary`: TensorBoard's event files, through tensorboardX. Only rank 0 writes."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np

import tindra
from tindra.tf._files import path_of
from tindra.tf._host import effect
from tindra.tf._refusals import missing_from, optional
from tindra.tf._tensors import strings_of, tensor

__getattr__ = missing_from("summary")


class _Defaults(threading.local):
    writer: Any = None
    step: Any = None
    condition: Any = True


_defaults = _Defaults()


@contextlib.contextmanager
def _setting(**values: Any) -> Iterator[None]:
    before = {name: getattr(_defaults, name) for name in values}
    vars(_defaults).update(values)
    try:
        yield
    finally:
        vars(_defaults).update(before)


class SummaryWriter:
    """Writes summaries through `events`, a writer of tensorboardX. Use `create_file_writer`."""

    def __init__(self, events: Any) -> None:
        self._events = events

    @contextlib.contextmanager
    def as_default(self, step: Any = None) -> Iterator["SummaryWriter"]:
        """A context manager in which summaries go here, by default at `step`."""
        with _setting(writer=self._events, step=_defaults.step if step is None else step):
            yield self
        self.flush()

    def set_as_default(self, step: Any = None) -> None:
        """Sends summaries here from now on, by default at `step`."""
        _defaults.writer, _defaults.step = self._events, _defaults.step if step is None else step

    def flush(self) -> None:
        """Writes what is queued."""
        if self._events is not None:
            self._events.flush()

    def close(self) -> None:
        """Writes what is queued, and closes the file."""
        if self._events is not None:
            self._events.close()


def create_noop_writer() -> SummaryWriter:
    """A writer that drops everything."""
    return SummaryWriter(None)


def create_file_writer(
    logdir: Any,
    max_queue: int = 10,
    flush_millis: int = 120_000,
    filename_suffix: str = ".v2",
    name: Any = None,
) -> SummaryWriter:
    """A writer of a file in `logdir` that ends with `filename_suffix`.

    It writes after `max_queue` summaries or `flush_millis`.
    """
    if tindra.distributed.rank() > 0:
        return create_noop_writer()
    return SummaryWriter(
        optional("tensorboardX").SummaryWriter(
            path_of(logdir),
            max_queue=max_queue,
            flush_secs=flush_millis / 1000,
            filename_suffix=filename_suffix,
        )
    )


def record_if(condition: Any) -> contextlib.AbstractContextManager[None]:
    """A context manager in which summaries are written only if `condition` holds."""
    return _setting(condition=condition)


def flush(writer: SummaryWriter | None = None, name: Any = None) -> None:
    """Writes what `writer`, or the default one, has queued."""
    (writer or SummaryWriter(_defaults.writer)).flush()


def _write(add: Callable[[Any, Any, int], None], data: Any, step: Any) -> bool:
    events, condition = _defaults.writer, _defaults.condition
    if events is None:
        return False
    if (step := _defaults.step if step is None else step) is None:
        raise ValueError("tf.summary: received no step, and none is set as the default")

    def write(values: Any, at: Any, is_wanted: Any) -> None:
        if is_wanted:
            add(events, values, int(at))

    effect(write, tensor(data), step, condition() if callable(condition) else condition)
    return True


def scalar(name: str, data: Any, step: Any = None) -> bool:
    """Logs the number `data` under `name`, at `step`."""
    return _write(lambda events, x, at: events.add_scalar(name, float(x), at), data, step)


def histogram(name: str, data: Any, step: Any = None, buckets: int | None = None) -> bool:
    """Logs a histogram of `data` in `buckets` bins under `name`, at `step`."""
    return _write(
        lambda events, x, at: events.add_histogram(name, x, at, buckets or 30), data, step
    )


def text(name: str, data: Any, step: Any = None) -> bool:
    """Logs the string `data` under `name`, at `step`."""

    def add(events: Any, values: Any, at: int) -> None:
        events.add_text(name, b"\n\n".join(strings_of(values).flat).decode(errors="replace"), at)

    return _write(add, data, step)


def image(name: str, data: Any, step: Any = None, max_outputs: int = 3) -> bool:
    """Logs the first `max_outputs` pictures of `data` under `name`, at `step`."""

    def add(events: Any, images: Any, at: int) -> None:
        for i, pixels in enumerate(images if images.dtype == np.uint8 else images.clip(0, 1)):
            events.add_image(
                f"{name}/{i}" if len(images) > 1 else name, pixels, at, dataformats="HWC"
            )

    return _write(add, tensor(data)[:max_outputs], step)


experimental = SimpleNamespace(
    get_step=lambda: _defaults.step, set_step=lambda step: setattr(_defaults, "step", step)
)
