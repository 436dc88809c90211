"""The stubs that the build generates."""

import ast
from pathlib import Path

from tindra import _core

STUBS = ast.parse(Path(_core.__file__).with_name("_core.pyi").read_text())


def declared(scope):
    for node in scope.body:
        if isinstance(node, (ast.FunctionDef, ast.ClassDef)):
            yield node.name
        elif isinstance(node, ast.AnnAssign):
            yield node.target.id
        elif isinstance(node, ast.Assign):
            yield node.targets[0].id


def test_every_function_and_method_is_declared():
    assert {name for name in vars(_core) if not name.startswith("__")} <= set(declared(STUBS))
    (array,) = [node for node in STUBS.body if getattr(node, "name", None) == "Array"]
    methods = {name for name, value in vars(_core.Array).items() if callable(value)}
    assert methods - set(declared(array)) <= {*vars(object), "__setstate__"}


def test_no_result_is_left_as_object():
    functions = [node for node in ast.walk(STUBS) if isinstance(node, ast.FunctionDef)]
    assert functions
    assert [
        f.name for f in functions if ast.unparse(f.returns) in ("object", "tuple", "list")
    ] == []
