"""The datasets of `tindra.tf.data`, as the data of `fit`, `evaluate` and `predict`."""

import sys
from collections.abc import Iterator
from typing import Any

from keras.src.trainers.data_adapters import data_adapter_utils
from keras.src.trainers.data_adapters.data_adapter import DataAdapter


def is_dataset(x: Any) -> bool:
    # There are none until a program imports their module.
    module = sys.modules.get("tindra.tf.data")
    return module is not None and isinstance(x, module.Dataset)


class DatasetAdapter(DataAdapter):  # type: ignore[misc]
    def __init__(self, dataset: Any, y: Any, sample_weight: Any, class_weight: Any) -> None:
        if y is not None or sample_weight is not None:
            raise ValueError(
                "Received y or sample_weight beside a dataset, expected its elements to hold them"
            )
        self.dataset, self._class_weight = dataset, class_weight

    @property
    def num_batches(self) -> int | None:
        return None if self.dataset.size < 0 else int(self.dataset.size)

    @property
    def arrays(self) -> Any:
        """Those whose rows make up every batch, or None if the batches are made in another way."""
        return None if self._class_weight else getattr(self.dataset, "arrays", None)

    def get_numpy_iterator(self) -> Iterator[Any]:
        batches: Iterator[Any] = iter(self.dataset.elements())
        return map(self._weighted, batches) if self._class_weight else batches

    def peek(self) -> list[Any]:
        """The first batch, if there is one, from a pass that leaves the order of the next alone."""
        from tindra.tf.data._streams import peek

        return peek(self.get_numpy_iterator, 1)

    def _weighted(self, batch: Any) -> Any:
        x, y, sample_weight = data_adapter_utils.unpack_x_y_sample_weight(batch)
        if sample_weight is not None:
            raise ValueError("Received class_weight, but the dataset has sample weights already")
        return x, y, data_adapter_utils.class_weight_to_sample_weights(y, self._class_weight)
