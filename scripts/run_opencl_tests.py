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
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Generator
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
COMMAND, CPP_TESTS = str(ROOT / "build/dev/cli/tindra"), str(ROOT / "build/dev/tests/tindra_tests")
FOLDERS = ["array", "backends", "compiler", "ops", "transforms"]
FIRST = "test_opencl_limits.py"  # It has the tests of each driver's own faults.
NO_FLOAT64 = "has no float64"


def doctor_commands() -> list[list[str]]:
    doctor = [COMMAND, "doctor", "--device=opencl"]
    refusal = subprocess.run([*doctor, "--only=?", "--json"], capture_output=True, check=False)
    message = json.loads(refusal.stdout)["error"]["message"]
    _, found, groups = message.partition("expected one of ")
    if not found:
        sys.exit(message)
    return [[*doctor, f"--only={group}"] for group in groups.split(", ")]


def cpp_commands() -> list[list[str]]:
    wanted = "--gtest_filter=*opencl*:SweepTemplates.*:Asked/*:For/Amd*"
    commands, suite = [], ""
    for line in subprocess.check_output(
        [CPP_TESTS, "--gtest_list_tests", wanted], text=True
    ).splitlines():
        if line.startswith(" "):
            commands.append([CPP_TESTS, f"--gtest_filter={suite}{line.split()[0]}"])
        else:
            suite = line.split()[0]
    return commands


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
    outcomes = ", ".join(f"{count} {outcome}" for outcome, count in counts.items())
    print(f"{title}: {outcomes or 'none ended in time'}, of {len(commands)}", flush=True)
    return counts["failed"] == 0


class Sample:
    """A plugin that takes the files' tests in turn, and stops when the time is up."""

    def __init__(self, order: random.Random, seconds: float) -> None:
        self.order = order
        self.deadline = time.monotonic() + seconds

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        if self.deadline == math.inf:
            return
        files = collections.defaultdict(list)
        for item in self.order.sample(items, len(items)):
            files[item.path.name].append(item)
        first = files.pop(FIRST, [])
        items[:] = first + [x for turn in itertools.zip_longest(*files.values()) for x in turn if x]

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None]:
        def stop(*_: object) -> None:
            pytest.exit("the sample's time is up", int(item.session.testsfailed > 0))

        if self.deadline < math.inf:
            signal.signal(signal.SIGALRM, stop)
            signal.alarm(max(math.ceil(self.deadline - time.monotonic()), 1))
            if time.monotonic() > self.deadline:
                stop()
        try:
            yield
        except Exception as error:
            if NO_FLOAT64 in str(error):
                pytest.skip(f"the device {NO_FLOAT64}")
            raise
        finally:
            signal.alarm(0)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=math.inf, help="the time for a sample")
    seconds = parser.parse_args().seconds
    os.environ["TINDRA_TEST_DEVICES"] = "opencl"
    order = random.Random(os.environ.setdefault("TINDRA_TEST_SAMPLE", "0"))
    passed = True
    for title, commands in ("The doctor's groups", doctor_commands()), ("C++", cpp_commands()):
        order.shuffle(commands)
        passed &= run_commands(title, commands, seconds / 4)
    folders = [str(ROOT / "tests" / folder) for folder in FOLDERS]
    options = ["-q", "-rfE", "-k", "opencl", "-p", "no:cacheprovider"]
    return pytest.main([*options, *folders], [Sample(order, seconds / 2)]) or int(not passed)


if __name__ == "__main__":
    sys.exit(main())
