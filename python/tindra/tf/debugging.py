"""`tf.debugging`. In a compiled function, a check of values is made at each run."""

from collections.abc import Callable
from typing import Any

import tindra
from tindra.tf._documenting import documented, name_functions
from tindra.tf._host import effect, shown
from tindra.tf._refusals import missing_from, unsupported
from tindra.tf._tensors import as_dtype, op, pair, tensor
from tindra.tf.math import equal, not_equal

__getattr__ = missing_from("debugging")


@op
def Assert(condition: Any, data: Any, summarize: int | None = None) -> None:
    """Raises `ValueError` unless `condition` holds, showing `summarize` elements of each
    of `data`.
    """

    def check(holds: Any, values: Any) -> None:
        if not holds:
            raise ValueError(" ".join(shown(x, summarize or 3) for x in values))

    effect(check, tindra.all(tensor(condition)), list(data))


def _comparison(holds: Callable[[Any, Any], Any], relation: str) -> Callable[..., None]:
    def check(x: Any, y: Any, message: str | None = None, summarize: int | None = None) -> None:
        a, b = pair(x, y)
        text = f"{message or 'Assertion failed'}: expected x {relation} y, but x is"
        Assert(holds(a, b), [text, a, "and y is", b], summarize)

    return op(check)


def _with_zero(check: Callable[..., None]) -> Callable[..., None]:
    return op(lambda x, message=None, summarize=None: check(x, 0, message, summarize))


assert_equal = documented(
    _comparison(equal, "=="),
    "Raises `ValueError` unless `x` equals `y` everywhere. The error has `message`, and "
    "`summarize` elements of each.",
)
assert_greater = documented(
    _comparison(tindra.greater, ">"),
    "Raises `ValueError` unless `x` is above `y` everywhere. The error has `message`, and "
    "`summarize` elements of each.",
)
assert_greater_equal = documented(
    _comparison(tindra.greater_equal, ">="),
    "Raises `ValueError` unless `x` is at least `y` everywhere. The error has `message`, and "
    "`summarize` elements of each.",
)
assert_less = documented(
    _comparison(tindra.less, "<"),
    "Raises `ValueError` unless `x` is below `y` everywhere. The error has `message`, and "
    "`summarize` elements of each.",
)
assert_less_equal = documented(
    _comparison(tindra.less_equal, "<="),
    "Raises `ValueError` unless `x` is at most `y` everywhere. The error has `message`, and "
    "`summarize` elements of each.",
)
assert_none_equal = documented(
    op(
        lambda x, y, summarize=None, message=None: _comparison(not_equal, "!=")(
            x, y, message, summarize
        )
    ),
    "Raises `ValueError` unless `x` differs from `y` everywhere. The error has `message`, and "
    "`summarize` elements of each.",
)
assert_negative = documented(
    _with_zero(assert_less),
    "Raises `ValueError` with `message` and `summarize` elements, unless all of `x` is below 0.",
)
assert_non_negative = documented(
    _with_zero(assert_greater_equal),
    "Raises `ValueError` with `message` and `summarize` elements, unless all of `x` is at least 0.",
)
assert_non_positive = documented(
    _with_zero(assert_less_equal),
    "Raises `ValueError` with `message` and `summarize` elements, unless all of `x` is at most 0.",
)
assert_positive = documented(
    _with_zero(assert_greater),
    "Raises `ValueError` with `message` and `summarize` elements, unless all of `x` is above 0.",
)


@op
def assert_near(
    x: Any,
    y: Any,
    rtol: Any = None,
    atol: Any = None,
    message: str | None = None,
    summarize: int | None = None,
) -> None:
    """Raises `ValueError` unless `x` is within `atol + rtol * abs(y)` of `y`.

    The error has `message`, and `summarize` elements of each.
    """
    default = 10 * tindra.finfo(tensor(x).dtype).eps
    rtol, atol = (default if each is None else each for each in (rtol, atol))
    _comparison(lambda a, b: abs(a - b) <= atol + rtol * abs(b), "close to")(
        x, y, message, summarize
    )


@op
def check_numerics(tensor: Any, message: str) -> Any:
    """Returns `tensor`, and raises `ValueError` with `message` if it is not all finite."""
    x = pair(tensor, 0)[0]
    Assert(tindra.isfinite(x), [f"{message}: the tensor has NaN or infinite values"])
    return x


@op
def assert_all_finite(x: Any, message: str) -> Any:
    """Returns `x`, and raises `ValueError` with `message` if it is not all finite."""
    return check_numerics(x, message)


def _require(holds: bool, message: str | None, text: str, kind: type = ValueError) -> None:
    if not holds:
        raise kind(f"{message or 'Assertion failed'}: {text}")


@op
def assert_rank_in(x: Any, ranks: Any, message: str | None = None) -> None:
    """Raises `ValueError` with `message` unless the rank of `x` is among `ranks`."""
    rank = tensor(x).ndim
    _require(rank in ranks, message, f"received rank {rank}, expected one of {ranks}")


@op
def assert_rank(x: Any, rank: Any, message: str | None = None) -> None:
    """Raises `ValueError` with `message` unless `x` has `rank` axes."""
    assert_rank_in(x, [int(rank)], message)


@op
def assert_rank_at_least(x: Any, rank: Any, message: str | None = None) -> None:
    """Raises `ValueError` with `message` if `x` has fewer than `rank` axes."""
    found = tensor(x).ndim
    _require(found >= rank, message, f"received rank {found}, expected at least {rank}")


@op
def assert_scalar(tensor: Any, message: str | None = None) -> None:
    """Raises `ValueError` with `message` unless `tensor` is a scalar."""
    assert_rank(tensor, 0, message)


@op
def assert_type(tensor: Any, tf_type: Any, message: str | None = None) -> None:
    """Raises `TypeError` with `message` unless `tensor` is of `tf_type`."""
    text = f"received {tensor.dtype}, expected {tf_type}"
    _require(as_dtype(tensor.dtype) == as_dtype(tf_type), message, text, TypeError)


@op
def assert_integer(x: Any, message: str | None = None) -> None:
    """Raises `TypeError` with `message` unless `x` is of an integer type."""
    found = tensor(x).dtype
    _require(found.is_integer, message, f"received {found}, expected integers", TypeError)


def is_numeric_tensor(tensor: Any) -> bool:
    """Whether `tensor` is a tensor of numbers."""
    return isinstance(tensor, tindra.Array) and tensor.dtype != tindra.bool


def disable_traceback_filtering() -> None:
    """Tracebacks are always whole."""


@op
def assert_shapes(shapes: Any, *, message: str | None = None) -> None:
    """Raises `ValueError` with `message` unless each tensor in `shapes` has the shape beside it.

    An extent is a number, None or "." for any, or a name for one that is alike throughout.
    """
    named: dict[Any, int] = {}
    for x, wanted in shapes.items() if isinstance(shapes, dict) else shapes:
        found, extents = tensor(x).shape, list(wanted)
        if extents[:1] in ([...], ["*"]):
            extents[:1] = [None] * (len(found) - len(extents) + 1)
        fits = len(found) == len(extents) and all(
            m in (None, ".") or n == (m if isinstance(m, int) else named.setdefault(m, n))
            for n, m in zip(found, extents, strict=True)
        )
        _require(fits, message, f"received shape {found}, expected {wanted} with {named}")


def set_log_device_placement(enabled: bool) -> None:
    """Placements are not logged here, so `enabled` must be false."""
    unsupported("debugging.set_log_device_placement", enabled=enabled)


name_functions(globals())
