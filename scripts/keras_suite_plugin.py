"""The pytest plugin of run_keras_tests.py: every way in which Keras's tests are not run as is."""

import functools
from fnmatch import fnmatch
from typing import Any

import pytest

# Tests of what Tindra lacks, by a pattern of their ids. Each must fail, and with this error, so
# an entry can neither hide another fault nor outlive its cause.
UNSUPPORTED = {
    "*/conv_lstm*_test.py::*::test_basics": "does not have keras.ops.conv",
    "*/conv_lstm*_test.py::*::test_correctness": "does not have keras.ops.conv",
    "*/dropout_rnn_cell_test.py::*::test_basics": "Tindra has no dtype 'float16'",
}


def _adapt_layer_checks() -> None:
    from keras.src import layers, testing

    run_layer_test = testing.TestCase.run_layer_test
    recurrent = layers.RNN, layers.Bidirectional, layers.TimeDistributed

    @functools.wraps(run_layer_test)
    def adapted(case: Any, layer_cls: type, *args: Any, **options: Any) -> Any:
        # Tindra has no 16-bit floats. Keras leaves the same check out for PyTorch on a CPU.
        options["run_mixed_precision_check"] = False
        if issubclass(layer_cls, recurrent):
            # Keras 3.16.0 turned this flag off for these layers, on every backend.
            options.pop("supports_masking", None)
        return run_layer_test(case, layer_cls, *args, **options)

    testing.TestCase.run_layer_test = adapted


def pytest_configure(config: pytest.Config) -> None:
    from keras.src import backend, ops

    config.addinivalue_line("markers", "requires_trainable_backend: Tindra is one")
    config.addinivalue_line("filterwarnings", "ignore:Layer .* was passed an input with a mask")
    if not hasattr(ops, "random"):
        ops.random = backend.random  # A private name that Keras 3.16 dropped.
    _adapt_layer_checks()


def pytest_report_header() -> str:
    return "left out of layer checks: mixed_float16, and recurrent layers' supports_masking flag"


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item: pytest.Item) -> Any:
    report = yield
    errors = [error for pattern, error in UNSUPPORTED.items() if fnmatch(item.nodeid, pattern)]
    if errors and report.when == "call":
        if report.passed:
            report.outcome, report.longrepr = "failed", "It passes: take it out of UNSUPPORTED"
        elif report.failed and errors[0] in report.longrepr.reprcrash.message:
            report.outcome, report.wasxfail = "skipped", errors[0]
    return report
