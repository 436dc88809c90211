"""The pytest plugin of run_keras_tests.py: the sample, the expected failures and the counts."""

import os
import random
import tomllib
from collections import Counter, defaultdict
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import keras_suite_allowances as allowances
from run_keras_tests import TESTS_VERSION

# A test with several reports, for its set-up, its parts and its tear-down, counts as the last here.
OUTCOMES = ("passed", "skipped by Keras", "not run", "expected failures", "failed")
PASSED, SKIPPED, NOT_RUN, EXPECTED, FAILED = OUTCOMES
_LISTED = "listed: "


@dataclass(frozen=True)
class Failure:
    """Tests that must fail with this error, so it can neither hide a fault nor outlive its own."""

    file: str
    tests: list[str]
    error: str
    reason: str
    keras: str = ""  # The start of the versions that it holds for.
    faulty_zipfile: bool = False  # Whether it holds only for a Python that has that fault.
    may_pass: bool = False  # Whether it is a matter of rounding, which differs between processors.

    def applies(self, keras_version: str) -> bool:
        if self.faulty_zipfile and not allowances.zipfile_is_faulty():
            return False
        return keras_version.startswith(self.keras)

    def covers(self, test: str) -> bool:
        return any(fnmatchcase(test, pattern) for pattern in self.tests)


def read_failures(folder: Path, keras_version: str) -> list[Failure]:
    failures = []
    for path in sorted(folder.glob("*.toml")):
        for table in tomllib.loads(path.read_text("utf-8")).get("failure", []):
            try:
                failure = Failure(path.name, **table)
            except TypeError as error:
                raise pytest.UsageError(f"{path}: {error}") from None
            if not (isinstance(failure.tests, list) and failure.error and failure.reason):
                raise pytest.UsageError(f"{path}: expected a list of tests, an error and a reason")
            failures.append(failure)
    return [failure for failure in failures if failure.applies(keras_version)]


def _causes(error: BaseException | None) -> list[BaseException]:
    chain: list[BaseException] = []
    while error is not None and error not in chain:
        chain.append(error)
        error = error.__cause__ or error.__context__
    return chain


class Judge:
    """Turns the failures that are listed, or are for lack of a library, into other outcomes."""

    def __init__(self, failures: list[Failure]) -> None:
        self._failures = failures

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> Any:
        report = yield
        listed = [failure for failure in self._failures if failure.covers(item.nodeid)]
        due = [failure for failure in listed if not failure.may_pass]
        if report.passed and report.when == "call" and due:
            report.outcome, report.longrepr = "failed", f"It passes, but {due[0].file} lists it"
        elif report.failed and call.excinfo is not None:
            causes = _causes(call.excinfo.value)
            text = "\n".join(f"{type(cause).__name__}: {cause}" for cause in causes)
            if lacking := next(filter(None, map(allowances.lacking, causes)), None):
                report.outcome = "skipped"
                report.longrepr = str(item.path), 0, allowances.NOT_RUN + lacking
            elif failure := next((each for each in listed if each.error in text), None):
                report.outcome, report.wasxfail = "skipped", _LISTED + failure.reason
        return report


class Tally:
    """Counts outcomes by folder. With workers, it is the main process that gets every report."""

    def __init__(self, notes: list[str]) -> None:
        self._notes = notes
        self._outcomes: dict[str, str] = {}
        self._lacking: dict[str, str] = {}

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._outcomes[report.nodeid] = FAILED

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        outcome = FAILED if report.failed else PASSED
        if report.skipped:
            reason = getattr(report, "wasxfail", None)
            if reason is not None:
                outcome = EXPECTED if reason.startswith(_LISTED) else SKIPPED
            else:
                assert isinstance(report.longrepr, tuple)
                lacking = report.longrepr[2].partition(allowances.NOT_RUN)[2]
                outcome = NOT_RUN if lacking else SKIPPED
                self._lacking[report.nodeid] = lacking
        if outcome != PASSED or report.when == "call":
            earlier = self._outcomes.get(report.nodeid, PASSED)
            self._outcomes[report.nodeid] = max(earlier, outcome, key=OUTCOMES.index)

    def lines(self) -> list[str]:
        folders: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for test, outcome in self._outcomes.items():
            folders[test.removeprefix("keras/src/").partition("/")[0]][outcome] += 1
        columns = [PASSED, FAILED, EXPECTED, SKIPPED, NOT_RUN]
        lines = ["folder      " + "  ".join([*columns, "passed of those run"])]
        for folder, counts in [*sorted(folders.items()), ("all", sum(folders.values(), Counter()))]:
            ran = counts[PASSED] + counts[FAILED] + counts[EXPECTED]
            # Rounded down, so that a share just short of a goal does not seem to meet it.
            share = f"{1000 * counts[PASSED] // ran / 10:.1f}%" if ran else "-"
            cells = [f"{counts[column]:>{len(column)}}" for column in columns]
            lines.append(f"{folder:<12}" + "  ".join([*cells, f"{share:>19}"]))
        lacking = Counter(filter(None, self._lacking.values()))
        lines += [f"{count} {allowances.NOT_RUN}{what}" for what, count in lacking.most_common()]
        return lines + self._notes

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> Any:
        yield
        terminalreporter.section("Keras's tests on Tindra")
        for line in self.lines():
            terminalreporter.line(line)


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--sample", type=float, default=1.0)
    parser.addoption("--sample-seed", type=int, default=0)
    parser.addoption("--failures", type=Path, default=Path(__file__).with_name("keras_failures"))


def pytest_configure(config: pytest.Config) -> None:
    if hasattr(config, "workerinput"):
        os.environ.setdefault("TINDRA_NUM_THREADS", "1")  # The workers fill the cores already.
    config.addinivalue_line("markers", "requires_trainable_backend: Tindra is one")
    config.addinivalue_line("markers", "multi_device: needs a model that spans several devices")
    allowances.keep_off_the_network()
    allowances.stand_in_for_absent_libraries()

    import _tindra_keras_bridge  # noqa: F401, I001  A checkout may have no .pth file.
    import keras

    version = keras.__version__
    notes = [f"The tests of Keras {TESTS_VERSION}, against Keras {version}"]
    notes += [f"Allowance: {allowance}" for allowance in allowances.adapt_to_keras(version)]
    if (share := config.option.sample) < 1:
        notes.append(f"A sample of {share:.0%}, with the seed {config.option.sample_seed}")
    config.pluginmanager.register(Judge(read_failures(config.option.failures, version)))
    config.pluginmanager.register(Tally(notes))


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    kept: list[pytest.Item] = []
    dropped: list[pytest.Item] = []
    for item in items:
        # By name, so that a test stays in the sample whatever else is run.
        draw = random.Random(f"{config.option.sample_seed} {item.nodeid}").random()
        (kept if draw < config.option.sample else dropped).append(item)
        if item.get_closest_marker("multi_device"):
            item.add_marker(pytest.mark.skip(allowances.NOT_RUN + "several devices"))
    config.hook.pytest_deselected(items=dropped)
    items[:] = kept


def pytest_runtest_setup(item: pytest.Item) -> None:
    # Many tests draw their data with no seed, and now and then miss a tight tolerance.
    random.seed(f"0 {item.nodeid}")
    np.random.seed(random.getrandbits(32))


def pytest_collection_finish() -> None:
    allowances.Absent.tests_have_begun = True
