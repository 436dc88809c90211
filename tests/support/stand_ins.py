"""Building a small C library that stands in for one that this machine lacks."""

import subprocess


def build_library(source, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    command = ["cc", "-shared", "-fPIC", "-x", "c", "-", "-o", path]
    subprocess.run(command, input=source, text=True, check=True)
    return path
