"""`tf.compat`, without TensorFlow 1."""

import logging
import os
from types import ModuleType, SimpleNamespace
from typing import Any

from tindra import tf
from tindra.tf._refusals import missing_from

__getattr__ = missing_from("compat")

# What programs for TensorFlow 2 still take from version 1.
v1 = ModuleType("tindra.tf.compat.v1")
vars(v1).update(
    __getattr__=missing_from("compat.v1"),
    enable_eager_execution=lambda: None,
    logging=SimpleNamespace(
        set_verbosity=tf.get_logger().setLevel,
        **{level: getattr(logging, level) for level in ("DEBUG", "ERROR", "FATAL", "INFO", "WARN")},
    ),
    py_func=tf.py_func,
)
v2 = tf
path_to_str = os.fspath


def as_bytes(bytes_or_text: Any, encoding: str = "utf-8") -> bytes:
    """`bytes_or_text` as bytes, in `encoding` if it is text."""
    return (
        bytes(bytes_or_text, encoding) if isinstance(bytes_or_text, str) else bytes(bytes_or_text)
    )


def as_text(bytes_or_text: Any, encoding: str = "utf-8") -> str:
    """`bytes_or_text` as text, decoded from `encoding` if it is bytes."""
    return bytes_or_text if isinstance(bytes_or_text, str) else str(bytes_or_text, encoding)


def as_str_any(value: Any, encoding: str = "utf-8") -> str:
    """Any `value` as text. Bytes are decoded from `encoding`."""
    return as_text(value, encoding) if isinstance(value, bytes) else str(value)


as_str = as_text
