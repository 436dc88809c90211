"""The table of cases and the whole programs give what real TensorFlow gives."""

import re

import pytest
import tf_cases
import tf_programs
from tf_support import assert_same

import tindra.tf as tf

CASES = tf_cases.cases()


@pytest.mark.filterwarnings("ignore:tf.function. .* cannot be compiled")
@pytest.mark.parametrize("is_compiled", [False, True], ids=["eager", "compiled"])
@pytest.mark.parametrize("family", CASES)
def test_cases(reference, family, is_compiled):
    expected, failures = reference("cases"), []
    for case in CASES[family]:
        try:
            if not (is_compiled and re.search(r"tf\.(data|keras)", case)):
                found = tf_cases.outcome(tf, case, is_compiled)
                assert_same(found, expected[case], 2e-5, is_compiled)
        except Exception as error:
            failures.append(f"{case}\n{error!r}")
    assert not failures, "\n\n".join(failures)


@pytest.mark.parametrize("name", tf_programs.PROGRAMS)
def test_programs(reference, tmp_path, name):
    expected = reference("programs")[name]
    assert_same(tf_programs.outcome(tf, name, tmp_path), expected, 2e-4)
