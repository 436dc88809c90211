"""Runs Keras's own tests on the Tindra backend, and counts the results for each folder.

PyPI's wheels and source archives leave the tests out, so they come from conda-forge's package.
keras_suite_allowances.py has every way in which they are not run as they are, and keras_failures/
lists those that are expected to fail.
"""

import argparse
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
import urllib.request
from importlib.util import find_spec
from pathlib import Path

TESTS_VERSION = "3.15.1"
PACKAGE = f"keras-{TESTS_VERSION}-pyh753f3f9_0.conda"
PACKAGE_SHA256 = "508b69e5c59e2ecba4e78df0143f48a596ae426b2e93610fca6ddfd753fb37d5"
# fmt: off
FOLDERS = [
    "ops", "layers", "losses", "metrics", "optimizers", "models", "saving", "trainers", "callbacks",
    "random",
]
# fmt: on

SCRIPTS = Path(__file__).resolve().parent
DOWNLOADS = SCRIPTS.parent / "build" / "keras-tests"

# The trainer's tests look two things up in lists of Keras's own backends.
_EDITS = {
    'raise ImportError(f"Invalid backend: {backend.backend()}")': (
        "from keras_tindra.src.trainer import Trainer"
    ),
    "CPU_DEVICES[backend.backend()]": '"cpu:0"',
}


def _is_intact(archive: Path) -> bool:
    return archive.exists() and hashlib.sha256(archive.read_bytes()).hexdigest() == PACKAGE_SHA256


def fetch(channel: str, folder: Path) -> Path:
    """The package, downloaded into `folder` unless it is there."""
    archive = folder / PACKAGE
    if _is_intact(archive):
        return archive
    from rattler import Channel

    url = f"{Channel(channel).base_url.rstrip('/')}/noarch/{PACKAGE}"
    print(f"Downloading {url}", flush=True)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with urllib.request.urlopen(url, timeout=120) as response:
            archive.write_bytes(response.read())
    except OSError as error:
        sys.exit(f"Cannot download {url}: {error}. Put that file in {folder}, or pass --channel.")
    if not _is_intact(archive):
        sys.exit(f"{url} does not have the SHA-256 {PACKAGE_SHA256}")
    return archive


def unpack(channel: str, folder: Path) -> Path:
    """The folder within `folder` that holds the package's `keras`, unpacked unless it is there."""
    unpacked = folder / f"keras-{TESTS_VERSION}"
    if not unpacked.exists():
        from rattler.package_streaming import extract

        archive = fetch(channel, folder)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            extract(archive, Path(scratch))
            Path(scratch, "site-packages").rename(unpacked)
    return unpacked


def installed_keras() -> Path:
    spec = find_spec("keras")
    if spec is None or spec.origin is None:
        sys.exit(f"Keras is not installed for {sys.executable}")
    return Path(spec.origin).parent


def assemble(keras: Path, tests: Path, root: Path) -> None:
    """Copies `keras` into `root`, and puts the tests and their helpers where imports look."""
    shutil.copytree(keras, root / "keras")
    for source in [*tests.rglob("*_test.py"), *tests.glob("keras/src/testing/*.py")]:
        target = root / source.relative_to(tests)
        target.parent.mkdir(parents=True, exist_ok=True)
        text = source.read_text("utf-8")
        for old, new in _EDITS.items():
            text = text.replace(old, new)
        target.write_text(text, "utf-8")
    # The package lacks Keras's conftest.py, from which tests import this.
    (root / "conftest.py").write_text("from keras_suite_allowances import skip_if_backend\n")
    (root / "pytest.ini").touch()  # Keeps the settings of any enclosing project out.


def environment_for(root: str) -> dict[str, str]:
    inherited = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    return os.environ | {
        "JAX_PLATFORMS": "cpu",  # It is only a reference, and would take the card's memory.
        "KERAS_BACKEND": "tindra",
        "KERAS_HOME": root,  # The user's keras.json could change the default types.
        "PYTHONHASHSEED": "0",  # Some tests are numbered in the order of a set.
        "PYTHONPATH": os.pathsep.join([str(SCRIPTS), *map(os.path.abspath, inherited)]),
    }


def parse_arguments() -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(
        usage="%(prog)s [FOLDER ...] [options] [pytest's options]",
        description=__doc__,
        epilog="A FOLDER is under keras/src, such as layers/rnn, or is a file or a test there.\n"
        f"The default is {' '.join(FOLDERS)}.\n"
        "Other options go to pytest: -n 8 runs eight workers.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument(
        "--keras",
        choices=["installed", TESTS_VERSION],
        default="installed",
        help="the Keras to test against: the installed one, or the one that the tests came with",
    )
    parser.add_argument(
        "--sample", type=float, default=1.0, metavar="FRACTION", help="run this share of the tests"
    )
    parser.add_argument("--seed", type=int, default=0, help="chooses the sample")
    parser.add_argument("--channel", default="conda-forge", help="the name or URL of a mirror")
    parser.add_argument(
        "--tests", type=Path, metavar="PATH", help="a copy of the folder that --unpack prints"
    )
    parser.add_argument("--unpack", action="store_true", help="only download and unpack the tests")

    # Folders come first, so that the value of one of pytest's options is not taken for one.
    words = sys.argv[1:]
    count = next((i for i, word in enumerate(words) if word.startswith("-")), len(words))
    options, pytest_options = parser.parse_known_args(words[count:])
    options.folders = words[:count] or FOLDERS
    if not 0 < options.sample <= 1:
        parser.error(f"received --sample {options.sample}, expected a fraction above 0, up to 1")
    if options.tests and not (options.tests / "keras/src/ops/numpy_test.py").exists():
        parser.error(f"{options.tests} does not hold a folder `keras` with its tests")
    return options, pytest_options


def main() -> None:
    options, pytest_options = parse_arguments()
    tests = options.tests or unpack(options.channel, DOWNLOADS)
    if options.unpack:
        print(tests)
        return
    with tempfile.TemporaryDirectory() as root:
        keras = installed_keras() if options.keras == "installed" else tests / "keras"
        assemble(keras, tests, Path(root))
        command = [
            *[sys.executable, "-m", "pytest", "-p", "keras_suite_plugin", "-rfE", "--tb=short"],
            *["--assert=plain", "--continue-on-collection-errors", "--disable-warnings"],
            *[f"--sample={options.sample}", f"--sample-seed={options.seed}"],
            *[f"keras/src/{folder}" for folder in options.folders],
            *pytest_options,
        ]
        result = subprocess.run(command, cwd=root, env=environment_for(root), check=False)
    sys.exit(result.returncode)


if __name__ == "__main__":
    main()
