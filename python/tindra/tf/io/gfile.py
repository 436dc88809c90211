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
    encoding = None if "b" in mode else "utf-8-sig" if "r" in mode else "utf-8"
    return open(path_of(name), mode, encoding=encoding)


def stat(path: Any) -> SimpleNamespace:
    found = os.stat(path_of(path))
    return SimpleNamespace(
        length=found.st_size, mtime_nsec=found.st_mtime_ns, is_directory=isdir(path)
    )


def exists(path: Any) -> bool:
    return os.path.exists(path_of(path))


def isdir(path: Any) -> bool:
    return os.path.isdir(path_of(path))


def listdir(path: Any) -> list[str]:
    return os.listdir(path_of(path))


def glob(pattern: Any) -> list[str]:
    return [path for each in paths_of(pattern) for path in sorted(_glob.glob(each))]


def walk(top: Any, topdown: bool = True, onerror: Any = None) -> Any:
    return os.walk(path_of(top), topdown, onerror)


def makedirs(path: Any) -> None:
    os.makedirs(path_of(path), exist_ok=True)


def mkdir(path: Any) -> None:
    if not isdir(path):
        os.mkdir(path_of(path))


def remove(path: Any) -> None:
    os.remove(path_of(path))


def rmtree(path: Any) -> None:
    shutil.rmtree(path_of(path))


def _vacant(path: Any, overwrite: bool) -> str:
    if exists(path) and not overwrite:
        raise FileExistsError(f"{path_of(path)} exists; pass overwrite=True to replace it")
    return path_of(path)


def copy(src: Any, dst: Any, overwrite: bool = False) -> None:
    shutil.copyfile(path_of(src), _vacant(dst, overwrite))


def rename(src: Any, dst: Any, overwrite: bool = False) -> None:
    os.replace(path_of(src), _vacant(dst, overwrite))
