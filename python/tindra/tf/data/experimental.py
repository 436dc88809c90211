"""`tf.data.experimental`."""

import enum
from collections.abc import Callable
from typing import Any

from tindra.tf._refusals import missing_from
from tindra.tf.data import _streams
from tindra.tf.data._dataset import Dataset
from tindra.tf.data._text import CsvDataset as CsvDataset
from tindra.tf.data._text import make_csv_dataset as make_csv_dataset

__getattr__ = missing_from("data.experimental")

AUTOTUNE = _streams.AUTOTUNE
INFINITE_CARDINALITY = _streams.INFINITE
UNKNOWN_CARDINALITY = _streams.UNKNOWN
# Ranks always divide each batch.
AutoShardPolicy = enum.Enum("AutoShardPolicy", "AUTO DATA FILE OFF")
Counter = Dataset.counter
cardinality = Dataset.cardinality
choose_from_datasets = Dataset.choose_from_datasets
get_single_element = Dataset.get_single_element
sample_from_datasets = Dataset.sample_from_datasets


def assert_cardinality(expected_cardinality: int) -> Callable[[Dataset], Dataset]:
    def checked(items: Any) -> Any:
        count = 0
        for count, item in enumerate(items, 1):
            if count > expected_cardinality >= 0:
                raise ValueError(f"The dataset has more than {expected_cardinality} elements")
            yield item
        if count != expected_cardinality:
            raise ValueError(f"The dataset has {count} elements, expected {expected_cardinality}")

    return lambda dataset: dataset._through(checked, int(expected_cardinality))
