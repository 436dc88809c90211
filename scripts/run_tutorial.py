"""Runs the code of docs/tutorials/posterior.md, which saves its plots in the given folder."""

import argparse
import contextlib
import re
from pathlib import Path
from typing import Any

PAGE = Path(__file__).resolve().parents[1] / "docs" / "tutorials" / "posterior.md"


def run(folder: Path) -> dict[str, Any]:
    """Returns the names that the code defines."""
    code = "\n".join(re.findall(r"^```python\n(.*?)^```", PAGE.read_text(), re.M | re.S))
    names: dict[str, Any] = {}
    folder.mkdir(exist_ok=True)
    with contextlib.chdir(folder):
        exec(compile(code, PAGE, "exec"), names)
    return names


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    run(parser.parse_args().folder)
