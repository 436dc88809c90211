"""Compares a function and two orders of its derivatives with mpmath's, at seeded points.

A result passes if it is within a few roundings of the truth, or of the truth at arguments that are
a few roundings away. The derivatives of the truth are differences, in as many digits as they need.
"""

import zlib
from collections.abc import Callable
from functools import cache
from itertools import combinations_with_replacement
from typing import NamedTuple

import mpmath as mp
import numpy as np

import tindra as td
from slow_devices import RUNS_ALL

DTYPES = ["float16", "float32", "float64"]
ROUNDINGS = {"float16": 4, "float32": 64, "float64": 512}


def sizes(least=0.0, most=np.inf):
    """Positive numbers: a third from the type's whole range, and the rest from ever less of it."""

    def draw(rng, count, info):
        reach = rng.choice([np.inf, 7, 2.5], count)
        low = np.maximum(np.log(max(least, float(info.tiny))), -reach)
        high = np.minimum(np.log(min(most, float(info.max) / 2)), reach)
        return np.exp(low + (high - low) * rng.random(count))

    return draw


def signed(domain):
    return lambda rng, count, info: domain(rng, count, info) * rng.choice([-1, 1], count)


def mixed(*domains):
    def draw(rng, count, info):
        drawn = np.stack([domain(rng, count, info) for domain in domains])
        return drawn[rng.integers(len(domains), size=count), np.arange(count)]

    return draw


def beside(point, side):
    """Numbers from a rounding to a half away from `point`."""
    return lambda rng, count, info: point + side * float(2 * info.eps) ** rng.uniform(0.1, 1, count)


def overflows(rng, count, info):
    """Numbers whose exponentials are near the end of the range."""
    return np.log(float(info.max)) * rng.uniform(0.3, 1.05, count)


POSITIVE = sizes()
REAL = signed(mixed(POSITIVE, POSITIVE, overflows))
UNIT = mixed(sizes(most=0.99), beside(1, -1))


class Case(NamedTuple):
    ours: Callable
    truth: Callable
    domains: tuple
    # From the arguments and the positions of those differentiated by, a size to which the error is
    # relative if the result is smaller. It is for sums of terms that cancel.
    scale: Callable = lambda x, by: 0
    fixed: int = 0  # How many leading arguments are counts, which have no derivative.
    orders: int = 2
    arrange: Callable = lambda *columns: columns  # For arguments that depend on each other.


def points_of(name, case, dtype):
    rng = np.random.default_rng(zlib.crc32(f"{name} {dtype}".encode()))
    count = (200 if RUNS_ALL else 6 if dtype == "float64" else 16) // len(case.domains)
    drawn = case.arrange(*(domain(rng, count, np.finfo(dtype)) for domain in case.domains))
    return [column.astype(dtype) for column in drawn]


def orders_of(case):
    free = range(case.fixed, len(case.domains))
    return [
        by for order in range(case.orders + 1) for by in combinations_with_replacement(free, order)
    ]


def partial(f, by):
    if not by:
        return f
    return lambda x: td.grad(lambda y: td.sum(partial(f, by[:-1])(y)))(x)[by[-1]]


def differences(truth, point, dtype):
    """The truth's derivative by any arguments, at `point`."""
    decades = np.ptp([0, *(float(mp.log10(abs(x))) for x in point if x)])
    digits = int(90 - np.log10(float(np.finfo(dtype).tiny)) + 2 * decades)

    @cache
    def at(steps, by):
        step = [mp.mpf(10) ** -28 * min(abs(x) or 1, 1) for x in point]
        if not by:
            return mp.re(truth(*(x + n * h for x, n, h in zip(point, steps, step, strict=True))))
        i = by[0]
        up, down = ((*steps[:i], steps[i] + n, *steps[i + 1 :]) for n in (1, -1))
        return (at(up, by[1:]) - at(down, by[1:])) / (2 * step[i])

    return mp.workdps(digits)(lambda by: at((0,) * len(point), by))


def is_right(found, case, point, by, exact, dtype):
    info = np.finfo(dtype)
    tolerance, most = ROUNDINGS[dtype] * float(info.eps), float(info.max)
    truth = exact(by)
    if np.isnan(found):
        return bool(by) and abs(truth) > most
    if np.isinf(found) or abs(truth) > most:
        # The last steps to a derivative may be a few times as large as it is.
        return abs(truth) > most / (16 if by else 1.01) and found * mp.sign(truth) > most / 16
    error = abs(mp.mpf(found) - truth)
    allowed = tolerance * (abs(truth) + case.scale(point, by)) + 64 * float(info.tiny) * (
        float(info.eps) if dtype == "float16" else 64
    )
    for i in range(case.fixed, len(point)):
        if error <= allowed:
            break
        moved = [*point[:i], point[i] * (1 - mp.mpf(float(info.eps))), *point[i + 1 :]]
        allowed += 16 * abs(differences(case.truth, moved, dtype)(by) - truth)
    return error <= allowed


@mp.workdps(40)
def failures(name, case, dtype):
    """A line for each wrong result."""
    columns, orders = points_of(name, case, dtype), orders_of(case)
    everything = td.jit(lambda x: [partial(lambda y: case.ours(*y), by)(x) for by in orders])
    results = everything([td.asarray(column) for column in columns])
    assert all(result.dtype.name == dtype for result in results)
    results = [np.asarray(result, "float64") for result in results]
    wrong = []
    for row in range(len(columns[0])):
        point = [mp.mpf(float(column[row])) for column in columns]
        exact = differences(case.truth, point, dtype)
        for by, result in zip(orders, results, strict=True):
            # Past an overflow, nothing is promised of the next derivatives.
            lower = [by[:i] + by[i + 1 :] for i in range(len(by))] + [()] * bool(by)
            if any(abs(exact(less)) > float(np.finfo(dtype).max) / 16 for less in lower):
                continue
            if not is_right(float(result[row]), case, point, by, exact, dtype):
                wrong.append(
                    f"{name} {dtype} at {[float(x) for x in point]} by {by}: "
                    f"{result[row]:.8g}, not {mp.nstr(exact(by), 8)}"
                )
    return wrong
