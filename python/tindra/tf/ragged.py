"""`tf.ragged`, as far as the rows of split strings need it."""

from collections.abc import Callable
from typing import Any

from tindra.tf._refusals import missing_from
from tindra.tf._tensors import RaggedTensor

__getattr__ = missing_from("ragged")


def map_flat_values(op: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Calls `op` with the flat values of the ragged rows among `args` and `kwargs`, and keeps the
    rows.
    """
    result = op(*[x.values if isinstance(x, RaggedTensor) else x for x in args], **kwargs)
    rows = next((x for x in args if isinstance(x, RaggedTensor)), None)
    return result if rows is None else rows.with_flat_values(result)
