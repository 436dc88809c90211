"""The `cli` fixture, which runs the built `tindra` command."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from pretend_cuda import NVRTC, build_driver

BUILT = Path(__file__).resolve().parents[2] / "build/dev/cli/tindra"


class Command:
    def __init__(self, path, folder):
        self.path = path
        self.folder = folder

    def __call__(self, *words, code=0, env=None, **options):
        """Runs it, on the CPU unless told otherwise, and checks its exit code."""
        result = subprocess.run(
            [self.path, *map(str, words)],
            cwd=self.folder,
            env={**os.environ, "TINDRA_DEVICE": "cpu", **(env or {})},
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
            **options,
        )
        assert result.returncode == code, result.stdout + result.stderr
        return result

    def json(self, *words, **options):
        return json.loads(self(*words, "--json", **options).stdout)

    def error(self, *words, code=1, **options):
        """The message with which it fails."""
        return self.json(*words, code=code, **options)["error"]["message"]


@pytest.fixture(scope="session")
def pretend_driver(tmp_path_factory):
    """The variables that give a process a CUDA card that runs nothing, and the real NVRTC."""
    if not NVRTC.exists():
        pytest.skip(f"there is no {NVRTC}")
    return build_driver(tmp_path_factory.mktemp("driver"))


@pytest.fixture(scope="session")
def cli_path(tmp_path_factory):
    """The command, laid out beside this Python's packages as pip would install it."""
    assert BUILT.exists(), f"{BUILT} is missing: run `make build`"
    prefix = tmp_path_factory.mktemp("prefix")
    (prefix / "bin").mkdir()
    (prefix / "lib").symlink_to(Path(sys.prefix) / "lib")
    return Path(shutil.copy(BUILT, prefix / "bin"))


@pytest.fixture
def cli(cli_path, tmp_path):
    """Runs the command in `tmp_path`: `cli(...)`, `cli.json(...)` or `cli.error(...)`."""
    return Command(cli_path, tmp_path)
