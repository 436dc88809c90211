"""`tf.sysconfig`."""

from tindra.tf._refusals import missing_from

__getattr__ = missing_from("sysconfig")


def get_build_info() -> dict[str, bool]:
    """Every build has every back end, and loads their libraries when it needs them."""
    return {"is_cuda_build": True, "is_rocm_build": True, "is_tensorrt_build": False}
