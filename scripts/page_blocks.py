"""The code blocks of a page of the manual, and the comments that say how to run them.

CONTRIBUTING.md describes the comments.
"""

import math
import re
from dataclasses import dataclass, replace
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]

_BLOCK = re.compile(r"(?:^<!-- ([a-z ]+): (.+?) -->\n)?^```(\w*)\n((?:.*\n)*?)```$", re.MULTILINE)
_NEEDS = re.compile(r"^<!-- this page needs: (\w+) -->$", re.MULTILINE)
_DECIMAL = re.compile(r"(-?\d+\.\d+(?:e[-+]\d+)?)")


@dataclass(frozen=True)
class Block:
    line: int
    language: str
    code: str
    marks: dict[str, str]
    output: "Block | None" = None  # What the page shows it to print.


def needs(page: Path) -> list[str]:
    """The Python modules, programs and libraries without which the page cannot run."""
    return _NEEDS.findall(page.read_text())


def blocks(page: Path) -> list[Block]:
    """Raises for a block that would be neither run nor excused."""
    text = page.read_text()
    found: list[Block] = []
    matches = list(_BLOCK.finditer(text))
    if len(re.findall(r"^ *(?:```|~~~)", text, re.MULTILINE)) != 2 * len(matches):
        raise ValueError(f"{page}: a fence is indented, unclosed or of another kind")
    for match in matches:
        mark, value, language, code = match.groups()
        line = text.count("\n", 0, match.start(3)) + 1
        block = Block(line, language, code, {mark: value} if mark else {})
        is_code = language in ("python", "sh", "cpp") and mark in (None, "raises", "exits with")
        follows_code = bool(found) and not found[-1].output and "file" not in found[-1].marks
        if is_code or mark in ("file", "not run"):
            found.append(block)
        elif language in ("text", "json") and mark in (None, "within") and follows_code:
            if "not run" in found[-1].marks:
                raise ValueError(f"{page}:{line}: this is the output of a block that is not run")
            found[-1] = replace(found[-1], output=block)
        elif language != "mermaid":
            raise ValueError(f"{page}:{line}: this block is not run, and no comment says why")
    return found


def shows(shown: str, printed: str, tolerance: float = 1e-3) -> bool:
    """`...` stands for any text, spacing is ignored, and decimals may differ by the tolerance."""
    parts = _DECIMAL.split(shown)
    literals = [
        ".*?".join(r"\s*".join(map(re.escape, each.split())) for each in part.split("..."))
        for part in parts[::2]
    ]
    pattern = r"\s*(-?\d+\.?\d*(?:e[-+]\d+)?)\s*".join(literals)
    match = re.fullmatch(pattern, printed.strip(), re.DOTALL)
    return match is not None and all(
        math.isclose(float(a), float(b), rel_tol=tolerance, abs_tol=tolerance)
        for a, b in zip(parts[1::2], match.groups(), strict=True)
    )
