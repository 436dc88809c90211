"""Checks that each folder of src/ includes only itself and the folders before it."""

import posixpath
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# The public headers, included as "tindra/...", come first.
LAYERS = (
    "tindra",
    "core",
    "distributed",
    "ir",
    "transforms",
    "device",
    "compiler",
    "runtime",
    "backends/cpu",
    "backends/gpu",
    "array",
    "ops",
    "doctor",
    "prob",
    "nn",
    "mcmc",
    "io",
)
INCLUDE = re.compile(r'\s*#\s*include\s*"([^"]+)"')


def rank(path: str) -> int | None:
    path = posixpath.normpath(path)
    return next((i for i, layer in enumerate(LAYERS) if path.startswith(f"{layer}/")), None)


def violations(root: Path) -> Iterator[str]:
    for folder in (root / "include", root / "src"):
        for file in sorted(folder.rglob("*")):
            if not file.is_file() or file.name == "CMakeLists.txt":
                continue
            name = file.relative_to(root)
            own = rank(file.relative_to(folder).as_posix())
            if own is None:
                yield f"{name}: its folder is not one of the layers"
                continue
            for number, line in enumerate(file.read_text(errors="replace").splitlines(), start=1):
                if not (match := INCLUDE.match(line)):
                    continue
                other = rank(match[1])
                if other is None:
                    yield f"{name}:{number}: name {match[1]} by its path from src/ or include/"
                elif other > own:
                    yield f"{name}:{number}: {LAYERS[own]}/ may not include {match[1]}"


if __name__ == "__main__":
    found = list(violations(Path(__file__).resolve().parent.parent))
    sys.exit("\n".join(found) or None)
