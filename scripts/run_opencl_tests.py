"""Runs the doctor, and the C++ and Python tests of the engine, on the first OpenCL device.

With --seconds it runs as many as fit, in an order that TINDRA_TEST_SAMPLE draws. A test that needs
float64 is skipped on a driver that has none.
"""

import argparse
import collections
import itertools
import json
import math
import os
import random
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Generator
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
COMMAND, CPP_TESTS = str(ROOT / "build/dev/cli/tindra"), str(ROOT / "build/dev/tests/tindra_tests")
FOLDERS = ["array", "backends", "compiler", "ops", "transforms"]
FIRST = "test_opencl_limits.py"  # It has the tests of each driver's own faults.
NO_FLOAT64 = "has no float64"
# Parts of the names of tests that Mesa 22.3's llvmpipe cannot pass, each with the reason.
BEYOND_LLVMPIPE = {
    "BlockCodeAgreesWithTheCpu": "it needs float64",
    "LongSumsKeepFloat32sAccuracy": "it needs float64",
    "test_the_namespace_describes_itself": "it needs float64",
    "ExplainsWhatItCannotBuildOrLaunch": "the driver aborts on a binary that is not one",
    "test_a_scan_too_long_to_record_whole": "its launches take too long",
}
ON_LLVMPIPE = os.environ.get("RUSTICL_ENABLE") == "llvmpipe"
LEFT_OUT = list(BEYOND_LLVMPIPE) if ON_LLVMPIPE else []


def doctor_commands() -> list[list[str]]:
    doctor = [COMMAND, "doctor", "--device=opencl"]
    refusal = subprocess.run([*doctor, "--only=?", "--json"], capture_output=True, check=False)
    message = json.loads(refusal.stdout)["error"]["message"]
    _, found, groups = message.partition("expected one of ")
    if not found:
        sys.exit(message)
    return [[*doctor, f"--only={group}"] for group in groups.split(", ")]


def cpp_commands() -> list[list[str]]:
    unwanted = ":".join(f"*{name}*" for name in LEFT_OUT)
    wanted = f"--gtest_filter=*opencl*:SweepTemplates.*:Asked/*:For/Amd*-{unwanted}"
    commands, suite = [], ""
    for line in subprocess.check_output(
        [CPP_TESTS, "--gtest_list_tests", wanted], text=True
    ).splitlines():
        if line.startswith(" "):
            commands.append([CPP_TESTS, f"--gtest_filter={suite}{line.split()[0]}"])
        else:
            suite = line.split()[0]
    return commands


def summary(title: str, counts: collections.Counter[str], total: int) -> str:
    outcomes = ", ".join(f"{count} {outcome}" for outcome, count in counts.items())
    return f"{title}: {outcomes or 'none ended in time'}, of {total}"


def run_commands(title: str, commands: list[list[str]], seconds: float) -> bool:
    """Returns whether none failed."""
    deadline = time.monotonic() + seconds
    counts: collections.Counter[str] = collections.Counter()
    with tempfile.TemporaryDirectory() as folder:
        for command in commands:
            left = deadline - time.monotonic()
            try:
                done = subprocess.run(
                    command,
                    cwd=folder,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    text=True,
                    timeout=None if left == math.inf else max(left, 0),
                    check=False,
                )
            except subprocess.TimeoutExpired:
                break
            if "[  SKIPPED ]" in done.stdout or (done.returncode and NO_FLOAT64 in done.stdout):
                counts["skipped"] += 1
            elif done.returncode == 0:
                counts["passed"] += 1
            else:
                counts["failed"] += 1
                print(f"Failed: {' '.join(command)}\n{done.stdout}")
    print(summary(title, counts, len(commands)), flush=True)
    return counts["failed"] == 0


class Sample:
    """A plugin that takes the files' tests in turn, and ends the process when the time is up."""

    def __init__(self, order: random.Random, seconds: float) -> None:
        self.order = order
        self.seconds = seconds
        self.counts: collections.Counter[str] = collections.Counter()
        self.output = os.dup(sys.stdout.fileno())  # pytest captures the usual one.

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        files = collections.defaultdict(list)
        for item in self.order.sample(items, len(items)):
            files[item.path.name].append(item)
        first = files.pop(FIRST, [])
        items[:] = first + [x for turn in itertools.zip_longest(*files.values()) for x in turn if x]
        timer = threading.Timer(self.seconds, self.stop, [len(items)])
        timer.daemon = True
        timer.start()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call" or not report.passed:
            self.counts[report.outcome] += 1
        if report.failed:
            os.write(self.output, f"\nFailed: {report.nodeid}\n{report.longreprtext}\n".encode())

    def stop(self, total: int) -> None:
        os.write(self.output, f"\n{summary('Python', self.counts, total)}\n".encode())
        os._exit(int(self.counts["failed"] > 0))


class SkipWithoutFloat64:
    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self) -> Generator[None]:
        try:
            yield
        except Exception as error:
            if NO_FLOAT64 in str(error):
                pytest.skip(f"the device {NO_FLOAT64}")
            raise


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=math.inf, help="the time for a sample")
    seconds = parser.parse_args().seconds
    os.environ["TINDRA_TEST_DEVICES"] = "opencl"
    order = random.Random(os.environ.setdefault("TINDRA_TEST_SAMPLE", "0"))
    for title, commands in ("The doctor's groups", doctor_commands()), ("C++", cpp_commands()):
        order.shuffle(commands)
        if not run_commands(title, commands, seconds / 4):
            return 1
    # Not all of llvmpipe's own faults are listed above, and a sample must not fail by chance.
    paths = [f"backends/{FIRST}"] if ON_LLVMPIPE and seconds < math.inf else FOLDERS
    names = " and not ".join(["opencl", *LEFT_OUT])
    options = ["-q", "-rfE", "-k", names, "-p", "no:cacheprovider"]
    plugins: list[object] = [SkipWithoutFloat64()]
    if seconds < math.inf:
        plugins.append(Sample(order, seconds / 2))
    return pytest.main([*options, *(str(ROOT / "tests" / path) for path in paths)], plugins)


if __name__ == "__main__":
    sys.exit(main())
