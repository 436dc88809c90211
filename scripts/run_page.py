"""Runs the code blocks of a page of the manual in order, and compares what they print with it."""

import argparse
import contextlib
import io
import itertools
import os
import re
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any

from page_blocks import ROOT, Block, blocks, shows

BUILD = ROOT / "build" / "dev"
# For a page that speaks of a model or a file without making it.
GIVEN = ROOT / "tests" / "docs" / "given"


def _shell(command: str, expected_code: int = 0) -> str:
    run = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", command], stdout=subprocess.PIPE, text=True, check=False
    )
    if run.returncode != expected_code:
        sys.exit(f"{run.stdout}This exited with {run.returncode}:\n{command}")
    return run.stdout


def _python(page: Path, block: Block, names: dict[str, Any]) -> str:
    code = compile("\n" * block.line + block.code, page, "exec")
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        try:
            exec(code, names)
        except Exception as error:
            if type(error).__name__ != block.marks.get("raises"):
                raise
            print(f"{type(error).__name__}: {error}")
        else:
            if "raises" in block.marks:
                sys.exit(f"{page}:{block.line}: this raised nothing")
    return printed.getvalue()


def _cpp(fragments: list[Block], given: str) -> str:
    """Each fragment is a scope inside the one before it, in one `main`."""
    lines = "{\n".join([given, *(each.code for each in fragments)]).splitlines()
    includes = [line for line in lines if line.startswith("#include")]
    body = [line for line in lines if not line.startswith("#include")]
    ending = "}" * (len(fragments) + 1)
    Path("fragments.cpp").write_text("\n".join([*includes, "int main() {", *body, ending]))
    return _shell(
        f"${{CXX:-c++}} -std=c++20 -I '{ROOT}/include' fragments.cpp '{BUILD}/src/libtindra.a' "
        "-ldl -o fragments && ./fragments"
    )


def _kind(block: Block) -> str:
    return next((mark for mark in ("not run", "file") if mark in block.marks), block.language)


def _compare(page: Path, block: Block, printed: str) -> bool:
    shown = block.output
    printed = re.sub(r"\x1b\[[\d;]*m", "", printed)  # Colours.
    if not shown or shows(shown.code, printed, float(shown.marks.get("within", 1e-3))):
        return True
    print(f"{page}:{shown.line}: the block printed this instead:\n{printed}", file=sys.stderr)
    return False


def run(page: Path) -> bool:
    """Runs it in the current folder, and says whether it printed what it shows."""
    given = GIVEN / "_".join(page.relative_to(ROOT).with_suffix("").parts).removeprefix("docs_")
    names: dict[str, Any] = {"__name__": "__main__"}
    if (setup := given.with_suffix(".py")).exists():
        exec(compile(setup.read_text(), setup, "exec"), names)
    results = []
    for kind, group in itertools.groupby(blocks(page), _kind):
        if kind == "cpp":
            fragments, start = list(group), given.with_suffix(".inc")
            printed = _cpp(fragments, start.read_text() if start.exists() else "")
            results += [_compare(page, each, printed) for each in fragments]
            continue
        for block in group:
            if kind == "file":
                Path(block.marks["file"]).write_text(block.code)
            elif kind == "python":
                results.append(_compare(page, block, _python(page, block, names)))
            elif kind == "sh":
                printed = _shell(block.code, int(block.marks.get("exits with", 0)))
                results.append(_compare(page, block, printed))
    return all(results)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("page", type=Path)
    parser.add_argument("folder", type=Path, help="for the files and the plots that it makes")
    options = parser.parse_args()
    page, folder = options.page.resolve(), options.folder.resolve()
    folder.mkdir(exist_ok=True)
    os.chdir(folder)
    sys.path.insert(0, str(GIVEN))
    programs = [str(BUILD / "cli"), sysconfig.get_path("scripts"), os.environ["PATH"]]
    os.environ.update(
        HOME=str(folder),  # A page may clear the kernel cache, or install into ~/.local.
        KERAS_BACKEND="tindra",
        OMPI_ALLOW_RUN_AS_ROOT="1",
        OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1",
        OMPI_MCA_rmaps_base_oversubscribe="1",
        PATH=os.pathsep.join(programs),
        TINDRA_CACHE_DIR=str(folder / ".cache"),
        TINDRA_DEVICE="cpu",
    )
    sys.exit(0 if run(page) else 1)


if __name__ == "__main__":
    main()
