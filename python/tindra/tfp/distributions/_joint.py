"""Joint distributions."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

import tindra
from tindra import Array, _core
from tindra.tf import nest
from tindra.tf._shapes import TensorShape
from tindra.tf._tensors import ints, is_tensor, tensor
from tindra.tfp import random
from tindra.tfp._refusals import unsupported
from tindra.tfp._tensors import shape_tensor, sum_last
from tindra.tfp.distributions import _models
from tindra.tfp.distributions._base import Distribution, checked

Parts = dict[str, Any]


class JointDistribution(Distribution):
    """The joint distribution of the parts that `model` makes.

    With `use_vectorized_map`, the model is written for one draw and mapped over any further axes.
    With `batch_ndims`, all but so many axes of each part's batch count as its event's.
    `experimental_use_kahan_sum` has no effect, and `sample_dtype` is refused. Inside, values are a
    dict by name in the order that the model makes them.
    """

    Root = _models.Root
    _kind: Callable[[Any], _models.Model]
    batch_ndims: int | None
    use_vectorized_map: bool

    def __init__(
        self,
        model: Any,
        batch_ndims: int | None = None,
        use_vectorized_map: bool = False,
        validate_args: bool = False,
        experimental_use_kahan_sum: bool = False,
        name: str | None = None,
        sample_dtype: Any = None,
    ) -> None:
        self._keep(locals())
        unsupported(type(self).__name__, sample_dtype=sample_dtype)
        self._model = self._kind(model)

    def _walk(self, choose: Callable[[int, Distribution, bool], Any]) -> list[tuple[Any, Any]]:
        """Each distribution and its value, which `choose` gives from its number and rootedness."""
        steps, found = self._model.steps(), list[tuple[Any, Any]]()
        while True:
            try:
                made = steps.send(found[-1][1] if found else None)
            except StopIteration:
                return found
            is_root = isinstance(made, _models.Root)
            distribution = checked(self.name, made.distribution if is_root else made)
            found.append((distribution, choose(len(found), distribution, is_root)))

    @functools.cached_property
    def _outline(self) -> dict[str, Any]:
        """The distributions of one draw, which has no values. They tell only shapes and types."""
        walk = self._walk(lambda i, d, _: _core.placeholder(d.batch_shape + d.event_shape, d.dtype))
        names = self._model.names([d._name for d, _ in walk])
        if len(set(names)) != len(names):
            raise ValueError(f"{self.name}: its parts are named {names}, expected distinct names")
        return {name: d for name, (d, _) in zip(names, walk, strict=True)}

    def _parse(
        self, names: Sequence[str], args: Sequence[Any], kwargs: Parts, whole: bool
    ) -> Parts:
        """Values for `names`, given as one structure, or by position and by name."""
        if "value" in kwargs and "value" not in names:
            args, kwargs = [kwargs["value"]], {k: x for k, x in kwargs.items() if k != "value"}
        if len(args) == 1 and not kwargs and _is_structure(args[0], len(names), whole):
            one = args[0]
            if hasattr(one, "_asdict") and set(one._fields) <= set(names):
                one = one._asdict()
            args, kwargs = ((), dict(one)) if isinstance(one, Mapping) else (one, {})
        if args and not self._model.is_ordered:
            raise ValueError(f"{self.name}: its model is a dict, so give its values by name")
        given = dict(zip(names, args, strict=False))
        if len(args) > len(names) or not kwargs.keys() <= set(names) - given.keys():
            raise ValueError(
                f"{self.name}: received {len(args)} values by position and {list(kwargs)} by name, "
                f"expected at most one for each of {list(names)}"
            )
        given = {name: x for name, x in (given | kwargs).items() if x is not None}
        if whole and (missing := [name for name in names if name not in given]):
            raise ValueError(f"{self.name}: received no value for {missing}")
        return {name: self._typed(name, given[name]) for name in names if name in given}

    def _typed(self, name: str, x: Any) -> Any:
        part, value = self._outline[name], tensor(x)
        if part.dtype.is_floating:
            return value if is_tensor(x) and value.dtype.is_floating else tensor(x, part.dtype)
        return value

    def _mapped(self, f: Callable[[Parts], Any], values: Parts, ranks: dict[str, int]) -> Any:
        """`f` of `values`, for each place along the axes that they have beyond `ranks`."""
        extra = {k: x.shape[: max(x.ndim - ranks[k], 0)] for k, x in values.items()}
        outer = np.broadcast_shapes(*extra.values())
        if not outer or not self.use_vectorized_map:
            return f(values)
        rows = {}
        for name, x in values.items():
            if extra[name]:
                inner = tuple(x.shape[len(extra[name]) :])
                rows[name] = tindra.broadcast_to(x, outer + inner).reshape(
                    (math.prod(outer), *inner)
                )
        results = tindra.vmap(lambda row: f(values | row))(rows)
        return nest.map_structure(lambda y: y.reshape((*outer, *y.shape[1:])), results)

    @property
    def _ranks(self) -> dict[str, int]:
        return {k: len(d.batch_shape) + len(d.event_shape) for k, d in self._outline.items()}

    def _draw(self, shape: tuple[int, ...], seed: Any, given: Parts) -> Parts:
        names, seed = list(self._outline), random.sanitize_seed(seed)

        def one(values: Parts) -> Parts:
            # A seed is under the one name that no part can have.
            seeds = random.split_seed(values[""], len(names))

            def choose(i: int, distribution: Distribution, is_root: bool) -> Any:
                if self.use_vectorized_map:
                    is_root = False
                elif i == 0 and shape and not is_root:
                    raise ValueError(
                        f"{self.name}: to draw many at once, wrap the distributions that depend on "
                        "no other in Root, or use the AutoBatched form"
                    )
                if names[i] in values:
                    return values[names[i]]
                return distribution.sample(shape if is_root else (), seeds[i])

            return {name: x for name, (_, x) in zip(names, self._walk(choose), strict=True)}

        ranks = self._ranks
        extra = [x.shape[: max(x.ndim - ranks[name], 0)] for name, x in given.items()]
        if self.use_vectorized_map and (outer := shape + np.broadcast_shapes(*extra)):
            seed = random.split_seed(seed, tensor(math.prod(outer))).reshape((*outer, 2))
        drawn: Parts = self._mapped(one, given | {"": seed}, ranks | {"": 1})
        return drawn

    def _terms(self, values: Parts) -> Parts:
        """The log density of each part."""
        names = list(self._outline)

        def one(values: Parts) -> Parts:
            walk = self._walk(lambda i, *_: values[names[i]])
            terms = {name: d.log_prob(x) for name, (d, x) in zip(names, walk, strict=True)}
            return {name: sum_last(x, self._event_axes(name)) for name, x in terms.items()}

        terms: Parts = self._mapped(one, values, self._ranks)
        return terms

    def _event_axes(self, name: str) -> int:
        """How many axes of that part's batch count as its event's."""
        rank = len(self._outline[name].batch_shape)
        return 0 if self.batch_ndims is None else max(rank - self.batch_ndims, 0)

    def _shapes(self, which: str, names: Sequence[str]) -> Any:
        shapes = {}
        for name in names:
            part = self._outline[name]
            kept = len(part.batch_shape) - self._event_axes(name)
            batch, event = part.batch_shape[:kept], part.batch_shape[kept:] + part.event_shape
            shapes[name] = batch if which == "batch" else event
        if which == "batch" and self.batch_ndims is not None:
            return TensorShape(np.broadcast_shapes(*shapes.values()))
        return self._model.pack(shapes)

    def _shape_of(self, which: str) -> Any:
        return self._shapes(which, list(self._outline))

    @property
    def dtype(self) -> Any:
        return self._model.pack({name: d.dtype for name, d in self._outline.items()})

    def batch_shape_tensor(self, name: Any = None) -> Any:
        return nest.map_structure(shape_tensor, self.batch_shape)

    def event_shape_tensor(self, name: Any = None) -> Any:
        return nest.map_structure(shape_tensor, self.event_shape)

    def sample(
        self,
        sample_shape: Any = (),
        seed: Any = None,
        name: Any = None,
        value: Any = None,
        **kwargs: Any,
    ) -> Any:
        """Draws of `sample_shape` from `seed`, given the parts in `value` or `kwargs`."""
        given = self._parse(list(self._outline), [] if value is None else [value], kwargs, False)
        return self._model.pack(self._draw(ints(sample_shape), seed, given))

    def sample_distributions(
        self,
        sample_shape: Any = (),
        seed: Any = None,
        value: Any = None,
        name: Any = None,
        **kwargs: Any,
    ) -> tuple[Any, Any]:
        """Each part's distribution and its draws, for the `sample_shape`, `seed`, `value` and
        `kwargs` of `sample`.
        """
        names = list(self._outline)
        draws = self.sample(sample_shape, seed, value=value, **kwargs)
        values, ranks = self._parse(names, [draws], {}, True), self._ranks
        if self.use_vectorized_map and any(x.ndim > ranks[name] for name, x in values.items()):
            raise NotImplementedError(
                f"{self.name}: in Tindra, an AutoBatched model gives the distributions of one draw"
            )
        walk = self._walk(lambda i, *_: values[names[i]])
        return self._model.pack({k: d for k, (d, _) in zip(names, walk, strict=True)}), draws

    def log_prob_parts(self, *args: Any, name: Any = None, **kwargs: Any) -> Any:
        """Each part's log density, at the values in `args` or `kwargs`."""
        return self._model.pack(self._terms(self._parse(list(self._outline), args, kwargs, True)))

    def log_prob(self, *args: Any, **kwargs: Any) -> Any:
        """The joint log density, at the values in `args` or `kwargs`."""
        return sum(nest.flatten(self.log_prob_parts(*args, **kwargs)))

    def prob(self, *args: Any, **kwargs: Any) -> Array:
        """The joint density, at the values in `args` or `kwargs`."""
        return tindra.exp(self.log_prob(*args, **kwargs))

    unnormalized_log_prob, unnormalized_log_prob_parts = log_prob, log_prob_parts

    def resolve_graph(self) -> tuple[tuple[str, tuple[str, ...]], ...]:
        """Each part's name, with the names of those that it depends on."""
        names = list(self._outline)
        return tuple(zip(names, map(tuple, self._model.parents(names)), strict=True))

    def experimental_pin(self, *args: Any, **kwargs: Any) -> Any:
        """The same model, with the parts in `args` or `kwargs` observed."""
        from tindra.tfp.distributions._pinned import JointDistributionPinned  # It imports this.

        return JointDistributionPinned(self, *args, **kwargs)

    def experimental_default_event_space_bijector(self, *args: Any, **kwargs: Any) -> Any:
        return self.experimental_pin(*args, **kwargs).experimental_default_event_space_bijector()

    def _call(self, method: str, *args: Any) -> Any:
        raise NotImplementedError(f"{self.name}: a joint distribution has no {method} in Tindra")

    def __repr__(self) -> str:
        return f"<tfp.distributions.{type(self).__name__} '{self.name}' of {list(self._outline)}>"


