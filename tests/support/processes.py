"""Running a script with settings that are read once in a process."""

import os
import subprocess
import sys
import textwrap


def run_process(source, device_name="cpu", **environment):
    """The finished process of a script, whether or not it succeeded."""
    environment |= {"TINDRA_DEVICE": device_name, "PYTHONPATH": os.pathsep.join(sys.path)}
    return subprocess.run(
        [sys.executable, "-c", "import tindra as t\n" + textwrap.dedent(source)],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )


def run_python(source, device, **environment):
    """What a script prints, in a process of its own."""
    done = run_process(source, device.name, **environment)
    assert done.returncode == 0, done.stderr
    return done.stdout
