"""usage: python -m tindra [--no-tensorflow] SCRIPT [ARGS...]
       python -m tindra [--no-tensorflow] -m MODULE [ARGS...]

Runs a Python program with Tindra as the backend of Keras. Where TensorFlow is not installed, or
with --no-tensorflow, `tensorflow` is served by `tindra.tf`.
TINDRA_DEVICE=cpu|cuda[:N]|opencl[:N] chooses the device.
"""

import os
import re
import sys


def _interpreter_options() -> list[str]:
    """What stood between `python` and `-m tindra`."""
    *options, last = sys.orig_argv[1 : len(sys.orig_argv) - len(sys.argv) + 1]
    if last == "tindra" and options:
        last = options.pop() + last
    # Single letters may share a dash with the m, as in -um.
    if not (match := re.fullmatch(r"-(\w*)mtindra", last)):
        return []
    return [*options, f"-{match[1]}"] if match[1] else options


def _main(arguments: list[str]) -> None:
    """Becomes `python ARGUMENTS`, so that a program and its children start as they always do."""
    if arguments[:1] in (["-h"], ["--help"]):
        print(__doc__, end="")
        return
    if arguments[:1] == ["--no-tensorflow"]:
        os.environ["_TINDRA_NO_TENSORFLOW"] = "1"
        arguments = arguments[1:]
    is_module = len(arguments) > 1 and arguments[0] == "-m"
    if not arguments or (arguments[0].startswith("-") and not is_module):
        received = f"the option {arguments[0]}" if arguments else "nothing"
        print(f"tindra: expected a script or -m MODULE, received {received}", file=sys.stderr)
        print(__doc__, end="", file=sys.stderr)
        sys.exit(2)
    if sys.flags.ignore_environment or sys.flags.no_site:
        sys.exit("tindra: Python's options -E, -I and -S would keep the backend from being set up")

    # Python imports the sitecustomize in this folder before it runs the program.
    folder = os.path.join(os.path.dirname(os.path.abspath(__file__)), "_launch")
    others = [path for path in [os.environ.get("PYTHONPATH")] if path]
    os.environ["PYTHONPATH"] = os.pathsep.join([folder, *others])
    os.environ["KERAS_BACKEND"] = "tindra"
    os.environ["_TINDRA_MAIN_PACKAGE"] = arguments[1].partition(".")[0] if is_module else ""
    # It would make an installed TensorFlow serve Keras 2, which has no other backends.
    os.environ.pop("TF_USE_LEGACY_KERAS", None)
    os.execv(sys.executable, [sys.executable, *_interpreter_options(), *arguments])


if __name__ == "__main__":
    _main(sys.argv[1:])
