"""The launcher of the sanitizers' unity build."""

import subprocess
from pathlib import Path

SCRIPT = Path(__file__).resolve().parents[2] / "scripts/compile-batch"


def compile_batch(folder, sources):
    (folder / "Unity").mkdir()
    for name, text in sources.items():
        (folder / name).write_text(text)
    batch = folder / "Unity/batch.cxx"
    batch.write_text("".join(f'#include "{folder / name}"\n\n' for name in sources))
    outputs = ["-MD", "-MT", "batch.o", "-MF", "batch.d", "-o", "batch.o"]
    command = [SCRIPT, "c++", *outputs, "-c", batch]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


def test_files_with_the_same_private_name_each_keep_their_own(tmp_path):
    sources = {
        "a.cpp": "static int own = 1; int a() { return own; }",
        "b.cpp": "static int own = 20; int b() { return own; }",
        "c.cpp": "static int own = 100; int a(), b(); int main() { return a() + b() + own; }",
    }
    done = compile_batch(tmp_path, sources)
    assert (done.returncode, done.stderr) == (0, "")
    assert all(name in (tmp_path / "batch.d").read_text() for name in sources)
    subprocess.run(["c++", "batch.o", "-o", "program"], cwd=tmp_path, check=True)
    assert subprocess.run([tmp_path / "program"], check=False).returncode == 121


def test_a_real_mistake_fails_the_batch(tmp_path):
    done = compile_batch(tmp_path, {"a.cpp": "int a;", "b.cpp": "int b = no_such_name;"})
    assert done.returncode == 1
    assert "b.cpp:1" in done.stderr
    assert not (tmp_path / "batch.o").exists()
