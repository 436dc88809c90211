"""Times the same TensorFlow programs on Tindra and on TensorFlow, on the CPU.

The two take turns, each in a new process, and each figure is the best of all rounds.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

WORKLOADS = Path(__file__).with_name("tf_workloads.py")
SCRIPTS = sorted((Path(__file__).parents[1] / "examples").glob("tf_*.py"))
SETTINGS = {
    "KERAS_BACKEND": "tensorflow",
    "TINDRA_DEVICE": "cpu",
    "CUDA_VISIBLE_DEVICES": "",
    "PYTHONDONTWRITEBYTECODE": "",  # Or each start would compile TensorFlow's modules.
}


def output_of(*command: str | Path) -> str:
    done = subprocess.run(
        command, env=os.environ | SETTINGS, capture_output=True, text=True, check=False
    )
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr}")
    return done.stdout


def milliseconds(python: list[str], only: str) -> dict[str, float]:
    found: dict[str, float] = json.loads(output_of(*python, WORKLOADS, only))
    for script in SCRIPTS:
        if only in script.name:
            start = time.perf_counter()
            output_of(*python, script)
            found[script.name] = 1000 * (time.perf_counter() - start)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", required=True, help="a Python that has TensorFlow")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", default="", help="a part of the names of the workloads to time")
    arguments = parser.parse_args()
    engines = [sys.executable, "-m", "tindra", "--no-tensorflow"], [arguments.peer_python]
    rounds = [
        [milliseconds(python, arguments.only) for python in engines]
        for _ in range(arguments.rounds)
    ]
    print("| Workload | Tindra, ms | TensorFlow, ms | Speed-up |\n|---|---|---|---|")
    for name in rounds[0][0]:
        ours, theirs = (min(each[i][name] for each in rounds) for i in range(2))
        print(f"| {name} | {ours:.4g} | {theirs:.4g} | {theirs / ours:.2f} |")


if __name__ == "__main__":
    main()
