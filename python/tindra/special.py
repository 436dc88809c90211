"""Special functions, on each element. They are those of SciPy, where `lgamma` is `gammaln`."""

from tindra._core import (
    betaln,
    digamma,
    erf,
    erfc,
    expit,
    gammainc,
    i0,
    lgamma,
    log_ndtr,
    logit,
    logsumexp,
    ndtr,
    ndtri,
    polygamma,
    xlog1py,
    xlogy,
)

# fmt: off
__all__ = [
    "betaln", "digamma", "erf", "erfc", "expit", "gammainc", "i0", "lgamma", "log_ndtr", "logit",
    "logsumexp", "ndtr", "ndtri", "polygamma", "xlog1py", "xlogy",
]
# fmt: on
