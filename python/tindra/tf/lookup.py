"""`tf.lookup`: tables on the host."""

from types import SimpleNamespace
from typing import Any

import numpy as np

import tindra
from tindra import Array
from tindra.tf._files import lines_of
from tindra.tf._refusals import missing_from
from tindra.tf._tensors import RaggedTensor, as_dtype, from_host, host, string, tensor

__getattr__ = missing_from("lookup")


class KeyValueTensorInitializer:
    """Fills a table with `keys` of `key_dtype` and `values` of `value_dtype`."""

    def __init__(
        self,
        keys: Any,
        values: Any,
        key_dtype: Any = None,
        value_dtype: Any = None,
        name: Any = None,
    ) -> None:
        self._keys, self._values = tensor(keys, key_dtype), tensor(values, value_dtype)

    @property
    def key_dtype(self) -> Any:
        """The type of the keys."""
        return self._keys.dtype

    @property
    def value_dtype(self) -> Any:
        """The type of the values."""
        return self._values.dtype

    def initialize(self, table: Any) -> None:
        """Puts the entries into `table`."""
        for key, value in zip(host(self._keys).tolist(), host(self._values).tolist(), strict=True):
            if table._entries.setdefault(key, value) != value:
                raise ValueError(f"tf.lookup: received two values for the key {key!r}")


class TextFileIndex:
    """In place of a column: the whole line, or its number."""

    WHOLE_LINE = -2
    LINE_NUMBER = -1


class TextFileInitializer(KeyValueTensorInitializer):
    """Fills a table from the first `vocab_size` lines of `filename`, split at `delimiter`.

    Keys of `key_dtype` come from the column `key_index`, and values of `value_dtype` from
    `value_index`. `value_index_offset` is added to line numbers.
    """

    def __init__(
        self,
        filename: Any,
        key_dtype: Any,
        key_index: int,
        value_dtype: Any,
        value_index: int,
        vocab_size: int | None = None,
        delimiter: str = "\t",
        name: Any = None,
        value_index_offset: int = 0,
    ) -> None:
        lines = list(lines_of(filename))[:vocab_size]
        if b"" in lines:
            raise ValueError(f"Line {lines.index(b'') + 1} of {filename} is empty, expected a key")

        def column(index: int, dtype: Any) -> Any:
            if index == TextFileIndex.LINE_NUMBER:
                return np.arange(len(lines)) + value_index_offset
            fields = lines if index < 0 else [x.split(delimiter.encode())[index] for x in lines]
            return fields if as_dtype(dtype) is string else np.array(fields).astype(as_dtype(dtype))

        keys, values = column(key_index, key_dtype), column(value_index, value_dtype)
        super().__init__(keys, values, key_dtype, value_dtype)


class _Table:
    def __init__(self, key_dtype: Any, value_dtype: Any, default_value: Any) -> None:
        self.key_dtype, self.value_dtype = as_dtype(key_dtype), as_dtype(value_dtype)
        self.default_value = tensor(default_value, self.value_dtype)
        self._entries: dict[Any, Any] = {}

    def size(self, name: Any = None) -> Array:
        """The number of entries."""
        return tindra.asarray(len(self._entries), dtype=tindra.int64)

    def lookup(self, keys: Any, name: Any = None) -> Any:
        """The value for each of `keys`."""
        if isinstance(keys, RaggedTensor):
            return keys.with_flat_values(self.lookup(keys.values))
        wanted, default = self._keys(keys), host(self.default_value).item()
        found = [self._entries.get(key, default) for key in wanted.ravel().tolist()]
        return from_host(np.array(found, self.value_dtype).reshape(wanted.shape))

    __getitem__ = lookup

    def export(self, name: Any = None) -> tuple[Any, Any]:
        """All the keys and all the values, as two tensors."""
        keys = np.array(list(self._entries), self.key_dtype)
        return from_host(keys), from_host(np.array(list(self._entries.values()), self.value_dtype))

    def _keys(self, keys: Any) -> Any:
        return host(tensor(keys, self.key_dtype))


class StaticHashTable(_Table):
    """A table on the host that `initializer` fills. Other keys give `default_value`."""

    def __init__(self, initializer: Any, default_value: Any, name: Any = None) -> None:
        super().__init__(initializer.key_dtype, initializer.value_dtype, default_value)
        initializer.initialize(self)


class StaticVocabularyTable(StaticHashTable):
    """The ids from `initializer`, with `num_oov_buckets` more that other keys are hashed to."""

    def __init__(self, initializer: Any, num_oov_buckets: int, *, name: Any = None) -> None:
        super().__init__(initializer, -1)
        self._buckets = num_oov_buckets

    def size(self, name: Any = None) -> Array:
        """The number of ids, with the buckets."""
        return super().size() + self._buckets

    def lookup(self, keys: Any, name: Any = None) -> Any:
        """The id for each of `keys`."""
        from tindra.tf.strings import as_string, to_hash_bucket_fast

        ids = super().lookup(keys)
        if isinstance(keys, RaggedTensor):
            return ids
        buckets = to_hash_bucket_fast(as_string(keys), self._buckets)
        return tindra.where(ids < 0, buckets + len(self._entries), ids)

    __getitem__ = lookup


class _MutableHashTable(_Table):
    def insert(self, keys: Any, values: Any, name: Any = None) -> None:
        given = host(tensor(values, self.value_dtype)).ravel().tolist()
        self._entries.update(zip(self._keys(keys).ravel().tolist(), given, strict=True))

    def remove(self, keys: Any, name: Any = None) -> None:
        for key in self._keys(keys).ravel().tolist():
            self._entries.pop(key, None)


experimental = SimpleNamespace(MutableHashTable=_MutableHashTable)
