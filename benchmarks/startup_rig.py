"""Starts and times the processes that run_startup.py compares."""

import argparse
import hashlib
import json
import os
import resource
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from run import environment, has_packages

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent

# What was measured, or why nothing was.
Samples = list[float] | str


class NotMeasuredError(Exception):
    pass


@dataclass(frozen=True)
class Finished:
    output: str
    launched: float  # On the monotonic clock.
    seconds: float
    cpu_seconds: float


def attempt(measure: Callable[[], list[float]]) -> Samples:
    try:
        return measure()
    except NotMeasuredError as error:
        return str(error)


def add_other_kernels(cache: Path, count: int) -> None:
    """Writes valid entries, of a small cubin's size, that no program asks for."""
    folder = cache / "kernels-v1"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for _ in range(count):
        value = os.urandom(4000)
        key = hashlib.sha256(value).hexdigest()
        checksum = hashlib.sha256(2 * key.encode()).hexdigest()
        (folder / key).touch(mode=0o600)
        (folder / key).write_bytes(f"tindra cache 1\n{checksum}\n".encode() + value)


def _cpu_seconds_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _wheel_folders() -> list[str]:
    lines = (ROOT / "python/tindra/library_folders.txt").read_text().splitlines()
    folders = (Path(sysconfig.get_path("purelib"), line) for line in lines)
    return [str(folder) for folder in folders if folder.is_dir()]


class Rig:
    """The options of a run, and a folder of its own for caches."""

    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.options = options
        self.device: str = options.device
        self.folder = folder

    def empty_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder))

    def run(
        self,
        *command: str | Path,
        engine: str = "tindra",
        cache: Path | None = None,
        variables: dict[str, str] | None = None,
    ) -> Finished:
        """Without `cache`, it uses the one that every other process of this run warms."""
        cache = cache or self.folder
        settings = argparse.Namespace(device=self.device, precision="float32", warm_cache=False)
        usual = environment(engine, settings, cache) | {"POCL_CACHE_DIR": str(cache / "pocl")}
        cpu_before, launched = _cpu_seconds_of_children(), time.monotonic()
        try:
            done = subprocess.run(
                command,
                env=usual | (variables or {}),
                capture_output=True,
                text=True,
                timeout=self.options.timeout,
                check=False,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise NotMeasuredError(error) from error
        seconds = time.monotonic() - launched
        if done.returncode != 0:
            last = done.stderr.strip().rpartition("\n")[2]
            raise NotMeasuredError(f"failed with status {done.returncode}: {last}")
        return Finished(done.stdout, launched, seconds, _cpu_seconds_of_children() - cpu_before)

    def run_built(self, program: str, *words: str | Path, cache: Path | None = None) -> Finished:
        """A C++ program of the build, with the libraries that it would have in Python."""
        paths = [*_wheel_folders(), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
        variables = {"LD_LIBRARY_PATH": ":".join(paths)}
        return self.run(self.options.build / program, *words, cache=cache, variables=variables)

    def bench(self, *words: str, cache: Path | None = None) -> Any:
        return json.loads(
            self.run_built("cli/tindra", "bench", *words, "--json", cache=cache).output
        )

    def peer_python(self, *packages: str) -> str:
        if self.device == "opencl":
            raise NotMeasuredError(f"{packages[-1]} has no OpenCL back end")
        pythons: list[str] = self.options.peer_python or [sys.executable]
        for python in pythons:
            if has_packages(python, packages):
                return python
        raise NotMeasuredError(f"no {' with '.join(packages)} in {', '.join(pythons)}")

    def take_turns(self, *measures: Callable[[], float], most: int | None = None) -> list[Samples]:
        """Samples of each, after a round that warms the caches. A drift then touches all alike."""
        results: list[Samples] = [[] for _ in measures]
        for _ in range(1 + min(self.options.repeats, most or self.options.repeats)):
            for i, measure in enumerate(measures):
                if isinstance(samples := results[i], list):
                    try:
                        samples.append(measure())
                    except NotMeasuredError as error:
                        results[i] = str(error)
        return [result if isinstance(result, str) else result[1:] for result in results]
