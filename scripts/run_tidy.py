"""Runs clang-tidy over files of a build, except those that it has already found clean.

A clean result is remembered in the user's cache folder, under a hash of all that it depends on:
the tool, its settings, the compile commands and every included file. Checkouts share results.
"""

import argparse
import functools
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# The build is configured for GCC, some of whose options Clang does not know.
TOLERANCE = [
    "-Wno-unknown-warning-option",
    "-Wno-ignored-optimization-argument",
    "-Wno-unused-command-line-argument",
]
OPTIONS = ["--quiet", *(f"--extra-arg={option}" for option in TOLERANCE)]
KEPT_SECONDS = 30 * 24 * 3600

Command = dict[str, str]


@functools.cache
def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def compile_commands(build: Path, files: list[Path]) -> dict[Path, list[Command]]:
    commands: dict[Path, list[Command]] = {file: [] for file in files}
    for command in json.loads((build / "compile_commands.json").read_text()):
        commands.get(Path(command["file"]).resolve(), []).append(command)
    return commands


def own_units(build: Path, wanted: list[Path]) -> list[Path]:
    """The sources and batches that the build compiles, or those that are or hold `wanted` files."""
    commands = json.loads((build / "compile_commands.json").read_text())
    units = {Path(c["file"]).resolve() for c in commands if "nanobind" not in c["file"]}

    def is_wanted(unit: Path) -> bool:
        names = re.findall(r'#include "(.*\.cpp)"', unit.read_text())
        return unit in wanted or any(file.match(name) for file in wanted for name in names)

    return sorted(filter(is_wanted, units) if wanted else units)


def included_files(tool: Path, commands: list[Command], jobs: int) -> dict[Path, set[Path]]:
    """What each source reads, itself included. One that cannot be preprocessed is left out."""
    scanner = tool.with_name("clang-scan-deps")
    if not scanner.exists():
        print(f"There is no {scanner}, so no result is remembered")
        return {}
    with tempfile.NamedTemporaryFile("w", suffix=".json") as database:
        tolerant = [x | {"command": " ".join([x["command"], *TOLERANCE])} for x in commands]
        json.dump(tolerant, database)
        database.flush()
        scan = [str(scanner), f"--compilation-database={database.name}", "-j", str(jobs)]
        rules = subprocess.run(scan, stdout=subprocess.PIPE, text=True, check=False).stdout
    included: dict[Path, set[Path]] = {}
    for rule in rules.replace("\\\n", " ").splitlines():
        names = re.findall(r"(?:\\.|\S)+", rule.partition(": ")[2])
        paths = [Path(re.sub(r"\\(.)", r"\1", name)) for name in names]
        included.setdefault(paths[0].resolve(), set()).update(paths)
    return included


def fingerprints(tool: Path, build: Path, files: list[Path], jobs: int) -> dict[Path, str]:
    """The hash of each file whose inputs are all known."""
    commands = compile_commands(build, files)
    included = included_files(tool, [c for group in commands.values() for c in group], jobs)
    result = {}
    for file, inputs in included.items():
        settings = [path for folder in file.parents if (path := folder / ".clang-tidy").exists()]
        try:
            contents = [f"{digest(path)} {path}" for path in [tool, *settings, *inputs]]
        except OSError:
            continue
        lines = [*OPTIONS, *(command["command"] for command in commands[file]), *contents]
        portable = sorted(line.replace(f"{Path.cwd()}/", "") for line in lines)
        result[file] = hashlib.sha256("\n".join(portable).encode()).hexdigest()
    return result


def is_clean(tool: Path, build: Path, file: Path) -> bool:
    """Runs the tool, and prints its findings in one piece."""
    command = [str(tool), f"-p={build}", *OPTIONS, str(file)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        errors = re.sub(r".* warnings? generated.\n", "", done.stderr)
        print(done.stdout + errors or f"{file}: exit status {done.returncode}", flush=True)
    return done.returncode == 0


def open_cache() -> Path:
    """The folder of clean results, less those that have not been used for long."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "tindra-tidy")
    cache.mkdir(parents=True, exist_ok=True)
    for entry in cache.iterdir():
        if entry.stat().st_mtime < time.time() - KEPT_SECONDS:
            entry.unlink(missing_ok=True)
    return cache


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="by default, all of the project's")
    parser.add_argument("--tool", required=True, help="the clang-tidy to run")
    parser.add_argument("--build", required=True, type=Path, help="has compile_commands.json")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    tool = Path(shutil.which(options.tool) or sys.exit(f"Cannot find {options.tool}")).resolve()
    files = own_units(options.build, [file.resolve() for file in options.files])

    cache = open_cache()
    keys = fingerprints(tool, options.build, files, options.jobs)
    known = {file for file, key in keys.items() if (cache / key).exists()}
    print(f"clang-tidy: {len(files)} files, {len(known)} of them known to be clean", flush=True)
    check = functools.partial(is_clean, tool, options.build)
    with ThreadPoolExecutor(options.jobs) as pool:
        results = pool.map(lambda file: file in known or check(file), files)
        clean = [file for file, passed in zip(files, results, strict=True) if passed]

    # A file that was edited meanwhile may not be the one that was checked.
    digest.cache_clear()
    for file, key in fingerprints(tool, options.build, clean, options.jobs).items():
        if key == keys.get(file):
            (cache / key).touch()
    if len(clean) < len(files):
        sys.exit(f"clang-tidy: findings in {len(files) - len(clean)} files")


if __name__ == "__main__":
    main()
