"""`tf.compat`, without TensorFlow 1."""

import os
from typing import Any

from tindra import tf
from tindra.tf._refusals import missing_from

__getattr__ = missing_from("compat")

v2 = tf
path_to_str = os.fspath


def as_bytes(bytes_or_text: Any, encoding: str = "utf-8") -> bytes:
    return (
        bytes(bytes_or_text, encoding) if isinstance(bytes_or_text, str) else bytes(bytes_or_text)
    )


def as_text(bytes_or_text: Any, encoding: str = "utf-8") -> str:
    return bytes_or_text if isinstance(bytes_or_text, str) else str(bytes_or_text, encoding)


as_str = as_text
