"""Runs Keras's own tests on the Tindra backend, against the installed Keras.

PyPI's wheels and source archives leave the tests out, so they come from conda-forge's package.
That is one release behind the oldest Keras that Tindra supports, and keras_suite_plugin.py lists
every allowance made for it and for what Tindra lacks.
"""

import argparse
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
import urllib.request
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

TESTS_VERSION = "3.15.1"
PACKAGE = f"keras-{TESTS_VERSION}-pyh753f3f9_0.conda"
PACKAGE_SHA256 = "508b69e5c59e2ecba4e78df0143f48a596ae426b2e93610fca6ddfd753fb37d5"

SCRIPTS = Path(__file__).resolve().parent
DOWNLOADS = SCRIPTS.parent / "build" / "keras-tests"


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


def assemble(archive: Path, root: Path) -> None:
    """Copies the installed Keras into `root` and puts the tests inside, where imports look."""
    from rattler.package_streaming import extract

    installed = find_spec("keras")
    if installed is None or installed.origin is None:
        sys.exit(f"Keras is not installed for {sys.executable}")
    shutil.copytree(Path(installed.origin).parent, root / "keras")
    with tempfile.TemporaryDirectory() as unpacked:
        extract(archive, Path(unpacked))
        packages = Path(unpacked, "site-packages")
        for test in packages.rglob("*_test.py"):
            target = root / test.relative_to(packages)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(test, target)
    (root / "pytest.ini").touch()  # Keeps the settings of any enclosing project out.


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="Other options go to pytest. Put them after the folders.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("folders", nargs="+", help="under keras/src, such as layers/rnn; or files")
    parser.add_argument("--channel", default="conda-forge", help="the name or URL of a mirror")
    options, pytest_options = parser.parse_known_args()

    archive = fetch(options.channel, DOWNLOADS)
    print(f"The tests of Keras {TESTS_VERSION}, against Keras {version('keras')}", flush=True)
    with tempfile.TemporaryDirectory() as root:
        assemble(archive, Path(root))
        inherited = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
        environment = os.environ | {
            "KERAS_BACKEND": "tindra",
            "KERAS_HOME": root,  # The user's keras.json could change the default types.
            "PYTHONPATH": os.pathsep.join([str(SCRIPTS), *map(os.path.abspath, inherited)]),
        }
        paths = [f"keras/src/{folder}" for folder in options.folders]
        command = [sys.executable, "-m", "pytest", "-p", "keras_suite_plugin", "-ra", *paths]
        result = subprocess.run([*command, *pytest_options], cwd=root, env=environment, check=False)
    sys.exit(result.returncode)


if __name__ == "__main__":
    main()
