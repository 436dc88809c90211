"""Run by the Python that has TensorFlow: pickles the outcome of each case or each program."""

import pickle
import sys
import tempfile
import traceback
from pathlib import Path

import tensorflow as tf
import tf_cases
import tf_programs


def attempt(f, *args):
    try:
        return f(tf, *args)
    except Exception:
        return RuntimeError(f"TensorFlow failed: {traceback.format_exc()}")


def cases():
    lines = [case for family in tf_cases.cases().values() for case in family]
    return {case: attempt(tf_cases.outcome, case) for case in lines}


def programs():
    with tempfile.TemporaryDirectory() as root:
        return {
            name: attempt(tf_programs.outcome, name, Path(tempfile.mkdtemp(dir=root)))
            for name in tf_programs.PROGRAMS
        }


if __name__ == "__main__":
    _, part, path = sys.argv
    Path(path).write_bytes(pickle.dumps({"cases": cases, "programs": programs}[part]()))
