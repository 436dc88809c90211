"""`tf.io`: files, CSV records and the formats of images."""

import base64
import csv
from typing import Any

import numpy as np

import tindra
from tindra import Array
from tindra.tf._files import path_of, paths_of, replacing
from tindra.tf._function import require_values
from tindra.tf._pictures import *  # noqa: F403
from tindra.tf._refusals import missing_from
from tindra.tf._tensors import StringTensor, as_dtype, from_host, host, op, strings_of
from tindra.tf.io import gfile as gfile

__getattr__ = missing_from("io")


@op
def read_file(filename: Any) -> StringTensor:
    """The bytes of the local file `filename`, as a string tensor."""
    require_values("tf.io.read_file")
    with open(path_of(filename), "rb") as file:
        return StringTensor(file.read())


@op
def write_file(filename: Any, contents: Any) -> None:
    """Writes `contents` as the local file `filename`, which appears once it is whole."""
    require_values("tf.io.write_file")
    with replacing(path_of(filename)) as file:
        file.write(strings_of(contents).item())


@op
def matching_files(pattern: Any) -> StringTensor:
    """The paths that match `pattern`, as a string tensor."""
    return StringTensor(strings_of(gfile.glob(paths_of(pattern))))


@op
def encode_base64(input: Any, pad: bool = False) -> StringTensor:
    """`input` in the base64 that suits URLs, with padding if `pad`."""
    encode = np.frompyfunc(lambda x: base64.urlsafe_b64encode(x).rstrip(b"" if pad else b"="), 1, 1)
    return StringTensor(encode(strings_of(input)))


@op
def decode_base64(input: Any) -> StringTensor:
    """The bytes that the base64 in `input` stands for."""
    decode = np.frompyfunc(lambda x: base64.b64decode(x + b"=" * (-len(x) % 4), b"-_", True), 1, 1)
    return StringTensor(decode(strings_of(input)))


@op
def decode_raw(input_bytes: Any, out_type: Any, little_endian: bool = True) -> Array:
    """Reads `input_bytes` as numbers of `out_type`, in the order that `little_endian` gives."""
    items, dtype = strings_of(input_bytes), np.dtype(as_dtype(out_type))
    stored = dtype.newbyteorder("<" if little_endian else ">")
    rows = np.stack([np.frombuffer(item, stored) for item in items.flat])
    return tindra.asarray(rows.astype(dtype).reshape(*items.shape, -1))


def column_defaults(record_defaults: Any) -> list[Any]:
    """For each of `record_defaults`, a vector of its type that holds its default, or is empty."""
    is_type = [hasattr(x, "is_floating") for x in record_defaults]
    pairs = zip(record_defaults, is_type, strict=True)
    return [np.empty(0, x) if flag else host(x).ravel() for x, flag in pairs]


def parse_record(fields: list[str], defaults: list[Any], na_value: str, where: str) -> list[Any]:
    """The values of a record's `fields`, with `defaults` for those that are empty or `na_value`.

    An error names `where` it is.
    """
    if len(fields) != len(defaults):
        raise ValueError(f"{where} has {len(fields)} fields, expected {len(defaults)}")
    values = []
    for number, (field, default) in enumerate(zip(fields, defaults, strict=True), 1):
        if field in ("", na_value):
            if not default.size:
                raise ValueError(f"{where} lacks field {number}, which has no default")
            values.append(default[0])
        elif default.dtype == object:
            values.append(field.encode(errors="surrogateescape"))
        else:
            try:
                values.append(default.dtype.type(field))
            except (ValueError, OverflowError):
                raise ValueError(
                    f"{where} has {field!r} in field {number}, expected {default.dtype}"
                ) from None
    return values


def csv_reader(lines: Any, field_delim: str, use_quote_delim: bool) -> Any:
    """Splits `lines` at `field_delim`, outside quotes if `use_quote_delim`."""
    texts = (line.decode(errors="surrogateescape") + "\n" for line in lines)
    quoting: Any = csv.QUOTE_MINIMAL if use_quote_delim else csv.QUOTE_NONE
    return csv.reader(texts, delimiter=field_delim, quoting=quoting, strict=True)


@op
def decode_csv(
    records: Any,
    record_defaults: Any,
    field_delim: str = ",",
    use_quote_delim: bool = True,
    na_value: str = "",
    select_cols: Any = None,
) -> list[Any]:
    """A tensor for each column of `records`, or of `select_cols`, typed by `record_defaults`.

    Fields are split at `field_delim`, outside quotes if `use_quote_delim`, and `na_value` counts as
    missing.
    """
    items, defaults = strings_of(records), column_defaults(record_defaults)
    rows = []
    for number, fields in enumerate(csv_reader(items.flat, field_delim, use_quote_delim)):
        kept = (
            [fields[i] for i in select_cols if i < len(fields)] if select_cols else fields or [""]
        )
        rows.append(parse_record(kept, defaults, na_value, f"Record {number}"))
    return [
        from_host(np.array([row[i] for row in rows], default.dtype).reshape(items.shape))
        for i, default in enumerate(defaults)
    ]
