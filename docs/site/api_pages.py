"""A Sphinx extension that writes a page for each Python module and each C++ header."""

import importlib
import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sphinx.ext.autodoc.mock import ismock, mock

import public_names

ROOT = Path(__file__).resolve().parents[2]
API = ROOT / "docs" / "reference" / "api"
# What tf.io and tf.random lend to other modules, and is no part of TensorFlow's API.
HELPERS = {"column_defaults", "csv_reader", "parse_record"}
HELPERS |= {"host_generators", "host_words", "key_of", "next_key", "seeded"}
# The headings, by module, of the functions of `tindra` that no table of docstrings holds.
SUBJECTS = {"tindra._core": "Devices and defaults", "tindra._standard": "Types and unique values"}


def _heading(title: str, rule: str = "-") -> str:
    return f"{title}\n{rule * len(title)}"


def _linked(text: str) -> str:
    """Turns each path of a page of the manual into a link."""
    return re.sub(r"\b(docs/[a-z/-]+)\.md\b", r":doc:`/\1`", text)


def _write(path: Path, title: str, lines: list[str]) -> None:
    text = "\n\n".join([_heading(title, "="), *lines]) + "\n"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def _modules() -> list[str]:
    return re.findall(r"^\| `([a-z_.]+)` \|", (API / "python.md").read_text(), re.MULTILINE)


class _Text(str):
    """Text that a signature shows without quotes."""

    __repr__ = str.__str__


def _brief(parameter: inspect.Parameter) -> inspect.Parameter:
    choices = re.search(r"Literal\[.*?\]", str(parameter.annotation))
    if inspect.isfunction(parameter.default):  # Its `repr` has its address.
        parameter = parameter.replace(default=_Text("..."))
    return parameter.replace(annotation=_Text(choices[0]) if choices else parameter.empty)


def _signature(value: Any) -> str:
    """Leaves out `self`, and all annotations but those that list an argument's choices."""
    shown = [name for name in public_names.parameters(value) if name != "self"]
    return str(inspect.Signature([_brief(inspect.signature(value).parameters[x]) for x in shown]))


def _class_entry(name: str, kind: type, on_page: list[Any]) -> Iterator[str]:
    """It has the members of its bases too, up to the first base that has an entry of its own."""
    yield f".. autoclass:: {name}{_signature(kind)}"
    if kind.__name__ != name:  # Sphinx says that it is an alias.
        return
    members = dict(vars(kind))
    for base in filter(public_names.is_ours, kind.__mro__[1:]):
        if any(base is each for each in on_page):
            break
        members = {**vars(base), **members}
    for each, member in sorted(members.items()):
        if each[0] != "_" and isinstance(member, property):
            yield f"   .. autoproperty:: {each}"
        elif each[0] != "_" and callable(member):
            yield f"   .. automethod:: {each}{_signature(member)}"


def _is_namespace(value: Any, name: str) -> bool:
    """Whether it is a module of that name which the table leaves to its parent's page."""
    is_file = inspect.ismodule(value) and "__file__" in vars(value)
    return is_file and value.__name__ == name and name not in _modules()


def _grouped(functions: dict[str, str], values: dict[str, Any]) -> Iterator[str]:
    """The entries of `tindra`, under the subject of the file that holds each one's docstring."""
    subjects = {}
    for path in (ROOT / "python" / "bindings" / "docstrings").glob("*.cpp"):
        text = path.read_text()
        # Its first line, without the modules that have pages of their own.
        subject = re.sub(r"^// |(, and `.*`)?\.$", "", text.partition("\n")[0])
        subjects |= dict.fromkeys(re.findall(r'^ +\{"(\w+)",', text, re.MULTILINE), subject)
    groups: dict[str, list[str]] = {}
    for name, entry in functions.items():
        subject = subjects.get(name) or SUBJECTS.get(values[name].__module__, "Transforms")
        groups.setdefault(subject, []).append(entry)
    for subject, entries in sorted(groups.items()):
        yield from [_heading(subject), *entries]


def _write_module(name: str) -> None:
    module = importlib.import_module(name)
    classes: list[str] = []
    functions = {}
    constants = []
    namespaces = []
    values = {x: getattr(module, x) for x in sorted({*public_names.exported(module)} - HELPERS)}
    for each, value in values.items():
        if ismock(value) or (callable(value) and not public_names.is_ours(value)):
            continue
        if inspect.isclass(value):
            classes += _class_entry(each, value, list(values.values()))
        elif callable(value):
            functions[each] = f".. autofunction:: {each}{_signature(value)}"
        elif isinstance(value, str):
            constants.append(f".. py:data:: {each}\n   :value: {value!r}")
        elif _is_namespace(value, f"{name}.{each}"):
            namespaces.append(f"   {name}.{each}")
            _write_module(f"{name}.{each}")
    contents = [".. toctree::\n   :titlesonly:", "\n".join(namespaces)] if namespaces else []
    entries = [f".. automodule:: {name}", *contents, *constants]
    if name == "tindra":
        entries += [*_grouped(functions, values), _heading("Classes"), *classes]
    else:
        entries += [*functions.values(), *classes]
    _write(API / "python" / f"{name}.rst", name, entries)


def _page(header: Path | str) -> str:
    return "_".join(Path(header).with_suffix("").parts[1:])


def _write_pages(app: Any) -> None:
    with mock(app.config.autodoc_mock_imports):
        for name in _modules():
            _write_module(name)
    for header in (ROOT / "include").rglob("*.h"):
        path = header.relative_to(ROOT / "include")
        text = header.read_text()
        summary = re.sub(r"^/// ?", "", text.partition("#pragma")[0], flags=re.MULTILINE)
        if "namespace " in text:
            body = [f".. doxygenfile:: {path.name}"]
        else:
            included = re.findall(r'^#include "(.*)"', text, re.MULTILINE)
            body = ["It includes these headers:", *(f"- :doc:`{_page(x)}`" for x in included)]
        _write(API / "cpp" / f"{_page(path)}.rst", str(path), [_linked(summary), *body])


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
    lines[:] = map(_linked, lines)


def setup(app: Any) -> None:
    app.connect("builder-inited", _write_pages)
    app.connect("source-read", _add_contents)
    app.connect("autodoc-process-docstring", _docstring, priority=100)  # Before Napoleon.
