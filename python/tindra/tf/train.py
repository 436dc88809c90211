"""`tf.train`. A checkpoint stores a value under the path of attributes that leads to it."""

import functools
import os
from collections.abc import Callable
from typing import Any, Self

import numpy as np

import tindra
from tindra.tf import _checkpoint_files as files
from tindra.tf._checkpoint_paths import ROOT, cells, is_tracked, walk
from tindra.tf._files import path_of
from tindra.tf._function import require_values
from tindra.tf._refusals import missing_from
from tindra.tf._tensors import host, is_variable, tensor
from tindra.tf._variables import Module, Variable

__getattr__ = missing_from("train")


class _Restoration:
    """Gives stored values to the variables that exist, and to others when they are made."""

    def __init__(self, root: Any, values: dict[str, Any]) -> None:
        self._root, self._waiting, self._stored = root, values, set(values)
        self._restore(root, "", is_late=False)

    def _restore(self, node: Any, path: str, is_late: bool = True) -> None:
        found = {where: x for where, x in cells(node, path).items() if where in self._waiting}
        for where, cell in found.items():
            if self._waiting[where].shape != cell.shape:
                raise ValueError(
                    f"The checkpoint has shape {self._waiting[where].shape} for {where}, expected "
                    f"the variable's {cell.shape}"
                )
        for where, holder in walk(node, path):
            if where in found:
                value = tindra.asarray(self._waiting.pop(where), dtype=found[where].dtype)
                if is_late and is_variable(holder) and tindra._core.is_tracing():
                    # The trace that made the variable is discarded, with its assignments.
                    holder.cell = tindra.Variable(value)
                else:
                    found[where].assign(value)
            elif any(key.startswith(f"{where}/") for key in self._waiting):
                self._wait_for(holder, where)

    def _wait_for(self, node: Any, path: str) -> None:
        if isinstance(node, Module):
            vars(node)["_restore_later"] = lambda name, x: self._restore(x, f"{path}/{name}")
        elif not getattr(node, "built", True):
            build = node.build

            @functools.wraps(build)
            def build_and_restore(*args: Any, **kwargs: Any) -> None:
                vars(node)["build"] = build
                build(*args, **kwargs)
                self._restore(node, path)

            vars(node)["build"] = build_and_restore

    def expect_partial(self) -> Self:
        return self

    def assert_existing_objects_matched(self) -> Self:
        if missing := sorted(cells(self._root).keys() - self._stored - {"/save_counter"}):
            raise AssertionError(f"The checkpoint has no values for {missing}")
        return self

    def assert_nontrivial_match(self) -> Self:
        if not self._stored - self._waiting.keys() - {"/save_counter"}:
            raise AssertionError("The checkpoint has values for none of the variables")
        return self

    def assert_consumed(self) -> Self:
        if self._waiting or not self._stored:
            raise AssertionError(f"No variable has taken the values {sorted(self._waiting)}")
        return self.assert_existing_objects_matched()


class Checkpoint(Module):
    """Saves and restores the variables under `root` and the objects in `kwargs`.

    Its file is an .npz archive, and TensorFlow's own checkpoints are refused.
    """

    def __init__(self, root: Any = None, **kwargs: Any) -> None:
        self.save_counter: Any = Variable(0, False, dtype=tindra.int64, name="save_counter")
        for name, value in (kwargs if root is None else kwargs | {ROOT: root}).items():
            if not is_tracked(value):
                raise ValueError(
                    f"Checkpoint: received a {type(value).__name__} for {name}, expected a "
                    "variable, a module, a layer, an optimizer, a metric, a dataset's iterator or "
                    "a container of those"
                )
            setattr(self, name, value)

    @property
    def root(self) -> Any:
        """The object whose attributes are saved as the checkpoint's own."""
        return getattr(self, ROOT)

    def write(self, file_prefix: Any) -> str:
        """Writes the archive at `file_prefix`, with no number, and returns that prefix."""
        require_values("Saving a checkpoint")
        values = {path: host(cell.value) for path, cell in cells(self).items()}
        # The file format has no bfloat16, whose values float32 holds exactly.
        stored = {k: x.astype(np.float32) if x.dtype.kind == "V" else x for k, x in values.items()}
        files.write(prefix := path_of(file_prefix), stored)
        return prefix

    def save(self, file_prefix: Any) -> str:
        """Writes the archive at `file_prefix` and the next number, and returns its prefix."""
        folder = os.path.dirname(path_of(file_prefix))
        return self._save(f"{path_of(file_prefix)}-{int(self.save_counter) + 1}", folder, None)

    def _save(self, prefix: str, folder: str, most: int | None) -> str:
        prefixes = [*[x for x in files.listed(folder) if x != prefix], prefix]
        self.save_counter.assign_add(1)
        self.write(prefix)
        kept = prefixes[-most:] if most else prefixes
        files.record(folder, kept)
        for old in prefixes[: -len(kept)]:
            files.remove(old)
        return prefix

    def restore(self, save_path: Any) -> _Restoration:
        """Loads the checkpoint at `save_path`. A variable that is made later gets its
        value then.
        """
        return _Restoration(self, {} if save_path is None else files.read(path_of(save_path)))

    read = restore


