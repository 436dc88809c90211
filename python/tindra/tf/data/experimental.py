"""`tf.data.experimental`."""

import enum
import operator
from collections.abc import Callable
from typing import Any

from tindra.tf._documenting import documented, name_functions, parameters_of, taking
from tindra.tf._refusals import missing_from
from tindra.tf.data import _elements, _streams
from tindra.tf.data._dataset import Dataset
from tindra.tf.data._text import CsvDataset as CsvDataset
from tindra.tf.data._text import make_csv_dataset as make_csv_dataset

__getattr__ = missing_from("data.experimental")

AUTOTUNE = _streams.AUTOTUNE
INFINITE_CARDINALITY = _streams.INFINITE
UNKNOWN_CARDINALITY = _streams.UNKNOWN


class AutoShardPolicy(enum.Enum):
    """How workers would divide a dataset. Here the ranks always divide each batch."""

    AUTO = enum.auto()
    DATA = enum.auto()
    FILE = enum.auto()
    OFF = enum.auto()


Counter = Dataset.counter
cardinality = Dataset.cardinality
choose_from_datasets = Dataset.choose_from_datasets
get_single_element = Dataset.get_single_element
sample_from_datasets = Dataset.sample_from_datasets


def _transformation(method: str) -> Callable[..., Callable[[Dataset], Any]]:
    """The older form of a method, for `Dataset.apply`."""
    own = getattr(Dataset, method)
    older = taking(
        parameters_of(own)[1:],
        lambda *args, **kwargs: operator.methodcaller(method, *args, **kwargs),
    )
    return documented(older, f"`Dataset.{method}`, for `Dataset.apply`. {own.__doc__}")


bucket_by_sequence_length = _transformation("bucket_by_sequence_length")
enumerate_dataset = _transformation("enumerate")
group_by_window = _transformation("group_by_window")
ignore_errors = _transformation("ignore_errors")
rejection_resample = _transformation("rejection_resample")
scan = _transformation("scan")
take_while = _transformation("take_while")
unbatch = _transformation("unbatch")
unique = _transformation("unique")


def from_list(elements: Any, name: Any = None) -> Dataset:
    """A dataset of the items of `elements`."""
    kept = list(map(_elements.stored, elements))
    return Dataset(lambda: kept, len(kept))


def assert_cardinality(expected_cardinality: int) -> Callable[[Dataset], Dataset]:
    """For `Dataset.apply`: declares `expected_cardinality` elements, and raises if there
    are not.
    """

    def checked(items: Any) -> Any:
        count = 0
        for count, item in enumerate(items, 1):
            if count > expected_cardinality >= 0:
                raise ValueError(f"The dataset has more than {expected_cardinality} elements")
            yield item
        if count != expected_cardinality:
            raise ValueError(f"The dataset has {count} elements, expected {expected_cardinality}")

    return lambda dataset: dataset._through(checked, int(expected_cardinality))


def map_and_batch(
    map_func: Callable[..., Any],
    batch_size: Any,
    *,
    drop_remainder: bool = False,
    num_parallel_calls: Any = None,
) -> Callable[[Dataset], Dataset]:
    """For `Dataset.apply`: `map(map_func, num_parallel_calls)`, then
    `batch(batch_size, drop_remainder)`.
    """
    return lambda rows: rows.map(map_func, num_parallel_calls).batch(batch_size, drop_remainder)


def shuffle_and_repeat(
    buffer_size: Any, count: Any = None, seed: Any = None
) -> Callable[[Dataset], Dataset]:
    """For `Dataset.apply`: `shuffle(buffer_size, seed)`, and then `repeat(count)`."""
    return lambda dataset: dataset.shuffle(buffer_size, seed).repeat(count)


name_functions(globals())
