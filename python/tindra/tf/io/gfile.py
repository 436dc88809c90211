"""`tf.io.gfile`, for local files."""

import glob as _glob
import os
import shutil
from types import SimpleNamespace
from typing import IO, Any

from tindra.tf._files import path_of, paths_of
from tindra.tf._refusals import missing_from

__getattr__ = missing_from("io.gfile")

join = os.path.join


def GFile(name: Any, mode: str = "r") -> IO[Any]:
    """Opens the local file `name`, in Python's `mode`."""
    encoding = None if "b" in mode else "utf-8-sig" if "r" in mode else "utf-8"
    return open(path_of(name), mode, encoding=encoding)


def stat(path: Any) -> SimpleNamespace:
    """The length and the time of the file at `path`, and whether it is a folder."""
    found = os.stat(path_of(path))
    return SimpleNamespace(
        length=found.st_size, mtime_nsec=found.st_mtime_ns, is_directory=isdir(path)
    )


def exists(path: Any) -> bool:
    """Whether anything is at the local `path`."""
    return os.path.exists(path_of(path))


def isdir(path: Any) -> bool:
    """Whether `path` is a folder."""
    return os.path.isdir(path_of(path))


def listdir(path: Any) -> list[str]:
    """The names in the folder `path`."""
    return os.listdir(path_of(path))


def glob(pattern: Any) -> list[str]:
    """The local paths that match `pattern`, or any of a list of patterns."""
    return [path for each in paths_of(pattern) for path in sorted(_glob.glob(each))]


def walk(top: Any, topdown: bool = True, onerror: Any = None) -> Any:
    """Walks the folders under `top`, with the `topdown` and `onerror` of `os.walk`."""
    return os.walk(path_of(top), topdown, onerror)


def makedirs(path: Any) -> None:
    """Makes the folder `path` and its parents, unless they exist."""
    os.makedirs(path_of(path), exist_ok=True)


def mkdir(path: Any) -> None:
    """Makes the folder `path`."""
    if not isdir(path):
        os.mkdir(path_of(path))


def remove(path: Any) -> None:
    """Deletes the file at `path`."""
    os.remove(path_of(path))


def rmtree(path: Any) -> None:
    """Deletes the folder `path` and all that it holds."""
    shutil.rmtree(path_of(path))


def _vacant(path: Any, overwrite: bool) -> str:
    if exists(path) and not overwrite:
        raise FileExistsError(f"{path_of(path)} exists; pass overwrite=True to replace it")
    return path_of(path)


def copy(src: Any, dst: Any, overwrite: bool = False) -> None:
    """Copies the file `src` to `dst`, which may exist only if `overwrite`."""
    shutil.copyfile(path_of(src), _vacant(dst, overwrite))


def rename(src: Any, dst: Any, overwrite: bool = False) -> None:
    """Moves `src` to `dst`, which may exist only if `overwrite`."""
    os.replace(path_of(src), _vacant(dst, overwrite))
