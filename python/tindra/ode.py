"""Initial value problems of ordinary differential equations, with derivatives."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

from tindra import _core, _tree
from tindra._core import Array


def solve(
    f: Callable[[Array, Any], Any],
    y0: Any,
    times: Any,
    /,
    *,
    t0: Any = None,
    rtol: float = 1e-6,
    atol: float = 1e-8,
    max_steps: int = 4096,
    max_step_size: float | None = None,
    gradient: Literal["forward", "adjoint"] | None = None,
) -> Any:
    """The solution of `dy/dt = f(t, y)` at given times, by adaptive Runge-Kutta steps.

    The result is nested as `y0` is, and each array has a new first axis for the times. It is NaN
    from the first time that cannot be reached. There are derivatives for `y0`, the times, and
    whatever `f` captures.

    Args:
        f: The slope, in the structure and the shapes of the state. It is traced once.
        y0: The first state: an array, or arrays in tuples, lists and dicts. A list of numbers is so
            many scalars. Its type, float32 or float64, is also that of time.
        times: A vector. Its times may repeat, and may run backwards, but may not turn back.
        t0: The time of `y0`. By default, `times[0]`.
        rtol: A step is accepted if every element's estimated error is at most
            `atol + rtol * abs(y)`. The errors of the steps add up.
        atol: The absolute part of that tolerance.
        max_steps: The most steps from one time to the next, rejected ones included. A larger limit
            costs nothing until it is needed.
        max_step_size: A limit on each step, so that none jumps over a short pulse.
        gradient: How derivatives are computed. By default it follows from the size of the problem.
    """
    if not callable(f):
        raise TypeError(f"ode.solve: received {type(f).__name__}, expected a function")
    initial, structure = _tree.numbers(y0)

    def slope(t: Array, y: Sequence[Array]) -> list[Array]:
        result = f(t, _tree.unflatten(structure, y))
        return _tree.numbers_like(result, structure, "ode.solve: the slope is not nested as y0", y)

    path = _core.solve_ode(
        slope, initial, times, t0, rtol, atol, max_steps, max_step_size, gradient
    )
    return _tree.unflatten(structure, path)
