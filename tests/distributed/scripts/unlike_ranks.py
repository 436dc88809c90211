"""Ranks that differ in their memory and in their generators, and fetch one archive at once."""

import io
import json
import os
import tarfile
from pathlib import Path

import numpy as np

from tindra import distributed

rank = distributed.rank()
os.environ["TINDRA_MEMORY_LIMIT"] = str(3_000_000 if rank == 1 else 300_000_000)

import keras  # noqa: E402

keras.utils.set_random_seed(0)
x = np.random.default_rng(0).normal(size=(1024, 400)).astype("float32")
y = x[:, :1]

if rank == 0:
    with tarfile.open("rows.tar", "w") as archive:
        for number in range(20):
            member = tarfile.TarInfo(f"rows/{number}")
            member.size = x.nbytes
            archive.addfile(member, io.BytesIO(x.tobytes()))
distributed.barrier()
origin = Path("rows.tar").resolve().as_uri()
folder = Path(keras.utils.get_file(origin=origin, extract=True, cache_dir=".", fname="fetched"))
assert [path.read_bytes() == x.tobytes() for path in folder.glob("rows/*")] == [True] * 20


def batches(same_rows):
    order = np.arange(len(x))
    np.random.default_rng(rank).shuffle(order[same_rows:])
    for rows in np.split(order, [64, *range(128 + rank, 1000, 128)]):
        yield x[rows], y[rows]


model = keras.Sequential([keras.Input((400,)), keras.layers.Dense(1)])
model.compile("sgd", "mse")
model.fit(x, y, batch_size=256, verbose=0)
model.fit(batches(0), shuffle=False, verbose=0)
model.train_on_batch(*next(batches(0)))
print(
    "results",
    json.dumps([model.evaluate(batches(64), verbose=0), *model.get_weights()[0].ravel().tolist()]),
)
