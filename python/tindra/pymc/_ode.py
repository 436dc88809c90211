"""`pm.ode.DifferentialEquation`, on Tindra's solver."""

from typing import Any

import pytensor.tensor as pt

import tindra as td
from tindra.pymc._graph import evaluate, translates
from tindra.pymc._values import array


@translates("DifferentialEquation", folds=False)
def _differential_equation(node: Any, first: Any, parameters: Any) -> list[td.Array]:
    """Only the states. The second output holds PyMC's own derivatives."""
    op = node.op
    symbols = pt.dvector(shape=(op.n_states,)), pt.dscalar(), pt.dvector(shape=(op.n_theta,))
    given = op.func(*symbols)
    slopes = pt.stack(given) if isinstance(given, (list, tuple)) else given

    def slope(t: td.Array, y: td.Array) -> td.Array:
        (found,) = evaluate([slopes], zip(symbols, (y, t, parameters), strict=True))
        return td.reshape(array(found, y.dtype), y.shape)

    # Those of SciPy's `odeint`, which PyMC calls, are 1.5e-8.
    tolerance = 1e-8 if td.current_float() == td.float64 else 1e-5
    times = array(op.times, "float64")
    return [td.ode.solve(slope, array(first), times, t0=op.t0, rtol=tolerance, atol=tolerance)]
