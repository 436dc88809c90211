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
    """The solution of `dy/dt = f(t, y)` at each of `times`, nested as `y0` is.

    Each array of the state gets a new first axis. `y0` is the state at `t0`, or else at `times[0]`.
    There are derivatives for `y0`, the times and whatever `f` captures. The results are NaN from
    the first time that `max_steps` steps do not reach from the one before.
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
