"""Files that are written beside their place and then moved there, so a kill leaves the old ones."""

import contextlib
import errno
import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

_PREFIX = ".tindra-saving-"


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _flush(path: Path) -> None:
    with _opened(path) as descriptor:
        try:
            os.fsync(descriptor)
        except OSError as error:
            if error.errno != errno.EINVAL:  # The file system has nothing to flush.
                raise


def _remove_abandoned(folder: Path) -> None:
    """A writer holds a lock on its stage, from before it puts anything there until it dies."""
    for stage in folder.glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError), _opened(stage) as descriptor:
            if any(stage.iterdir()):
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(stage)


@contextlib.contextmanager
def stage_in(folder: Path) -> Iterator[Path]:
    """An empty folder on the same file system, which is removed afterwards."""
    if not folder.is_dir():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(folder))
    _remove_abandoned(folder)
    with tempfile.TemporaryDirectory(None, _PREFIX, folder) as name, _opened(Path(name)) as lock:
        with contextlib.suppress(OSError):  # Where there are no locks, no stage looks abandoned.
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield Path(name)


def move(source: Path, target: Path) -> None:
    """Replaces a file in one step, keeping its permissions, or each of a folder's files."""
    if source.is_dir():
        target.mkdir(exist_ok=True)
        for entry in sorted(source.iterdir()):
            move(entry, target / entry.name)
        return
    _flush(source)
    if target.exists():
        if not os.access(target, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(target))
        old = target.stat()
        with contextlib.suppress(OSError):  # Only root can keep another's ownership.
            os.chown(source, old.st_uid, old.st_gid)
        with contextlib.suppress(OSError):  # Some file systems have no modes.
            source.chmod(old.st_mode & 0o777)
    source.replace(target)
    _flush(target.parent)


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Where to write what takes the place of `path`, if the block ends without an error."""
    target = Path(os.path.realpath(path))
    if target.exists() and not (target.is_file() or target.is_dir()):
        yield Path(path)  # A pipe or a device cannot be replaced.
        return
    with stage_in(target.parent) as stage:
        yield (staged := stage / Path(path).name)
        move(staged, target)
