"""Paths, lines of text, and writing that leaves no half of a file."""

import codecs
import contextlib
import gzip
import os
import uuid
from collections.abc import Iterator
from typing import Any, BinaryIO

from tindra.tf._refusals import chosen
from tindra.tf._tensors import strings_of


def paths_of(x: Any) -> list[str]:
    paths = [os.fsdecode(item) for item in strings_of(x).flat]
    for path in paths:
        if "://" in path:
            raise NotImplementedError(f"Received {path}, expected the path of a local file")
    return paths


def path_of(x: Any) -> str:
    (path,) = paths_of(x)
    return path


def lines_of(filename: Any, compression: str | None = None) -> Iterator[bytes]:
    """The lines in UTF-8, with neither their ends nor a byte order mark."""
    opener = chosen("data", "compression_type", compression or "", {"": open, "GZIP": gzip.open})
    with opener(path_of(filename), "rb") as file:
        is_wide = file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    encoding = "utf-16" if is_wide else "utf-8-sig"
    with opener(path_of(filename), "rt", encoding=encoding, errors="surrogateescape") as file:
        for line in file:
            yield line.removesuffix("\n").encode(errors="surrogateescape")


@contextlib.contextmanager
def replacing(path: str) -> Iterator[BinaryIO]:
    """A new file, which takes the place of `path` once it is whole."""
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    unfinished = f"{path}.{uuid.uuid4().hex}.tmp"
    try:
        with open(unfinished, "xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(unfinished, path)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.remove(unfinished)
