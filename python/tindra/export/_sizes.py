"""Extents that depend on open axes: polynomials in the axes, in floored quotients and in ramps."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias


@dataclass(frozen=True)
class Quotient:
    """A floored quotient. The numerator's coefficients are positive and below the divisor."""

    numerator: "Size"
    divisor: int


@dataclass(frozen=True)
class Ramp:
    """By how much `size` exceeds `limit`, or 0. So `min(size, limit)` is `size` less this."""

    size: "Size"
    limit: int


Factor: TypeAlias = int | Quotient | Ramp  # An integer is the number of an open axis.
Product: TypeAlias = tuple[Factor, ...]


@dataclass(frozen=True)
class Size:
    """A sum of products with their coefficients. Arithmetic gives an `int` where it can."""

    terms: tuple[tuple[Product, int], ...]

    def __add__(self, other: "Extent") -> "Extent":
        total = Counter(dict(self.terms))
        total.update(_terms(other))
        return _sum(total)

    def __mul__(self, other: "Extent") -> "Extent":
        total: Counter[Product] = Counter()
        for left, a in self.terms:
            for right, b in _terms(other).items():
                total[tuple(sorted(left + right, key=repr))] += a * b
        return _sum(total)

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: "Extent") -> "Extent":
        return self + other * -1

    def __rsub__(self, other: int) -> "Extent":
        return self * -1 + other

    def __floordiv__(self, divisor: int) -> "Extent":
        whole = _sum({product: a // divisor for product, a in self.terms})
        rest = {product: a % divisor for product, a in self.terms if a % divisor}
        offset = rest.pop((), 0)
        if not rest:
            return whole
        common = math.gcd(divisor, *rest.values())
        rest = {product: a // common for product, a in rest.items()}
        offset, divisor = offset // common, divisor // common
        match list(rest.items()):
            case [((Quotient() as inner,), 1)]:
                nested = inner.numerator + offset * inner.divisor
                return whole + nested // (inner.divisor * divisor)
        numerator = _sum({**rest, (): offset})
        assert isinstance(numerator, Size)
        return whole + Size((((Quotient(numerator, divisor),), 1),))


Extent: TypeAlias = int | Size
Shape: TypeAlias = tuple[Extent, ...]


def _terms(x: Extent) -> dict[Product, int]:
    return dict(x.terms) if isinstance(x, Size) else {(): x}


def _sum(terms: Mapping[Product, int]) -> Extent:
    kept = sorted(((product, a) for product, a in terms.items() if a), key=repr)
    return Size(tuple(kept)) if any(product for product, _ in kept) else terms.get((), 0)


def open_axis(number: int) -> Size:
    return Size((((number,), 1),))


def excess(size: Size, limit: int) -> Size:
    return Size((((Ramp(size, limit),), 1),))


def count(shape: Sequence[Extent]) -> Extent:
    total: Extent = 1
    for extent in shape:
        total = total * extent
    return total


def fixed(shape: Sequence[Extent]) -> tuple[int, ...] | None:
    """The shape, unless it depends on an open axis."""
    known = tuple(extent for extent in shape if isinstance(extent, int))
    return known if len(known) == len(shape) else None


def evaluate(x: Extent, axes: Sequence[int]) -> int:
    def factor(f: Factor) -> int:
        if isinstance(f, Ramp):
            over = evaluate(f.size, axes) - f.limit
            return over * (over > 0)  # The sizes may be NumPy's arrays.
        return axes[f] if isinstance(f, int) else evaluate(f.numerator, axes) // f.divisor

    if isinstance(x, int):
        return x
    return sum(a * math.prod(map(factor, product)) for product, a in x.terms)
