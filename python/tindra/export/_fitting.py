"""Finds the expression of the open axes that gives a number in each of several traces.

No form has more than three unknowns and there are at least six traces, so the others confirm it.
A clamp or a remainder may rest on one trace, so each leaves a seam at which it is to be checked.
"""

import itertools
import math
import random
from collections.abc import Callable, Iterable, Sequence

from tindra.export._errors import AmbiguousError, misfit
from tindra.export._sizes import Extent, Size, evaluate, excess, open_axis

Values = tuple[int, ...]  # One from each trace.
_LARGEST_DIVISOR = 64
_LARGEST_MODULUS = 65536
_ROUNDING = 3e-7  # Of a float32 constant, after a few operations.


def _offsets(values: Values, numerators: Iterable[int], divisor: int) -> range:
    gaps = [v * divisor - n for v, n in zip(values, numerators, strict=True)]
    return range(max(gaps), min(gaps) + divisor)


class Fitter:
    def __init__(self, points: Sequence[Sequence[int]]) -> None:
        self.points = points  # The sizes of the open axes in each trace.
        self.known: dict[Values, Size] = {}
        self.seams: set[tuple[Extent, int]] = set()  # Where the first passes the second.
        self._values: dict[Extent, Values] = {}
        # Half of them are small, where a clamp has not yet made an extent constant.
        draw, least = random.Random(0).uniform, list(map(min, zip(*points, strict=True)))
        self._spare = [[int(n * reach ** draw(0, 1)) for n in least] for reach in (32, 4096) * 256]
        for number in range(len(points[0])):
            self.noted(open_axis(number))

    def values(self, x: Extent) -> Values:
        if x not in self._values:
            self._values[x] = tuple(evaluate(x, point) for point in self.points)
        return self._values[x]

    def always(self, holds: Callable[..., bool], *extents: Extent) -> bool:
        """Whether something holds at many sizes that were not traced."""
        return all(holds(*(evaluate(x, point) for x in extents)) for point in self._spare)

    def only(self, candidates: Sequence[Extent]) -> Extent:
        """One of some expressions that all fit, provided that they are the same function."""
        first = candidates[0]
        if not all(x == first or self.always(int.__eq__, first, x) for x in candidates):
            raise AmbiguousError
        return first

    def noted(self, x: Extent) -> Extent:
        """`x` as it was first written. Later fits may build on it."""
        if isinstance(x, int):
            return x
        return self.only([self.known.setdefault(self.values(x), x), x])

    def extent(self, values: Iterable[int], near: Extent = 0) -> Extent:
        """`near` is an extent that the result is likely to follow from."""
        values = tuple(values)
        found = self._linear(values, [near])
        for form in self._product, self._sum, self._padding, self._quotient:
            found = form(values) if found is None else found
        found = self._clamp(values, near) if found is None else found
        if found is None:
            raise misfit("an extent or an index")
        return self.noted(found)

    def quotients(self, values: Values, numerator: Extent, divisor: int) -> list[Extent]:
        """Every `(numerator + b) // divisor` that fits."""
        return [
            (numerator + b) // divisor for b in _offsets(values, self.values(numerator), divisor)
        ]

    def real(self, values: Sequence[float]) -> tuple[float, Extent, float]:
        """A scalar as `factor * extent ** power`."""
        if all(map(math.isfinite, values)):
            for known, size in self.known.items():
                for power in (1, -1, 0.5, -0.5) if min(known) > 0 else ():
                    ratios = [v / n**power for v, n in zip(values, known, strict=True)]
                    if max(ratios) - min(ratios) <= _ROUNDING * abs(ratios[0]):
                        return ratios[0], size, power
            if all(value == int(value) for value in values):
                return 1.0, self.extent(map(int, values)), 1
        raise misfit("a number")

    def _linear(self, values: Values, first: Sequence[Extent] = ()) -> Extent | None:
        if len(set(values)) == 1:
            return values[0]
        for known, size in [*((self.values(x), x) for x in first), *self.known.items()]:
            if (run := max(known) - min(known)) == 0:
                continue
            slope = (values[known.index(max(known))] - values[known.index(min(known))]) // run
            offsets = {v - slope * n for v, n in zip(values, known, strict=True)}
            if len(offsets) == 1:
                return size * slope + offsets.pop()
        return None

    def _product(self, values: Values) -> Extent | None:
        for known, size in self.known.items():
            pairs = list(zip(values, known, strict=True))
            if any(v and n > 1 for v, n in pairs) and all(n > 0 and v % n == 0 for v, n in pairs):
                rest = tuple(v // n for v, n in pairs)
                found = self._linear(rest)
                if (found := self._product(rest) if found is None else found) is not None:
                    return size * found
        return None

    def _sum(self, values: Values) -> Extent | None:
        for known, size in self.known.items():
            rest = self._linear(tuple(v - n for v, n in zip(values, known, strict=True)))
            if rest is not None:
                return size + rest
        return None

    def _quotient(self, values: Values) -> Extent | None:
        step = math.gcd(*(v - values[0] for v in values))
        for scale in dict.fromkeys([1, step]):
            scaled = tuple(v // scale for v in values)
            for known, size in self.known.items():
                found = [
                    (size * sign + b) // divisor
                    for divisor in range(2, _LARGEST_DIVISOR + 1)
                    for sign in (1, -1)
                    for b in _offsets(scaled, (n * sign for n in known), divisor)
                ]
                if found:
                    return self.only(found) * scale + values[0] % scale
        return None

    def _clamp(self, values: Values, near: Extent) -> Extent | None:
        """What follows an extent on one side of a limit, and is constant on the other."""
        for size in near, *self.known.values():
            if isinstance(size, int):
                continue
            known = self.values(size)
            # The least size is on one side of the limit, and the greatest on the other.
            (low, first), (high, last) = (
                min(pairs := [*zip(known, values, strict=True)]),
                max(pairs),
            )
            rise = abs(last - first)
            for limit, is_flat_above in (low + rise, True), (high - rise, False):
                over = excess(size, limit)
                sloped = size - over - low if is_flat_above else over
                x = sloped * (1 if last > first else -1) + first
                if self.values(x) == values:
                    self.seams.add((size, limit))
                    return x
        return None

    def _padding(self, values: Values) -> Extent | None:
        """An extent that is rounded to a multiple, or what that takes, such as `-n % 8`."""
        sizes: list[Extent] = [0, *self.known.values()]
        for size, sign in itertools.product(sizes, (1, -1)):
            gaps = tuple(sign * (v - n) for v, n in zip(values, self.values(size), strict=True))
            if 0 <= min(gaps) < max(gaps) and (found := self._remainder(gaps)) is not None:
                return size + found * sign
        return None

    def _remainder(self, values: Values) -> Extent | None:
        """`least + (offset ± size) % modulus`. The traces seldom show the least value."""
        for least in sorted({0, min(1, *values), min(values)}):
            found = []
            for (known, size), sign in itertools.product(self.known.items(), (1, -1)):
                gaps = [v - least - sign * n for v, n in zip(values, known, strict=True)]
                step = math.gcd(*(gap - gaps[0] for gap in gaps))
                for modulus in range(max(values) - least + 1, min(step, _LARGEST_MODULUS) + 1):
                    if step % modulus == 0:
                        dividend = size * sign + gaps[0] % modulus
                        whole = dividend // modulus
                        found.append((dividend - whole * modulus + least, whole))
            if found:
                remainder = self.only([x for x, _ in found])
                self.noted(found[0][1])  # The number of windows follows from it.
                self.seams.add((remainder, least))
                return remainder
        return None
