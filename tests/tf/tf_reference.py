"""Run by the Python that has TensorFlow: pickles the outcome of each case or each program."""

import pickle
import sys
import tempfile
import traceback
from pathlib import Path

import tensorflow as tf
import tf_cases
import tf_programs
import tfp_programs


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


def probability():
    import setuptools  # noqa: F401  It serves distutils, which the library still imports.
    import tensorflow_probability as tfp

    lines = [case for family in tfp_programs.CASES.values() for case in family]
    found = {
        case: attempt(tf_cases.outcome, case, False, tfp_programs.names(tf, tfp)) for case in lines
    }
    return found | {f.__name__: attempt(f, tfp) for f in tfp_programs.SAMPLERS}


if __name__ == "__main__":
    _, part, path = sys.argv
    Path(path).write_bytes(pickle.dumps(globals()[part]()))
