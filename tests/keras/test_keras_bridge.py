"""Keras finds the backend with no other setting, and is left alone when it is not chosen."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from keras_support import run_code

import _tindra_keras_bridge

REPORT = """
import keras, numpy as np
x = keras.ops.add(np.ones(2), 1)
print(keras.backend.backend(), type(x).__module__.split(".")[0], x.dtype.name, x.tolist())
"""


@pytest.fixture
def run(tmp_path):
    def run(code, settings=None, succeeds=True, **environment):
        (tmp_path / "keras.json").write_text(json.dumps(settings or {}))
        cleared = {"KERAS_BACKEND": None, "KERAS_ALLOW_UNOFFICIAL_BACKEND": None}
        environment = {**cleared, "KERAS_HOME": str(tmp_path), **environment}
        return run_code(tmp_path, code, succeeds, **environment).strip()

    return run


def test_the_variable_alone_selects_tindra(run):
    assert run(REPORT, KERAS_BACKEND="tindra") == "tindra tindra float32 [2.0, 2.0]"


def test_keras_json_selects_tindra_and_its_64_bit_mode(run):
    settings = {"backend": "tindra", "x64_mode": "explicit_x64"}
    assert run("import keras_tindra" + REPORT, settings) == "tindra tindra float64 [2.0, 2.0]"


def test_keras_loads_it_as_a_plug_in_without_the_bridge(run):
    code = "import sys\nsys.meta_path[:] = [x for x in sys.meta_path if 'tindra' not in repr(x)]"
    assert "Unsupported backend" in run(code + REPORT, succeeds=False, KERAS_BACKEND="tindra")
    output = run(code + REPORT, KERAS_BACKEND="tindra", KERAS_ALLOW_UNOFFICIAL_BACKEND="1")
    assert output == "tindra tindra float32 [2.0, 2.0]"


def test_another_backend_is_left_alone(run):
    code = """
import os, sys
try:
    import keras
except ValueError as error:
    print(error)
print([name for name in [*sys.modules, *os.environ] if "UNOFFICIAL" in name or name == "tindra"])
"""
    output = run(code, {"backend": "tindra"}, KERAS_BACKEND="elsewhere")
    assert output.splitlines() == ["Unsupported backend : elsewhere", "[]"]


def test_an_older_keras_is_told_to_upgrade(run, tmp_path):
    folder = tmp_path / "keras" / "src" / "backend"
    folder.mkdir(parents=True)
    (tmp_path / "keras" / "__init__.py").write_text("import keras.src.backend.config")
    (folder / "config.py").write_text("def backend(): return 'tindra'")
    (folder / "__init__.py").touch()
    (folder.parent / "version.py").write_text("__version__ = '3.14.0'")
    assert "needs Keras 3.15 or later, but 3.14.0" in run("import keras", succeeds=False)


def test_starting_python_imports_nothing_but_the_bridge():
    code = (
        f"import os, sys; sys.path.append({str(Path(_tindra_keras_bridge.__file__).parent)!r});"
        "before = set(sys.modules), dict(os.environ); import _tindra_keras_bridge;"
        "print(*set(sys.modules) - before[0], os.environ == before[1])"
    )
    output = subprocess.check_output([sys.executable, "-S", "-c", code], text=True)
    assert output == "_tindra_keras_bridge True\n"
