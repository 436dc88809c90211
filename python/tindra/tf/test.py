"""`tf.test`."""

import unittest
from typing import Any

import numpy as np

from tindra.tf._refusals import missing_from
from tindra.tf._scopes import gpus
from tindra.tf._tensors import host

__getattr__ = missing_from("test")

main = unittest.main


def is_gpu_available(cuda_only: bool = False) -> bool:
    """Whether there is a GPU, or with `cuda_only` one that runs through CUDA."""
    return any(each.name.startswith("cuda") or not cuda_only for each in gpus())


def gpu_device_name() -> str:
    """The name of the first GPU, or an empty string."""
    return "/device:GPU:0" if gpus() else ""


def is_built_with_gpu_support() -> bool:
    """Every build has every back end."""
    return True


is_built_with_cuda = is_built_with_rocm = is_built_with_gpu_support


class TestCase(unittest.TestCase):
    """The test case of `unittest` for `methodName`, with assertions about tensors."""

    def assertAllEqual(self, a: Any, b: Any, msg: str = "") -> None:
        """Fails with `msg` unless `a` and `b` are equal."""
        np.testing.assert_equal(host(a).shape, host(b).shape, msg)
        np.testing.assert_array_equal(host(a), host(b), msg)

    def assertAllClose(
        self, a: Any, b: Any, rtol: float = 1e-6, atol: float = 1e-6, msg: str = ""
    ) -> None:
        """Fails with `msg` unless `a` and `b` agree within `rtol` and `atol`."""
        np.testing.assert_equal(host(a).shape, host(b).shape, msg)
        np.testing.assert_allclose(host(a), host(b), rtol, atol, err_msg=msg)

    def evaluate(self, tensors: Any) -> Any:
        """`tensors` as NumPy's values."""
        return host(tensors)[()]
