"""Every public name has a docstring that mentions its arguments, and a signature."""

import importlib.util
import os
import pydoc
import subprocess
import sys

import pytest

import public_names
import tindra

# With the least number of names that the walk must find.
PACKAGES = {"tindra": 500, "keras_tindra": 2, "tindra.tf": 700, "tindra.tfp": 150}


@pytest.mark.parametrize(
    "package", [*PACKAGES, pytest.param("tindra.pymc", marks=pytest.mark.statistics)]
)
def test_every_public_name_is_documented(package):
    if package == "tindra.pymc" and not importlib.util.find_spec("pymc"):
        pytest.skip("pymc is not installed")
    run = subprocess.run(
        [sys.executable, public_names.__file__, package],
        env={**os.environ, "KERAS_BACKEND": "tindra"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert (run.returncode, run.stdout) == (0, ""), run.stderr
    assert int(run.stderr.split()[-2]) >= PACKAGES.get(package, 3)


def test_the_walk_finds_what_is_missing():
    def silent(x):
        pass

    def partial(x, scale):
        """Multiplies `x`."""

    assert public_names.problem(silent) == "has no docstring"
    assert public_names.problem(partial) == "does not mention scale"
    assert public_names.problem(tindra._core.placeholder) == "has no docstring"


def test_a_compiled_function_describes_its_arguments_in_their_order():
    found = dict(public_names.walk(tindra, {})).values()
    compiled = [f for f in found if hasattr(f, "__nb_signature__") and "\nArgs:" in f.__doc__]
    assert len(compiled) > 250
    for f in compiled:
        assert public_names.described(f.__doc__) == public_names.parameters(f), f.__name__


def test_help_shows_the_signature_and_the_arguments():
    text = pydoc.plain(pydoc.render_doc(tindra.sum))
    assert "sum(x: " in text
    assert "keepdims: Whether" in text
