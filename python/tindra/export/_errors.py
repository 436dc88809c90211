"""The error for a function that has no faithful file."""

from collections.abc import Sequence
from contextvars import Context
from typing import Any

from tindra._trace import Graph


class ExportError(NotImplementedError):
    """The function holds something that the format cannot express. No file was written."""

    # The place of the operation at fault in `graph`, which was traced for `arguments`.
    operation: int | None = None
    graph: Graph | None = None
    arguments: tuple[Any, ...] = ()
    # If the function treats some sizes apart: the first of its results that differs there, and
    # the context variables as they were at each test of a size that may be the cause.
    result: int | None = None
    contexts: Sequence[Context] = ()


class AmbiguousError(ExportError):
    """Several expressions fit the sizes tried so far, and more sizes may tell them apart."""

    def __init__(self) -> None:
        super().__init__(
            "the traces do not tell how an extent follows from the open axes; give those axes sizes"
        )


def misfit(what: str) -> ExportError:
    return ExportError(
        f"{what} depends on an open axis in a way that a file cannot express; give that axis a size"
    )
