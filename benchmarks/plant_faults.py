"""Shows that `tindra bench --compare` passes two honest runs and flags two planted faults.

Each fault is a preloaded library, built with `cc`. The slowdown takes time from the host's thread,
which would not slow a GPU, so this runs on one thread of the CPU. It needs an idle machine.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

BUILT = Path(__file__).resolve().parents[1] / "build/dev/cli/tindra"

DELAY = """
#include <unistd.h>
__attribute__((constructor)) static void delay(void) { usleep(200000); }
"""

# One millisecond in every six is wasted, so all work takes a fifth longer.
SLOWDOWN = """
#include <signal.h>
#include <sys/time.h>
#include <time.h>
static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + 1e-9 * time.tv_nsec;
}
static void waste(int signal) {
  for (const double end = now() + 1e-3; now() < end;) {}
}
__attribute__((constructor)) static void slow_down(void) {
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = waste, .sa_flags = SA_RESTART}, 0);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 6000}, {0, 6000}}, 0);
}
"""

# A title, the fault, and the phase that must be named.
CASES = [
    ("An honest run", None, None),
    ("20% slower", SLOWDOWN, "step"),
    ("A start-up delay of 0.2 s", DELAY, "process"),
]


def measure(command: list[str], report: Path, fault: str | None = None) -> str:
    environment = {**os.environ, "TINDRA_NUM_THREADS": "1"}
    if fault:
        environment["LD_PRELOAD"] = library = str(report.with_suffix(".so"))
        build = ["cc", "-shared", "-fPIC", "-x", "c", "-", "-o", library]
        subprocess.run(build, input=fault, text=True, check=True)
    with report.open("wb") as out:
        subprocess.run(command, stdout=out, env=environment, check=True)
    return str(report)


def is_judged_rightly(comparison: list[str], phase: str | None) -> bool:
    result = subprocess.run(comparison, stdout=subprocess.PIPE, text=True, check=False)
    print(f"{result.stdout}Exit code {result.returncode}\n", flush=True)
    if phase is None:
        return result.returncode == 0
    return result.returncode == 3 and f" {phase} +" in result.stdout.splitlines()[-1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", nargs="?", default="mlp")
    parser.add_argument("--repeats", default="5")
    parser.add_argument("--tindra", default=str(BUILT), help="the command")
    options = parser.parse_args()
    bench = [options.tindra, "bench"]
    command = [*bench, options.workload, "--device=cpu", "--repeats", options.repeats, "--json"]

    outcomes = []
    with tempfile.TemporaryDirectory() as folder:
        before = measure(command, Path(folder, "before.json"))
        for title, fault, phase in CASES:
            print(f"== {title}", flush=True)
            after = measure(command, Path(folder, "after.json"), fault)
            outcomes.append(is_judged_rightly([*bench, "--compare", before, after], phase))
    print(f"{sum(outcomes)} of {len(outcomes)} outcomes are as expected")
    sys.exit(0 if all(outcomes) else 1)


if __name__ == "__main__":
    main()
