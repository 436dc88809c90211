"""A Sphinx extension that writes a page for each Python module and each C++ header."""

import importlib
import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sphinx.ext.autodoc.mock import mock

import public_names

ROOT = Path(__file__).resolve().parents[2]
API = ROOT / "docs" / "reference" / "api"


def _write(path: Path, title: str, lines: list[str]) -> None:
    text = "\n\n".join([f"{title}\n{'=' * len(title)}", *lines]) + "\n"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def _modules() -> list[str]:
    return re.findall(r"^\| `([a-z_.]+)` \|", (API / "python.md").read_text(), re.MULTILINE)


class _Text(str):
    """An annotation that a signature shows without quotes."""

    __repr__ = str.__str__


def _brief(parameter: inspect.Parameter) -> inspect.Parameter:
    choices = re.search(r"Literal\[.*?\]", str(parameter.annotation))
    return parameter.replace(annotation=_Text(choices[0]) if choices else parameter.empty)


def _signature(value: Any) -> str:
    """Leaves out `self`, and all annotations but those that list an argument's choices."""
    shown = [name for name in public_names.parameters(value) if name != "self"]
    return str(inspect.Signature([_brief(inspect.signature(value).parameters[x]) for x in shown]))


def _class_entry(name: str, kind: type) -> Iterator[str]:
    yield f".. autoclass:: {name}{_signature(kind)}"
    for each, member in sorted(vars(kind).items()):
        if each[0] != "_" and isinstance(member, property):
            yield f"   .. autoproperty:: {each}"
        elif each[0] != "_" and callable(member):
            yield f"   .. automethod:: {each}{_signature(member)}"


def _module_page(name: str) -> list[str]:
    module = importlib.import_module(name)
    classes: list[str] = []
    functions = []
    for each in sorted(public_names.exported(module)):
        if inspect.isclass(value := getattr(module, each)):
            classes += _class_entry(each, value)
        elif callable(value):
            functions.append(f".. autofunction:: {each}{_signature(value)}")
    return [f".. automodule:: {name}", *functions, *classes]


def _write_pages(app: Any) -> None:
    with mock(app.config.autodoc_mock_imports):
        for name in _modules():
            _write(API / "python" / f"{name}.rst", name, _module_page(name))
    for header in (ROOT / "include").rglob("*.h"):
        path = header.relative_to(ROOT / "include")
        text = header.read_text()
        if "namespace " in text:
            summary = re.sub(r"^/// ?", "", text.partition("#pragma")[0], flags=re.MULTILINE)
            page = API / "cpp" / f"{'_'.join(path.with_suffix('').parts[1:])}.rst"
            _write(page, str(path), [summary, f".. doxygenfile:: {path.name}"])


def _add_contents(app: Any, name: str, source: list[str]) -> None:
    entries = {
        "docs/reference/api/python": "\n".join(f"python/{each}" for each in _modules()),
        "docs/reference/api/cpp": "cpp/*",
    }
    if name in entries:
        source[0] += f"\n```{{toctree}}\n:glob:\n:titlesonly:\n\n{entries[name]}\n```\n"


def _docstring(app: Any, what: str, name: str, value: Any, options: Any, lines: list[str]) -> None:
    if hasattr(value, "__nb_signature__"):
        lines[:] = [*public_names.docstring(value).splitlines(), ""]


def setup(app: Any) -> None:
    app.connect("builder-inited", _write_pages)
    app.connect("source-read", _add_contents)
    app.connect("autodoc-process-docstring", _docstring, priority=100)  # Before Napoleon.
