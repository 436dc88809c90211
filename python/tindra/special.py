"""Special functions, on each element. They are those of SciPy, where `lgamma` is `gammaln`."""

from tindra._core import betainc as betainc
from tindra._core import betaln as betaln
from tindra._core import digamma as digamma
from tindra._core import erf as erf
from tindra._core import erfc as erfc
from tindra._core import erfcx as erfcx
from tindra._core import expit as expit
from tindra._core import gamma as gamma
from tindra._core import gammainc as gammainc
from tindra._core import gammaincc as gammaincc
from tindra._core import i0 as i0
from tindra._core import i0e as i0e
from tindra._core import i1 as i1
from tindra._core import i1e as i1e
from tindra._core import ive as ive
from tindra._core import kve as kve
from tindra._core import lgamma as lgamma
from tindra._core import log1mexp as log1mexp
from tindra._core import log_ndtr as log_ndtr
from tindra._core import logit as logit
from tindra._core import logsumexp as logsumexp
from tindra._core import ndtr as ndtr
from tindra._core import ndtri as ndtri
from tindra._core import polygamma as polygamma
from tindra._core import xlog1py as xlog1py
from tindra._core import xlogy as xlogy
