"""The `cli` fixture, which runs the built `tindra` command."""

import hashlib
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
        assert code in (None, result.returncode), result.stdout + result.stderr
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
def pretend_rocm(tmp_path_factory):
    """The variables that give a process ROCm 6.3 with one card, whose kernels run on the host."""
    root = tmp_path_factory.mktemp("rocm")
    (root / "lib").mkdir()
    library = BUILT.parents[1] / "tests/libtindra_pretend_hip.so"
    assert library.exists(), f"{library} is missing: run `make build-tests`"
    names = [f"lib{name}.so.{major}" for name in ("amdhip64", "hiprtc") for major in (5, 6, 7)]
    for name in [*names, "libamd_comgr.so.2"]:
        (root / "lib" / name).symlink_to(library)
    script = Path(__file__).parents[1] / "pretend_hip/compile.py"
    (root / "compile").write_text(f"#!/bin/sh\nexec '{sys.executable}' -S '{script}'\n")
    (root / "compile").chmod(0o755)
    return {
        "ROCM_PATH": str(root),
        "PRETEND_COMPILER": str(root / "compile"),
        "PRETEND_CACHE": str(root),
        "PRETEND_TARGETS": "gfx906",
        "PRETEND_VERSION": "60342134",
    }


@pytest.fixture
def card(pretend_rocm, tmp_path):
    """Those, with the card as the default device and an empty kernel cache."""
    return {**pretend_rocm, "TINDRA_DEVICE": "hip", "TINDRA_CACHE_DIR": str(tmp_path / "cache")}


@pytest.fixture
def python():
    """Runs a script that has `np` and `td`, with more variables, and checks its exit code."""

    def run(script, env, code=0):
        command = [sys.executable, "-c", f"import numpy as np, tindra as td\n{script}"]
        result = subprocess.run(
            command, env=os.environ | env, capture_output=True, text=True, timeout=300, check=False
        )
        assert result.returncode == code, result.stdout + result.stderr
        return result

    return run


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


@pytest.fixture(scope="session")
def reference_folder(request):
    """What reference_models.py writes. It is kept for next time."""
    python = os.environ.get("TINDRA_REFERENCE_PYTHON")
    if not python:
        pytest.skip("TINDRA_REFERENCE_PYTHON does not name a Python that has Keras and JAX")
    script = Path(__file__).with_name("reference_models.py")
    key = hashlib.sha256(python.encode() + script.read_bytes()).hexdigest()
    folder = request.config.cache.mkdir(f"cli-references-{key}")
    if not (folder / "expected.json").exists():
        settings = {"KERAS_BACKEND": "jax", "JAX_PLATFORMS": "cpu"}
        subprocess.run([python, script, folder], env={**os.environ, **settings}, check=True)
    return folder


@pytest.fixture
def expected(reference_folder, tmp_path, monkeypatch):
    """Keras's results. Its models and data are copied to `tmp_path`, which becomes current."""
    shutil.copytree(reference_folder, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return json.loads((tmp_path / "expected.json").read_text())


@pytest.fixture
def system_cli(tmp_path):
    """Like `cli`, with the system's libraries in place of the wheels'."""
    return Command(BUILT, tmp_path)
