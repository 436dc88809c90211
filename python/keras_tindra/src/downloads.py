"""Lets several ranks call `keras.utils.get_file` at once: a file appears whole or not at all.

They do not take turns through MPI, since a loader's threads, or one rank alone, may fetch files.
"""

import os
import tempfile
from pathlib import Path
from typing import Any

from keras.src.utils import file_utils

from keras_tindra.src.wrapping import Function, around


def _move(source: Path, target: Path) -> None:
    if source.is_symlink() or not source.is_dir():
        source.replace(target)
        return
    target.mkdir(exist_ok=True)
    for entry in list(source.iterdir()):
        _move(entry, target / entry.name)


@around
def _staged(write: Function, /, source: Any, path: Any = ".", *args: Any, **kwargs: Any) -> Any:
    target = Path(os.path.realpath(path))
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=target.parent) as folder:
        staged = Path(folder, target.name)
        result = write(source, str(staged), *args, **kwargs)
        if staged.exists():
            _move(staged, target)
    return result


def install() -> None:
    file_utils.urlretrieve = _staged(file_utils.urlretrieve)
    file_utils.extract_archive = _staged(file_utils.extract_archive)
