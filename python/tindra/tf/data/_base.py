"""What every dataset has: a way to make its elements, their number and their types."""

import functools
import itertools
from collections.abc import Callable, Iterable
from types import SimpleNamespace
from typing import Any, Self

import tindra
from tindra import Array
from tindra.tf import nest
from tindra.tf._function import require_values
from tindra.tf._tensors import op
from tindra.tf.data import _elements
from tindra.tf.data._streams import UNKNOWN, peek
from tindra.tf.errors import OutOfRangeError

# Where only running the user's function tells an element's shape, this many are compared.
_PEEKED = 4


class Iterator:
    """One pass over `dataset`, whose elements go through `convert`. `iter(dataset)` makes one."""

    def __init__(self, dataset: "Source", convert: Callable[[Any], Any]) -> None:
        self._dataset, self._convert = dataset, convert
        self._elements = iter(dataset.elements())
        self.position = 0

    def seek(self, position: Any) -> None:
        """Begins a new pass, and skips the elements before `position`."""
        self.position = int(position)
        self._elements = itertools.islice(self._dataset.elements(), self.position, None)

    @property
    def element_spec(self) -> Any:
        """The types and shapes of an element."""
        return self._dataset.element_spec

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        """The next element."""
        require_values("Reading from a dataset")
        element = next(self._elements)
        self.position += 1
        return self._convert(element)

    def next(self) -> Any:
        """The next element. After the last, it raises `StopIteration`."""
        return self.__next__()

    def get_next(self) -> Any:
        """The next element. After the last, it raises `tf.errors.OutOfRangeError`."""
        try:
            return self.next()
        except StopIteration:
            raise OutOfRangeError("The dataset has no more elements") from None


class Options:
    """TensorFlow's settings for speed. Here the order is always fixed, which they all allow."""

    __slots__ = (
        "deterministic",
        "experimental_deterministic",
        "experimental_distribute",
        "experimental_optimization",
    )

    def __init__(self) -> None:
        self.deterministic = self.experimental_deterministic = None
        self.experimental_distribute = SimpleNamespace(auto_shard_policy=None)
        self.experimental_optimization = SimpleNamespace()


class Source:
    def __init__(
        self,
        elements: Callable[[], Iterable[Any]],
        size: int = UNKNOWN,
        spec: Callable[[], Any] | None = None,
    ) -> None:
        """`elements` begins a pass. With no `spec`, the first elements give their types."""
        self.elements, self.size = elements, size
        self._spec = spec or self._peek

    @functools.cached_property
    def element_spec(self) -> Any:
        return self._spec()

    def _peek(self, like: "Source | None" = None) -> Any:
        """If the elements come from batches of `like`, their first extent is unknown as there."""
        if not (first := peek(self.elements, _PEEKED)):
            raise ValueError("The dataset is empty, so the types of its elements are unknown")
        spec = _elements.spec_of(*first)
        given = [getattr(x, "shape", ()) for x in nest.flatten(like.element_spec)] if like else []
        if not given or not all(shape[:1] == (None,) for shape in given):
            return spec
        return _elements.reshaped(spec, lambda shape: (None, *shape[1:]) if shape else shape)

    def __iter__(self) -> Iterator:
        return Iterator(self, _elements.as_tensors)

    def as_numpy_iterator(self) -> Iterator:
        """An iterator that gives NumPy's values in place of tensors."""
        return Iterator(self, _elements.as_numpy)

    def cardinality(self) -> Array:
        """The number of elements, or `INFINITE_CARDINALITY` or `UNKNOWN_CARDINALITY`."""
        return tindra.asarray(self.size, dtype=tindra.int64)

    def __len__(self) -> int:
        if self.size < 0:
            raise TypeError(
                f"The dataset's length is {'unknown' if self.size < -1 else 'infinite'}"
            )
        return self.size

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        return f"<Dataset element_spec={self.element_spec}>"

    def apply(self, transformation_func: Callable[[Self], Any]) -> Any:
        """What `transformation_func` makes of this dataset."""
        return transformation_func(self)

    def options(self) -> Options:
        """An `Options`, none of which has an effect here."""
        return Options()

    def with_options(self, options: Options, name: Any = None) -> Self:
        """The same dataset, since `options` have no effect here."""
        return self

    @op
    def get_single_element(self) -> Any:
        """The element of a dataset that has exactly one."""
        if len(found := list(itertools.islice(self, 2))) != 1:
            raise ValueError(f"The dataset has {'several elements' if found else 'none'}, not one")
        return found[0]

    @op
    def reduce(self, initial_state: Any, reduce_func: Callable[[Any, Any], Any]) -> Any:
        """Folds the elements into `initial_state`, by `reduce_func(state, element)`."""
        return functools.reduce(
            reduce_func, self, _elements.as_tensors(_elements.stored(initial_state))
        )
