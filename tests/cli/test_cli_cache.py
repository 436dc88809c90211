"""`tindra cache`, and the kernel cache as whole processes meet it."""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from pretend_cuda import NVRTC

SCRIPT = """
import tindra
total = float(tindra.sum(tindra.arange(100.0) ** 2))
print(total, tindra.current_device().statistics().kernels_compiled)
"""
TOTAL = sum(i * i for i in range(100))


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("TINDRA_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("TINDRA_SELF_CHECK", "0")
    return tmp_path / "cache"


@pytest.fixture
def gpu(device):
    if device.name == "cpu":
        pytest.skip("the CPU compiles nothing")
    return {"TINDRA_DEVICE": device.name}


def start(variables):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-c", SCRIPT], env=os.environ | variables, **pipes)


def finish(process, total=TOTAL):
    """The number of kernels that it compiled, and its stderr."""
    output, errors = process.communicate(timeout=120)
    assert process.returncode == 0, errors
    assert float(output.split()[0]) == total
    return int(output.split()[1]), errors


def compiled(variables, **options):
    return finish(start(variables), **options)[0]


def entries(root):
    return [path for path in root.glob("kernels-v1/*") if path.name != "tally"]


def test_processes_share_repair_and_clear_one_cache(cli, root, gpu):
    assert max(finish(process)[0] for process in [start(gpu) for _ in range(3)]) > 0
    assert compiled(gpu) == 0

    for path in entries(root):
        magic, checksum, value = path.read_bytes().split(b"\n", 2)
        inner = hashlib.sha256(value).hexdigest()
        assert checksum.decode() == hashlib.sha256((path.name + inner).encode()).hexdigest()
        path.write_bytes(b"\n".join([magic, checksum, value[:-1] + b"?"]))
    assert compiled(gpu) > 0
    assert compiled(gpu) == 0

    size = sum(-(-path.stat().st_size // 4096) * 4096 for path in entries(root))
    held = {"entries": len(entries(root)), "bytes": size}
    assert cli.json("cache").items() >= held.items()
    assert cli.json("cache", "clear")["removed"] == held
    assert list(root.glob("*/*")) == []


def test_a_folder_that_cannot_be_made_is_named_and_harmless(root, gpu):
    root.write_text("a file")
    count, errors = finish(start(gpu))
    assert count > 0
    assert errors.count(f"cannot keep compiled kernels in {root}") == 1
    assert root.read_text() == "a file"


def test_cubins_are_kept_for_each_architecture_and_compiler(root, tmp_path, pretend_driver):
    card = {**pretend_driver, "TINDRA_DEVICE": "cuda"}
    # The pretend card runs nothing, so its results are zeros.
    assert compiled(card, total=0) > 0
    assert compiled(card, total=0) == 0
    assert compiled({**card, "PRETEND_MAJOR": "8"}, total=0) > 0

    patched = Path(shutil.copy(NVRTC, tmp_path))
    with patched.open("ab") as file:
        file.write(b"\0")
    (builtins,) = NVRTC.parent.glob("libnvrtc-builtins.so.13.*")
    (tmp_path / builtins.name).symlink_to(builtins)
    card["LD_LIBRARY_PATH"] += f":{tmp_path}"
    assert compiled(card, total=0) > 0
    patched.unlink()


def test_an_absent_cache_is_empty_and_stays_absent(cli, root):
    assert cli.json("cache") == {
        "folder": str(root / "kernels-v1"),
        "entries": 0,
        "bytes": 0,
        "limit": 1 << 30,
        "ignored": None,
    }
    assert "Removed  0" in cli("cache", "clear").stdout
    assert not root.exists()


def test_clearing_removes_only_our_own_entries(cli, root):
    inner = root / "kernels-v1"
    inner.mkdir(parents=True, mode=0o700)
    (inner / ("b" * 64)).mkdir()
    names = ["notes.txt", "partial-results.csv", "A" * 64, f"{'b' * 64}/{'c' * 64}"]
    kept = [root / "model.keras", root / ("a" * 64), *(inner / name for name in names)]
    ours = [inner / ("0" * 64), inner / f"partial-{'1' * 64}", inner / "tally"]
    for path in kept + ours:
        path.write_text("text")
    kept.append(inner / ("d" * 64))
    kept[-1].symlink_to(kept[0])

    assert cli.json("cache", "clear")["removed"] == {"entries": 1, "bytes": 8192}
    assert all(path.read_text() == "text" for path in kept)
    assert not any(path.exists() for path in ours)


def test_clearing_follows_no_link_to_another_folder(cli, root, tmp_path):
    root.mkdir()
    (root / "kernels-v1").symlink_to(tmp_path)
    (tmp_path / ("a" * 64)).write_text("text")
    assert "it is a link" in cli.error("cache", "clear")
    assert (tmp_path / ("a" * 64)).exists()


def test_says_why_a_cache_is_not_used(cli, root):
    (root / "kernels-v1").mkdir(parents=True)
    (root / "kernels-v1").chmod(0o777)
    assert cli.json("cache")["ignored"] == "other users can write to it"
    homeless = {"TINDRA_CACHE_DIR": "", "XDG_CACHE_HOME": "", "HOME": ""}
    assert "neither TINDRA_CACHE_DIR nor HOME" in cli.error("cache", env=homeless)
    assert "did you mean 'clear'?" in cli.error("cache", "clean", code=2)
