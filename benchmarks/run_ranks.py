"""Times `tindra bench` as one process and as several ranks, each with one thread, in turns."""

import argparse
import json
import os
import shlex
import statistics
import subprocess
import sys
from pathlib import Path

COMMAND = Path(sys.executable).with_name("tindra")


def step_seconds(launcher: list[str], workload: str) -> float:
    settings = {"TINDRA_NUM_THREADS": "1", "TINDRA_DISTRIBUTE": "data" if launcher else ""}
    done = subprocess.run(
        [*launcher, COMMAND, "bench", workload, "--json"],
        env=os.environ | settings,
        capture_output=True,
        check=False,
    )
    if done.returncode != 0:
        sys.exit(done.stderr.decode())
    return float(statistics.median(json.loads(done.stdout)["runs"][0]["step_seconds"]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=["lstm"])
    parser.add_argument("--launcher", action="append", help="default: 'mpirun -n 2'")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    launchers = ["", *(options.launcher or ["mpirun -n 2"])]
    for workload in options.workloads:
        rounds = [
            [step_seconds(shlex.split(launcher), workload) for launcher in launchers]
            for _ in range(options.rounds)
        ]
        alone = statistics.median(times[0] for times in rounds)
        for launcher, times in zip(launchers, zip(*rounds, strict=True), strict=True):
            middle = statistics.median(times)
            print(
                f"{workload}, {launcher or 'one process'}: {middle * 1e3:.4g} ms a step "
                f"({min(times) * 1e3:.4g} to {max(times) * 1e3:.4g}), {alone / middle:.2f}x"
            )


if __name__ == "__main__":
    main()
