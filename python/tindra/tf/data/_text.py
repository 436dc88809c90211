"""Datasets that read files. `buffer_size` is left to Python's own buffering."""

import csv
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from tindra.tf._files import lines_of, path_of, paths_of
from tindra.tf._specs import TensorSpec
from tindra.tf._tensors import string
from tindra.tf.data import _streams
from tindra.tf.data._dataset import Dataset, Mapped
from tindra.tf.io import column_defaults, csv_reader, gfile, parse_record


def _over_files(filenames: Any, read: Callable[[str], Iterable[Any]], cycle: Any = None) -> Any:
    def elements() -> Iterator[Any]:
        is_dataset = isinstance(filenames, Dataset)
        paths = map(path_of, filenames.elements()) if is_dataset else paths_of(filenames)
        return _streams.interleaved(map(read, paths), max(cycle or 1, 1), 1)

    return elements


class TextLineDataset(Dataset):
    """The lines of `filenames`, which are packed as `compression_type`.

    `buffer_size` has no effect, and `num_parallel_reads` files take turns.
    """

    def __init__(
        self,
        filenames: Any,
        compression_type: str | None = None,
        buffer_size: Any = None,
        num_parallel_reads: int | None = None,
        name: Any = None,
    ) -> None:
        lines = _over_files(filenames, lambda x: lines_of(x, compression_type), num_parallel_reads)
        super().__init__(lines, spec=lambda: TensorSpec((), string))


class FixedLengthRecordDataset(Dataset):
    """The records of `record_bytes` in `filenames`, between `header_bytes` and `footer_bytes`."""

    def __init__(
        self, filenames: Any, record_bytes: int, header_bytes: int = 0, footer_bytes: int = 0
    ) -> None:
        def read(path: str) -> Iterator[bytes]:
            with open(path, "rb") as file:
                count, rest = divmod(file.seek(0, 2) - header_bytes - footer_bytes, record_bytes)
                if rest or count < 0:
                    raise ValueError(f"{path} does not hold whole records of {record_bytes} bytes")
                file.seek(header_bytes)
                yield from (file.read(record_bytes) for _ in range(count))

        super().__init__(_over_files(filenames, read), spec=lambda: TensorSpec((), string))


def _records(path: str, compression: Any, *dialect: Any) -> Iterator[tuple[str, list[str]]]:
    """Each record that is not an empty line, with its place for messages."""
    reader = csv_reader(lines_of(path, compression), *dialect)
    try:
        yield from ((f"Line {reader.line_num} of {path}", fields) for fields in reader if fields)
    except csv.Error as error:
        raise ValueError(f"Line {reader.line_num} of {path} is not CSV: {error}") from None


class CsvDataset(Mapped):
    """The records of `filenames`, after any `header`, and packed as `compression_type`.

    `record_defaults`, `field_delim`, `use_quote_delim`, `na_value` and `select_cols` are those of
    `tf.io.decode_csv`. `buffer_size` has no effect.
    """

    def __init__(
        self,
        filenames: Any,
        record_defaults: Any,
        compression_type: str | None = None,
        buffer_size: Any = None,
        header: bool = False,
        field_delim: str = ",",
        use_quote_delim: bool = True,
        na_value: str = "",
        select_cols: Any = None,
    ) -> None:
        defaults = column_defaults(record_defaults)

        def read(path: str) -> Iterator[Any]:
            records = _records(path, compression_type, field_delim, use_quote_delim)
            return itertools.islice(records, int(header), None)

        def parse(record: tuple[str, list[str]]) -> Any:
            where, fields = record
            kept = [fields[i] for i in select_cols if i < len(fields)] if select_cols else fields
            return tuple(parse_record(kept, defaults, na_value, where))

        super().__init__(Dataset(_over_files(filenames, read)), parse, None)
        self.element_spec = tuple(TensorSpec((), x.dtype) for x in defaults)


def _inferred_default(fields: list[str]) -> Any:
    for dtype in (np.int32, np.int64, np.float32) if fields else ():
        try:
            np.array([dtype(field) for field in fields])
        except (ValueError, OverflowError):
            continue
        return dtype(0)
    return ""


def make_csv_dataset(
    file_pattern: Any,
    batch_size: int,
    column_names: Any = None,
    column_defaults: Any = None,
    label_name: str | None = None,
    select_columns: Any = None,
    field_delim: str = ",",
    use_quote_delim: bool = True,
    na_value: str = "",
    header: bool = True,
    num_epochs: int | None = None,
    shuffle: bool = True,
    shuffle_buffer_size: int = 10000,
    shuffle_seed: int | None = None,
    *,
    num_rows_for_inference: int | None = 100,
    compression_type: str | None = None,
    ignore_errors: bool = False,
) -> Dataset:
    """Batches of `batch_size` records of the CSV files that match `file_pattern`, by column.

    The names come from the `header` or `column_names`, and the types from `column_defaults` or the
    first `num_rows_for_inference` rows. `select_columns` picks some, and `label_name` sets one
    apart. It makes `num_epochs` passes, which `shuffle` mixes by `shuffle_buffer_size` and
    `shuffle_seed`. `field_delim`, `use_quote_delim`, `na_value` and `compression_type` are those of
    `CsvDataset`, and `ignore_errors` skips bad records.
    """
    if not (paths := gfile.glob(file_pattern)):
        raise ValueError(f"make_csv_dataset: no file matches {file_pattern}")
    dialect = compression_type, field_delim, use_quote_delim
    headers = [next(_records(path, *dialect), ("", []))[1] for path in paths] if header else []
    names = list(column_names or (headers[0] if header else ()))
    if not names or len(set(names)) < len(names):
        raise ValueError(f"make_csv_dataset: received the columns {names}, expected distinct names")
    if column_names is None and any(each != names for each in headers):
        raise ValueError(f"make_csv_dataset: the files {paths} have different headers")
    wanted = [names[x] if isinstance(x, int) else x for x in select_columns or names]
    if missing := {*wanted, *[label_name] * (label_name is not None)} - (set(names) & set(wanted)):
        raise ValueError(f"make_csv_dataset: {paths[0]} has the columns {names}, not {missing}")
    places = sorted(map(names.index, wanted))
    if column_defaults is None:
        bodies = (itertools.islice(_records(path, *dialect), int(header), None) for path in paths)
        rows = list(itertools.islice(itertools.chain(*bodies), num_rows_for_inference))
        columns = [[x for _, row in rows for x in row[i : i + 1]] for i in places]
        column_defaults = [
            _inferred_default([x for x in each if x not in ("", na_value)]) for each in columns
        ]
    selected = places if select_columns else None
    records: Dataset = CsvDataset(
        paths, column_defaults, compression_type, None, header, *dialect[1:], na_value, selected
    )
    records = records.ignore_errors() if ignore_errors else records
    records = records.shuffle(shuffle_buffer_size, shuffle_seed) if shuffle else records

    def named(*columns: Any) -> Any:
        features = {names[i]: column for i, column in zip(places, columns, strict=True)}
        return features if label_name is None else (features, features.pop(label_name))

    return records.repeat(num_epochs).batch(batch_size, num_epochs is None).map(named)
