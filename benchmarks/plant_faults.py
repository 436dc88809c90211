"""Shows that `tindra bench --compare` passes two honest runs and flags two planted faults.

Both faults come from outside. The slowdown stops the benchmark's processes for a sixth of the time,
which would not stop a GPU, so this runs on the CPU. The delay is a preloaded library that sleeps,
built with `cc`. It needs two idle cores.
"""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BUILT = Path(__file__).resolve().parents[1] / "build/dev/cli/tindra"
SLOWDOWN = 0.2
DELAY_SECONDS = 0.2
# Far shorter than a timed stretch of steps, so that all stretches suffer alike.
RUNNING_SECONDS = 0.005


def sleeping_library(folder: Path) -> Path:
    source = f"""
        #include <unistd.h>
        __attribute__((constructor)) static void delay(void) {{ usleep({DELAY_SECONDS} * 1e6); }}
    """
    library = folder / "delay.so"
    command = ["cc", "-shared", "-fPIC", "-x", "c", "-", "-o", str(library)]
    subprocess.run(command, input=source, text=True, check=True)
    return library


def hold_back(process: subprocess.Popen[bytes]) -> None:
    """Stops and resumes its process group until it ends, so that it takes SLOWDOWN longer."""
    start, stopped = time.perf_counter(), 0.0
    while process.poll() is None:
        time.sleep(RUNNING_SECONDS)
        now = time.perf_counter()
        owed = SLOWDOWN * (now - start - stopped) - stopped
        os.killpg(process.pid, signal.SIGSTOP)
        try:
            time.sleep(max(owed, 0))
        finally:
            os.killpg(process.pid, signal.SIGCONT)
        stopped += time.perf_counter() - now


def measure(command: list[str], report: Path, *, slow: bool = False, **variables: str) -> Path:
    # One thread leaves a core for `hold_back`.
    environment = {**os.environ, "TINDRA_NUM_THREADS": "1", **variables}
    with (
        report.open("wb") as out,
        subprocess.Popen(command, stdout=out, env=environment, start_new_session=True) as process,
    ):
        if slow:
            hold_back(process)
    if process.returncode != 0:
        sys.exit(f"{' '.join(command)} failed")
    return report


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", nargs="?", default="mlp")
    parser.add_argument("--repeats", default="5")
    parser.add_argument("--tindra", default=str(BUILT), help="the command")
    options = parser.parse_args()
    bench = [options.tindra, "bench"]
    command = [*bench, options.workload, "--device=cpu", "--repeats", options.repeats, "--json"]

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        library = str(sleeping_library(folder))
        before = measure(command, folder / "before.json")

        def is_found(title: str, after: Path, expected: str) -> bool:
            print(f"== {title}")
            compare = [*bench, "--compare", str(before), str(after)]
            result = subprocess.run(compare, stdout=subprocess.PIPE, text=True, check=False)
            print(f"{result.stdout}Exit code {result.returncode}\n", flush=True)
            if not expected:
                return result.returncode == 0
            return result.returncode == 3 and f" {expected} +" in result.stdout.splitlines()[-1]

        outcomes = [
            is_found("An honest run", measure(command, folder / "honest.json"), ""),
            is_found(
                f"{SLOWDOWN:.0%} slower", measure(command, folder / "slow.json", slow=True), "step"
            ),
            is_found(
                f"A start-up delay of {DELAY_SECONDS} s",
                measure(command, folder / "late.json", LD_PRELOAD=library),
                "process",
            ),
        ]
    print(f"{sum(outcomes)} of {len(outcomes)} outcomes are as expected")
    sys.exit(0 if all(outcomes) else 1)


if __name__ == "__main__":
    main()
