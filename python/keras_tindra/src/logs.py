"""A step's logs, packed so that reading all of them is one copy from the device."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

import tindra
from keras_tindra.src.tensors import Variable
from tindra import Array


@dataclass(frozen=True)
class _Place:
    dtype: str
    start: int
    stop: int
    shape: tuple[int, ...]


@dataclass(frozen=True)
class _Layout:
    """Not a dict, which `jit` would take apart and rebuild at each call."""

    entries: dict[str, Any]


def _entries(logs: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in sorted(logs.items()):
        if isinstance(value, Mapping):
            yield from _entries(value)
        else:
            yield name, value.value if isinstance(value, Variable) else value


class Logs(NamedTuple):
    """One vector for each type of value, and where each name's value lies in it."""

    vectors: dict[str, Array]
    layout: _Layout

    @staticmethod
    def pack(logs: Mapping[str, Any]) -> "Logs":
        parts: dict[str, list[Array]] = {}
        entries: dict[str, Any] = {}
        for name, value in _entries(logs):
            entries[name] = value
            if isinstance(value, Array):
                earlier = parts.setdefault(value.dtype.name, [])
                start = sum(part.size for part in earlier)
                entries[name] = _Place(value.dtype.name, start, start + value.size, value.shape)
                earlier.append(tindra.reshape(value, (value.size,)))
        return Logs({dtype: tindra.concat(xs) for dtype, xs in parts.items()}, _Layout(entries))

    def read(self) -> dict[str, Any]:
        """The logs as Python numbers. It raises the error that the device has met, if any.

        Keras's own conversion would swallow that error, and a KeyboardInterrupt too.
        """
        if not self.vectors:
            tindra.current_device().synchronize()
        vectors = {dtype: np.asarray(vector) for dtype, vector in self.vectors.items()}
        logs = dict(self.layout.entries)
        for name, place in logs.items():
            if isinstance(place, _Place):
                values = vectors[place.dtype][place.start : place.stop]
                logs[name] = values.reshape(place.shape) if place.shape else float(values[0])
        return logs
