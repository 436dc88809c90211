"""Texts in two classes for text_lstm.py, from a file or from Python's own library."""

import ast
import codecs
import re
import sys
import sysconfig
import unicodedata
from collections import Counter
from pathlib import Path
from typing import NamedTuple

CONCURRENCY_PACKAGES = ("asyncio", "concurrent", "multiprocessing")
OTHER_PACKAGES = ("email", "http", "importlib", "logging", "unittest", "urllib", "xml")


class Example(NamedTuple):
    label: str
    text: str


def decode(data: bytes) -> str:
    """Decodes what editors and spreadsheets write."""
    if data.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return data.decode("utf-32")
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16")
    if b"\0" in data[:2]:
        return data.decode("utf-16-be" if data[0] == 0 else "utf-16-le")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        print(f"line {line} is not UTF-8: reading the file as Windows-1252", file=sys.stderr)
        return data.decode("cp1252", errors="replace")


def unquote(field: str) -> str:
    field = field.strip()
    if len(field) > 1 and field[0] == field[-1] == '"':
        return field[1:-1].replace('""', '"').strip()
    return field


def read_tsv(path: Path) -> list[Example]:
    """Reads `label<TAB>text` lines. Raises ValueError, naming the line, if that is not what it is.

    Blank lines and a header are skipped, and the case of a label does not matter.
    """
    rows: dict[int, Example] = {}
    # Files that were joined together keep their byte order marks.
    content = unicodedata.normalize("NFKC", decode(path.read_bytes())).replace("\ufeff", "")
    # str.splitlines would also break at characters that occur inside texts.
    for number, line in enumerate(re.split(r"\r*\n|\r", content), start=1):
        if not line.strip():
            continue
        label, tab, text = line.partition("\t")
        if not tab or not unquote(label):
            raise ValueError(f"line {number}: expected label<TAB>text, but found {line[:60]!r}")
        if "\t" in unquote(text) and not text.startswith('"'):
            raise ValueError(f"line {number}: expected label<TAB>text, but found a third column")
        rows[number] = Example(unquote(label).casefold(), unquote(text))

    counts = Counter(row.label for row in rows.values())
    if len(counts) > 2 and counts[rows[min(rows)].label] == 1:
        del counts[rows.pop(min(rows)).label]  # The header.
    if len(counts) < 2:
        raise ValueError(f"expected two labels, but found {sorted(counts) or 'no lines'}")
    (first, _), (second, _) = counts.most_common(2)
    for number, row in rows.items():
        if row.label not in (first, second):
            raise ValueError(
                f"line {number}: {row.label[:60]!r} is a third label, after {first[:60]!r} and "
                f"{second[:60]!r}; each line must start with one of two labels"
            )
    return list(rows.values())


def library_docstrings() -> list[Example]:
    """Docstrings of Python's library, labelled by whether their package is about concurrency."""
    library = Path(sysconfig.get_path("stdlib"))
    examples = []
    for package in CONCURRENCY_PACKAGES + OTHER_PACKAGES:
        label = "concurrency" if package in CONCURRENCY_PACKAGES else "other"
        for path in sorted((library / package).rglob("*.py")):
            if "test" in path.relative_to(library).parts:
                continue
            examples += [
                Example(label, text)
                for node in ast.walk(ast.parse(path.read_bytes()))
                if isinstance(node, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef)
                and (text := ast.get_docstring(node))
            ]
    return examples