class CheckpointManager:
    """Keeps the `max_to_keep` latest saves of `checkpoint` in `directory`, under `checkpoint_name`.

    It saves at most once in `checkpoint_interval` steps of `step_counter`, and calls `init_fn` if
    there is nothing to restore.
    """

    def __init__(
        self,
        checkpoint: Checkpoint,
        directory: Any,
        max_to_keep: int | None,
        *,
        checkpoint_name: str = "ckpt",
        step_counter: Any = None,
        checkpoint_interval: int | None = None,
        init_fn: Callable[[], Any] | None = None,
    ) -> None:
        if max_to_keep is not None and max_to_keep < 1:
            raise ValueError(f"Received max_to_keep={max_to_keep}, expected None or at least 1")
        if checkpoint_interval is not None and step_counter is None:
            raise ValueError("Received a checkpoint_interval, expected a step_counter with it")
        self.checkpoint_interval, self._steps = checkpoint_interval, step_counter
        self._initialize = init_fn
        self._saved_at: int | None = None
        self.checkpoint, self.directory = checkpoint, path_of(directory)
        self._most, self._name = max_to_keep, checkpoint_name

    @property
    def checkpoints(self) -> list[str]:
        """The prefixes that are kept, the oldest first."""
        return files.listed(self.directory)

    @property
    def latest_checkpoint(self) -> str | None:
        """The newest prefix, or None."""
        return latest_checkpoint(self.directory)

    def save(self, checkpoint_number: Any = None, check_interval: bool = True) -> str | None:
        """Saves under `checkpoint_number` or the next one, unless `check_interval` finds it too
        soon.
        """
        if self.checkpoint_interval is not None:
            step, least = int(self._steps), max(self.checkpoint_interval * check_interval, 1)
            if self._saved_at is not None and 0 <= step - self._saved_at < least:
                return None
            self._saved_at = step
        number = (
            self.checkpoint.save_counter + 1 if checkpoint_number is None else checkpoint_number
        )
        prefix = os.path.join(self.directory, f"{self._name}-{int(number)}")
        return self.checkpoint._save(prefix, self.directory, self._most)

    def restore_or_initialize(self) -> str | None:
        """Restores the newest checkpoint and returns its prefix, or else calls `init_fn`."""
        self.checkpoint.restore(latest := self.latest_checkpoint)
        if latest is None and self._initialize is not None:
            self._initialize()
        if latest is not None and self.checkpoint_interval is not None:
            self._saved_at = int(self._steps)
        return latest


def latest_checkpoint(checkpoint_dir: Any) -> str | None:
    """The newest prefix in `checkpoint_dir`, or None."""
    return next(reversed(files.listed(path_of(checkpoint_dir))), None)


def _stored_at(folder_or_prefix: Any) -> dict[str, Any]:
    path = path_of(folder_or_prefix)
    return files.read((latest_checkpoint(path) if os.path.isdir(path) else None) or path)


def list_variables(ckpt_dir_or_file: Any) -> list[tuple[str, list[int]]]:
    """The name and the shape of each value in the checkpoint at `ckpt_dir_or_file`."""
    values = _stored_at(ckpt_dir_or_file)
    return sorted((name.removeprefix("/"), list(x.shape)) for name, x in values.items())


def load_variable(ckpt_dir_or_file: Any, name: str) -> Any:
    """The value called `name` in the checkpoint at `ckpt_dir_or_file`."""
    values = _stored_at(ckpt_dir_or_file)
    if f"/{name}" not in values:
        raise KeyError(f"load_variable: received {name!r}, expected a name from list_variables")
    return values[f"/{name}"]


class ExponentialMovingAverage:
    """Averages of variables that forget by `decay`, and sooner while `num_updates` is small."""

    def __init__(self, decay: Any, num_updates: Any = None, *, name: Any = None) -> None:
        self._decay, self._updates = decay, num_updates
        self._averages: dict[int, tuple[Any, Variable]] = {}

    def apply(self, var_list: Any) -> None:
        """Moves the average of each variable in `var_list` towards its value."""
        decay = tensor(self._decay)
        if self._updates is not None:
            count = tensor(tensor(self._updates), decay.dtype)
            decay = tindra.minimum(decay, (1 + count) / (10 + count))
        for x in var_list:
            if id(x) not in self._averages:
                self._averages[id(x)] = x, Variable(x, trainable=False)
            average = self._averages[id(x)][1]
            average.assign_sub((average - x) * tensor(1 - decay, average.dtype))

    def average(self, var: Any) -> Variable | None:
        """The variable that holds the average of `var`."""
        return self._averages[id(var)][1] if id(var) in self._averages else None
