import pytest

from pymc_reference import in_python


@pytest.fixture(autouse=True)
def _compile_nothing():
    with in_python():
        yield
