"""Times `tindra bench` as one process and as several ranks, each with one thread, in turns.

The floor is as many unconnected processes, each with its share of the batch: the slowest of them.
"""

import argparse
import json
import os
import shlex
import statistics
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

COMMAND = Path(sys.executable).with_name("tindra")


def bench(workload: str, launcher: tuple[str, ...] = (), rows: int = 0) -> tuple[float, int]:
    """The median seconds of a step, and its rows."""
    settings = {"TINDRA_NUM_THREADS": "1", "TINDRA_DISTRIBUTE": "data" if launcher else ""}
    done = subprocess.run(
        [*launcher, COMMAND, "bench", workload, f"--batch-size={rows}", "--json"],
        env=os.environ | settings,
        capture_output=True,
        check=False,
    )
    if done.returncode != 0:
        sys.exit(done.stderr.decode())
    report = json.loads(done.stdout)
    return statistics.median(report["runs"][0]["step_seconds"]), report["settings"]["batch_size"]


def busy_and_stolen_ticks() -> tuple[int, int]:
    """A virtual machine's host takes time away, and ranks then wait for each other."""
    user, nice, system, *_, stolen = map(int, Path("/proc/stat").read_text().split()[1:9])
    return user + nice + system + stolen, stolen


def measure(workload: str, launchers: list[str], ranks: int, rounds: int) -> None:
    times: dict[str, list[float]] = defaultdict(list)
    before = busy_and_stolen_ticks()
    for _ in range(rounds):
        seconds, rows = bench(workload)
        times["one process"].append(seconds)
        for launcher in launchers:
            times[launcher].append(bench(workload, (*shlex.split(launcher), "-n", str(ranks)))[0])
        with ThreadPoolExecutor(ranks) as pool:
            apart = [pool.submit(bench, workload, (), rows // ranks) for _ in range(ranks)]
        times["the floor"].append(max(each.result()[0] for each in apart))
    busy, stolen = (now - then for now, then in zip(busy_and_stolen_ticks(), before, strict=True))
    print(f"{workload}, with {stolen / busy:.0%} of the processors' time stolen")
    alone = statistics.median(times["one process"])
    for name, each in times.items():
        middle = statistics.median(each)
        print(
            f"  {name}: {middle * 1e3:.4g} ms a step "
            f"({min(each) * 1e3:.4g} to {max(each) * 1e3:.4g}), {alone / middle:.2f}x"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=["lstm"])
    parser.add_argument("--launcher", action="append", help="default: mpirun")
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    for workload in options.workloads:
        measure(workload, options.launcher or ["mpirun"], options.ranks, options.rounds)


if __name__ == "__main__":
    main()
