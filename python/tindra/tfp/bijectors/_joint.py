"""The bijectors of a structure of tensors."""

from typing import Any, NoReturn

from tindra.tf import nest
from tindra.tfp._tensors import shape_tensor, sum_last
from tindra.tfp.bijectors._base import Bijector


class Joint(Bijector):
    """It has a bijector for each part. Results are nested as the arguments were."""

    _is_joint = True

    def _models(self) -> Any:
        """The structure of those bijectors, or of ones with their ranks and shapes."""
        raise NotImplementedError

    def _apply(self, method: str, parts: list[Any]) -> list[Any]:
        """That method of each bijector on its part. Both are in the order of `nest.flatten`."""
        raise NotImplementedError

    def _engine(self) -> NoReturn:
        raise NotImplementedError(
            f"{type(self).__name__} maps a structure, so in Tindra it cannot be chained or "
            "inverted, nor transform a distribution"
        )

    def _split(self, values: Any) -> list[Any]:
        """A part for each bijector. One may itself be a list, of numbers or of extents."""
        parts = _up_to(self._models(), values)
        if parts is None:
            raise ValueError(
                f"{type(self).__name__}: received a structure that does not match its "
                f"{len(nest.flatten(self._models()))} parts"
            )
        return parts

    def _joined(self, like: Any, parts: list[Any]) -> Any:
        is_alike = len(nest.flatten(like)) == len(parts) and nest.is_nested(like)
        return nest.pack_sequence_as(like if is_alike else self._models(), parts)

    @property
    def forward_min_event_ndims(self) -> Any:
        return nest.map_structure(lambda b: b.forward_min_event_ndims, self._models())

    @property
    def inverse_min_event_ndims(self) -> Any:
        return nest.map_structure(lambda b: b.inverse_min_event_ndims, self._models())

    def forward(self, x: Any, name: Any = None) -> Any:
        return self._joined(x, self._apply("forward", self._split(x)))

    def inverse(self, y: Any, name: Any = None) -> Any:
        return self._joined(y, self._apply("inverse", self._split(y)))

    def _log_det(self, way: str, values: Any, event_ndims: Any) -> Any:
        least = nest.flatten(getattr(self, f"{way}_min_event_ndims"))
        ranks = least if event_ndims is None else self._split(event_ndims)
        terms = self._apply(f"{way}_log_det_jacobian", self._split(values))
        return sum(sum_last(x, int(n) - m) for x, n, m in zip(terms, ranks, least, strict=True))

    def forward_log_det_jacobian(self, x: Any, event_ndims: Any = None, name: Any = None) -> Any:
        return self._log_det("forward", x, event_ndims)

    def inverse_log_det_jacobian(self, y: Any, event_ndims: Any = None, name: Any = None) -> Any:
        return self._log_det("inverse", y, event_ndims)

    def _shapes(self, method: str, shapes: Any, convert: Any = lambda shape: shape) -> Any:
        pairs = zip(nest.flatten(self._models()), self._split(shapes), strict=True)
        return self._joined(None, [convert(getattr(b, method)(shape)) for b, shape in pairs])

    def forward_event_shape(self, input_shape: Any) -> Any:
        return self._shapes("forward_event_shape", input_shape)

    def inverse_event_shape(self, output_shape: Any) -> Any:
        return self._shapes("inverse_event_shape", output_shape)

    def forward_event_shape_tensor(self, input_shape: Any, name: Any = None) -> Any:
        return self._shapes("forward_event_shape", input_shape, shape_tensor)

    def inverse_event_shape_tensor(self, output_shape: Any, name: Any = None) -> Any:
        return self._shapes("inverse_event_shape", output_shape, shape_tensor)


def _up_to(model: Any, values: Any) -> list[Any] | None:
    """What `values` has at each leaf of `model`, or None if it lacks that structure."""
    if not nest.is_nested(model):
        return [values]
    if not nest.is_nested(values) or len(values) != len(model):
        return None
    if isinstance(model, dict) != isinstance(values, dict):
        return None
    if isinstance(model, dict) and model.keys() != values.keys():
        return None
    keys = sorted(model) if isinstance(model, dict) else range(len(model))
    below = [_up_to(model[key], values[key]) for key in keys]
    return None if any(x is None for x in below) else [leaf for x in below for leaf in x or ()]


class JointMap(Joint):
    """Maps each part of a structure by its own among `bijectors`. It cannot be chained or
    inverted.
    """

    bijectors: Any

    def __init__(
        self, bijectors: Any = None, validate_args: bool = False, name: str | None = None
    ) -> None:
        self._keep(locals())
        for each in nest.flatten(bijectors):
            if not isinstance(each, Bijector) or each._is_joint:
                kind = type(each).__name__
                raise TypeError(f"JointMap: received {kind}, expected a bijector of one tensor")

    def _models(self) -> Any:
        return self.bijectors

    def _apply(self, method: str, parts: list[Any]) -> list[Any]:
        pairs = zip(nest.flatten(self.bijectors), parts, strict=True)
        return [getattr(bijector, method)(x) for bijector, x in pairs]
