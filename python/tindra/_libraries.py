"""Tells the engine where wheels have put the libraries that it loads at first need."""

import os
from importlib.util import find_spec

from tindra import _core

_FOLDERS = {
    "scipy_openblas32": ("lib",),
    # CUDA 13's wheels share one folder; CUDA 12's have one each.
    "nvidia": ("cu13/lib", "cuda_nvrtc/lib", "cublas/lib"),
}


def find_wheels() -> None:
    """Registers the folders without importing the packages, which would load the libraries."""
    for package, folders in _FOLDERS.items():
        spec = find_spec(package)
        for root in (spec and spec.submodule_search_locations) or ():
            for folder in folders:
                if os.path.isdir(path := os.path.join(root, folder)):
                    _core.add_library_folder(path)