def _is_structure(x: Any, count: int, whole: bool) -> bool:
    """Whether a lone argument holds the values, and is not the first of them."""
    return isinstance(x, Mapping) or (
        nest.is_nested(x) and (len(x) == count or count > 1 or not whole)
    )


class _AutoBatched(JointDistribution):
    def __init__(
        self, model: Any, batch_ndims: int = 0, use_vectorized_map: bool = True, **options: Any
    ) -> None:
        super().__init__(model, batch_ndims, use_vectorized_map, **options)


class JointDistributionSequential(JointDistribution):
    """A joint distribution whose `model` is a list of distributions, or of functions of the earlier
    parts.

    `batch_ndims`, `use_vectorized_map`, `experimental_use_kahan_sum` and `sample_dtype` are those
    of `JointDistribution`.
    """

    _kind = _models.Sequential


class JointDistributionNamed(JointDistribution):
    """A joint distribution whose `model` is a dict of distributions, or of functions of the parts
    that they name.

    `batch_ndims`, `use_vectorized_map`, `experimental_use_kahan_sum` and `sample_dtype` are those
    of `JointDistribution`.
    """

    _kind = _models.Named


class JointDistributionCoroutine(JointDistribution):
    """A joint distribution whose `model` is a generator that yields each part's distribution.

    `batch_ndims`, `use_vectorized_map`, `experimental_use_kahan_sum` and `sample_dtype` are those
    of `JointDistribution`.
    """

    _kind = _models.Coroutine


class JointDistributionSequentialAutoBatched(_AutoBatched, JointDistributionSequential):
    """`JointDistributionSequential` for a `model` that is written for one draw.

    `batch_ndims`, `use_vectorized_map` and the other `options` are those of `JointDistribution`.
    """


class JointDistributionNamedAutoBatched(_AutoBatched, JointDistributionNamed):
    """`JointDistributionNamed` for a `model` that is written for one draw.

    `batch_ndims`, `use_vectorized_map` and the other `options` are those of `JointDistribution`.
    """


class JointDistributionCoroutineAutoBatched(_AutoBatched, JointDistributionCoroutine):
    """`JointDistributionCoroutine` for a `model` that is written for one draw.

    `batch_ndims`, `use_vectorized_map` and the other `options` are those of `JointDistribution`.
    """
