"""Tells the engine where wheels have put the libraries that it loads at first need."""

import os
import sys

from tindra import _core


def find_wheels() -> None:
    """Registers the folders without importing the packages, which would load the libraries."""
    with open(os.path.join(os.path.dirname(__file__), "library_folders.txt"), "rb") as file:
        folders = [line for line in file.read().decode().splitlines() if not line.startswith("#")]
    for site in sys.path:
        for folder in folders:
            if os.path.isdir(path := os.path.join(site, folder)):
                _core.add_library_folder(os.path.abspath(path))
