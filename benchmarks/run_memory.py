"""Checks that memory stays flat over many Keras steps, and over many models that come and go.

KERAS_BACKEND=tindra python benchmarks/run_memory.py

It fails if the process or the device grows by more than --tolerance after the first fifth of a run.
"""

import argparse
import gc
import itertools
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import layers

import tindra

MIB = 1 << 20
READINGS = 5
BATCH = 8

_rng = np.random.default_rng(0)
IDS = _rng.integers(0, 50, (125 * BATCH, 6)).astype("int32")
LABELS = _rng.integers(0, 2, len(IDS)).astype("float32")


class Reading(NamedTuple):
    resident: float  # MiB that the process holds.
    device: float  # MiB that Tindra has taken from the device.
    objects: int  # Python's.


def read() -> Reading:
    device = tindra.current_device()
    device.synchronize()
    gc.collect()
    resident = int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    return Reading(resident / MIB, device.statistics().bytes_reserved / MIB, len(gc.get_objects()))


def make_model(units: int) -> Any:
    embedding = layers.Embedding(50, 8, mask_zero=True)
    stack = [embedding, layers.GRU(units), layers.Dropout(0.1), layers.Dense(1, "sigmoid")]
    model = keras.Sequential([keras.Input((None,), dtype="int32"), *stack])
    model.compile("adam", "binary_crossentropy", metrics=["accuracy"])
    return model


def batches() -> Iterator[tuple[Any, Any]]:
    for start in itertools.cycle(range(0, len(IDS), BATCH)):
        yield IDS[start : start + BATCH], LABELS[start : start + BATCH]


def on_arrays() -> Callable[[int], object]:
    model, steps = make_model(8), len(IDS) // BATCH
    return lambda count: model.fit(IDS, LABELS, BATCH, epochs=max(1, count // steps), verbose=0)


def on_a_generator() -> Callable[[int], object]:
    """With a batch hook, so that each step is a call from Python that uploads and reads."""
    model, hook = (
        make_model(8),
        keras.callbacks.LambdaCallback(on_train_batch_end=lambda batch, logs: None),
    )
    options = {"callbacks": [hook], "shuffle": False, "verbose": 0}
    return lambda count: model.fit(batches(), steps_per_epoch=count, **options)


def new_models() -> Callable[[int], object]:
    """Of ten sizes in turn, and with no call of `clear_session`."""
    sizes = itertools.cycle(range(8, 18))

    def run(count: int) -> None:
        for units in itertools.islice(sizes, count):
            model = make_model(units)
            model.fit(IDS[:40], LABELS[:40], BATCH, validation_split=0.2, verbose=0)
            model.predict(IDS[:BATCH], verbose=0)

    return run


def growth(title: str, total: int, run: Callable[[int], object]) -> float:
    """Prints a reading after each fifth of the work, and returns the MiB gained since the first."""
    print(f"{title:<24}{'process MiB':>12}{'device MiB':>12}{'Python objects':>16}")
    readings = []
    for part in range(1, READINGS + 1):
        run(total // READINGS)
        readings.append(now := read())
        done = part * (total // READINGS)
        print(f"{done:<24,}{now.resident:>12.1f}{now.device:>12.1f}{now.objects:>16,}", flush=True)
    first, last = readings[0], readings[-1]
    return max(last.resident - first.resident, last.device - first.device)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--steps", type=int, default=100_000, help="0 leaves them out")
    parser.add_argument("--models", type=int, default=200, help="0 leaves them out")
    parser.add_argument("--tolerance", type=float, default=8, help="in MiB")
    options = parser.parse_args()
    if keras.backend.backend() != "tindra":
        sys.exit("Set KERAS_BACKEND=tindra")
    runs = {
        "Steps on arrays": (options.steps, on_arrays),
        "Steps on a generator": (options.steps, on_a_generator),
        "Models": (options.models, new_models),
    }
    grown = {
        title: growth(title, total, start())
        for title, (total, start) in runs.items()
        if total >= READINGS
    }
    for title, gained in grown.items():
        print(f"{title}: {gained:+.1f} MiB")
    if any(gained > options.tolerance for gained in grown.values()):
        sys.exit(f"Memory grew by more than {options.tolerance} MiB")


if __name__ == "__main__":
    main()
