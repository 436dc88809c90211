"""Every public name shows as that name, with a signature and a docstring for its arguments."""

import importlib.util
import inspect
import os
import pydoc
import re
import subprocess
import sys
from pathlib import Path

import pytest

import public_names
import tindra
import tindra.typing

ROOT = Path(__file__).parents[2]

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
    assert public_names.misnaming("tindra.total", tindra.prod, tindra.fft) == "is named prod"
    assert "<locals>" in public_names.misnaming("tindra.silent", silent, tindra)


def test_a_function_whose_name_another_module_shares_shows_its_own():
    for module, name in (tindra.fft, "rfft"), (tindra.random, "split"), (tindra.ctc, "loss"):
        f = getattr(module, name)
        assert (f.__module__, f.__name__) == (module.__name__, name)
        assert f.__doc__.startswith(f"{name}(")


def test_no_class_of_tindras_prints_as_an_address():
    classes = [x for _, x in public_names.walk(tindra, {}) if inspect.isclass(x)]
    assert len(classes) > 50
    assert [x for x in classes if x.__repr__ is object.__repr__] == []
    assert repr(tindra.jit(tindra.custom_vjp(tindra.sin))) == "jit(sin)"
    assert repr(tindra.custom_vjp(tindra.sin)) == "custom_vjp(sin)"


def test_statistics_print_all_their_fields():
    counts = tindra.Device("cpu").statistics()
    name, fields = re.fullmatch(r"(\w+)\((.*)\)", repr(counts)).groups()
    assert name == "DeviceStatistics"
    expected = [f"{x}={getattr(counts, x)}" for x in dir(counts) if x[0] != "_"]
    assert sorted(fields.split(", ")) == expected
    assert len(expected) == 8


def test_a_compiled_function_describes_its_arguments_in_their_order():
    found = dict(public_names.walk(tindra, {})).values()
    compiled = [f for f in found if hasattr(f, "__nb_signature__") and "\nArgs:" in f.__doc__]
    assert len(compiled) > 250
    for f in compiled:
        assert public_names.described(f.__doc__) == public_names.parameters(f), f.__name__


def test_help_shows_the_signature_and_the_arguments():
    text = pydoc.plain(pydoc.render_doc(tindra.sum))
    assert "sum(x: ArrayLike, " in text
    assert "keepdims: Whether" in text


def test_inspect_gives_a_compiled_functions_signature():
    def like_sum(
        x: "ArrayLike",  # noqa: F821
        *,
        axis: "IntOrInts | None" = None,  # noqa: F821
        keepdims: "bool" = False,
        dtype: "DTypeLike | None" = None,  # noqa: F821
    ) -> "Array":  # noqa: F821
        pass

    assert inspect.signature(tindra.sum) == inspect.signature(like_sum)
    given = inspect.signature(tindra.einsum).bind("i,i", 1, 2).arguments
    assert given == {"subscripts": "i,i", "operands": (1, 2)}


def test_inspect_gives_the_signatures_of_methods_and_classes():
    def names(f):
        return list(inspect.signature(f).parameters)

    assert names(tindra.Array.to_device) == ["self", "device", "stream"]
    assert names(tindra.ones(2).to_device) == ["device", "stream"]
    assert names(tindra.Variable) == ["initial"]


def test_compiled_functions_name_only_types_that_a_user_can_look_up():
    found = dict(public_names.walk(tindra, {})).values()
    text = " ".join(str(inspect.signature(f)) for f in found if hasattr(f, "__nb_signature__"))
    assert not re.findall(r"\b_[A-Z]\w*", text)
    page = (ROOT / "docs/reference/api/python.md").read_text()
    for name in tindra.typing.__annotations__:
        assert f"| `{name}` |" in page


def test_the_version_is_the_projects():
    assert f"project(tindra VERSION {tindra.__version__} " in (ROOT / "CMakeLists.txt").read_text()
