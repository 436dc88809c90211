"""What a call to an operation that Tindra lacks does: it raises an error that names it."""

from collections.abc import Callable
from typing import NoReturn

# Keras composes these from other operations, provided that `hasattr` does not find them here.
# fmt: off
_COMPOSED_BY_KERAS = frozenset([
    "allclose", "angle", "argpartition", "array_split", "blackman", "cbrt", "copysign", "corrcoef",
    "correlate", "cov", "deg2rad", "diagflat", "divide_no_nan", "dsplit", "dstack", "empty_like",
    "exp2", "fabs", "fliplr", "flipud", "float_power", "fmax", "fmin", "fmod", "gcd", "geomspace",
    "hamming", "hanning", "histogram", "hsplit", "hypot", "layer_normalization", "lgamma",
    "nanargmax", "nanargmin", "nancumprod", "nancumsum", "nanmax", "nanmean", "nanmedian", "nanmin",
    "nanpercentile", "nanprod", "nanquantile", "nanstd", "nansum", "nanvar", "rad2deg",
    "rms_normalization", "squareplus", "vsplit",
])
# fmt: on


def missing_from(namespace: str) -> Callable[[str], Callable[..., NoReturn]]:
    """A module's `__getattr__`. Keras looks many operations up on import, so only calls fail."""

    def look_up(name: str) -> Callable[..., NoReturn]:
        if name.startswith("_") or name in _COMPOSED_BY_KERAS:
            raise AttributeError(f"The Tindra backend has no {namespace}.{name} of its own")

        def refuse(*args: object, **kwargs: object) -> NoReturn:
            raise NotImplementedError(f"The Tindra backend does not have {namespace}.{name} yet")

        return refuse

    return look_up
