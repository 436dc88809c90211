"""Running a script with settings that are read once in a process."""

import os
import subprocess
import sys
import textwrap


def run_python(source, device, **environment):
    """What a script prints, in a process of its own."""
    environment |= {"TINDRA_DEVICE": device.name, "PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run(
        [sys.executable, "-c", "import tindra as t\n" + textwrap.dedent(source)],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout
