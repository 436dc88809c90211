"""The bijectors of vectors."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import tindra
from tindra import Array
from tindra import bijectors as engine
from tindra.tf._tensors import ints, tensor
from tindra.tfp._refusals import unsupported
from tindra.tfp.bijectors._base import Bijector, Plain, engine_of


class Ascending(Plain):
    """Onto increasing vectors: the first element, and then the exponentials of the others
    as steps.
    """

    _engine = staticmethod(engine.Ordered)


class Cumsum(Bijector):
    """The running sums along the last axis. Any other `axis` is refused."""

    _engine = staticmethod(engine.CumulativeSum)

    def __init__(
        self, axis: int = -1, validate_args: bool = False, name: str | None = None
    ) -> None:
        self._keep(locals())
        unsupported("Cumsum", axis=None if axis == -1 else axis)


class SoftmaxCentered(Plain):
    """Its determinant measures the simplex in its own plane, so is sqrt(n) times the engine's."""

    _ranks = 1, 1
    _inner = engine.SoftmaxCentered()
    _forward, _forward_event_shape = _inner.forward, _inner.forward_event_shape
    _inverse, _inverse_event_shape = _inner.inverse, _inner.inverse_event_shape

    def _forward_log_det_jacobian(self, x: Array) -> Array:
        return self._inner.forward_log_det_jacobian(x) + math.log(x.shape[-1] + 1) / 2


class ScaleMatvecTriL(Bijector):
    """Multiplies a vector by the lower triangle `scale_tril`. `adjoint` is refused."""

    scale_tril: Any

    def __init__(
        self,
        scale_tril: Any,
        adjoint: bool = False,
        validate_args: bool = False,
        name: str | None = None,
    ) -> None:
        self._dtype = self._keep(locals(), "scale_tril")
        unsupported("ScaleMatvecTriL", adjoint=adjoint)

    def _engine(self) -> engine.Bijector:
        return engine.Affine(0, tensor(self.scale_tril))


class ScaleMatvecDiag(Bijector):
    """Multiplies a vector by the diagonal matrix `scale_diag`, which is its own `adjoint`."""

    _ranks = 1, 1
    _has_constant_jacobian = True
    scale_diag: Any

    def __init__(
        self,
        scale_diag: Any,
        adjoint: bool = False,
        validate_args: bool = False,
        name: str | None = None,
    ) -> None:
        self._dtype = self._keep(locals(), "scale_diag")

    def _batch_shape(self) -> Any:
        return self.scale_diag.shape[:-1]

    def _forward(self, x: Array) -> Array:
        return engine.Scale(tensor(self.scale_diag)).forward(x)

    def _inverse(self, y: Array) -> Array:
        return engine.Scale(tensor(self.scale_diag)).inverse(y)

    def _forward_log_det_jacobian(self, x: Array) -> Array:
        return engine.Scale(tensor(self.scale_diag)).forward_log_det_jacobian(x, 1)


class Reshape(Bijector):
    """From events of `event_shape_in` to those of `event_shape_out`."""

    def __init__(
        self,
        event_shape_out: Any,
        event_shape_in: Any = (-1,),
        validate_args: bool = False,
        name: str | None = None,
    ) -> None:
        self._keep(locals())
        self._shapes = ints(event_shape_in), ints(event_shape_out)
        if all(-1 in shape for shape in self._shapes):
            raise NotImplementedError("Reshape: both shapes hold -1, expected all extents of one")

    def _engine(self) -> engine.Bijector:
        size = next(math.prod(shape) for shape in self._shapes if -1 not in shape)
        filled = ([size // -math.prod(s) if n == -1 else n for n in s] for s in self._shapes)
        return engine.Reshape(*filled)


class Blockwise(Bijector):
    """Each of `bijectors` maps a run of a vector's elements, of its own among `block_sizes`.

    `maybe_changes_size` is not needed.
    """

    _ranks = 1, 1

    def __init__(
        self,
        bijectors: Sequence[Bijector],
        block_sizes: Any = None,
        validate_args: bool = False,
        maybe_changes_size: bool = True,
        name: str | None = None,
    ) -> None:
        self._keep(locals())
        self.bijectors = list(bijectors)
        self._before = (1,) * len(bijectors) if block_sizes is None else ints(block_sizes)
        if len(self._before) != len(bijectors):
            raise ValueError(
                f"Blockwise: received {len(self._before)} sizes for {len(bijectors)} bijectors"
            )
        pairs = zip(bijectors, self._before, strict=True)
        self._after = [engine_of("Blockwise", b).forward_event_shape((n,))[0] for b, n in pairs]

    def _blocks(self, f: Callable[..., Any], x: Array, sizes: Sequence[int]) -> list[Any]:
        if x.shape[-1] != sum(sizes):
            raise ValueError(f"Blockwise: received {x.shape[-1]} elements, expected {sum(sizes)}")
        ends = itertools.pairwise(itertools.accumulate(sizes, initial=0))
        return [f(b, x[..., i:j]) for b, (i, j) in zip(self.bijectors, ends, strict=True)]

    def _forward(self, x: Array) -> Array:
        return tindra.concat(self._blocks(lambda b, z: b.forward(z), x, self._before), axis=-1)

    def _inverse(self, y: Array) -> Array:
        return tindra.concat(self._blocks(lambda b, z: b.inverse(z), y, self._after), axis=-1)

    def _forward_log_det_jacobian(self, x: Array) -> Any:
        return sum(self._blocks(lambda b, z: b.forward_log_det_jacobian(z, 1), x, self._before))

    def _forward_event_shape(self, shape: Any) -> Any:
        return (sum(self._after),)

    def _inverse_event_shape(self, shape: Any) -> Any:
        return (sum(self._before),)
