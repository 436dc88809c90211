"""`tf.strings`, on the host."""

import builtins
import functools
import re
import string as _ascii
from collections.abc import Callable
from typing import Any

import numpy as np

import tindra
from tindra.tf._documenting import documented, name_functions
from tindra.tf._host import shown
from tindra.tf._refusals import chosen, missing_from
from tindra.tf._tensors import (
    RaggedTensor,
    StringTensor,
    as_dtype,
    from_host,
    host,
    ints,
    is_tensor,
    op,
    strings_of,
)

__getattr__ = missing_from("strings")

# Patterns are RE2's, whose named classes Python's `re` lacks.
_CLASSES = {
    "alnum": "0-9A-Za-z",
    "alpha": "A-Za-z",
    "blank": r" \t",
    "digit": "0-9",
    "lower": "a-z",
    "punct": re.escape(_ascii.punctuation),
    "space": r"\s",
    "upper": "A-Z",
    "word": r"\w",
}
# An escape, a set of characters, or an anchor at the end.
_TOKENS = re.compile(r"\\.|\[\^?\]?(?:\\.|\[:\w+:\]|[^\]\\])*\]|\$")


def _each(f: Callable[..., Any], x: Any, *others: Any, dtype: Any = object) -> Any:
    if isinstance(x, RaggedTensor):
        return x.with_flat_values(_each(f, x.values, *others, dtype=dtype))
    return from_host(
        np.asarray(np.frompyfunc(f, 1 + len(others), 1)(strings_of(x), *others), dtype)
    )


def _text(item: bytes) -> str:
    """Bytes that are not UTF-8 survive the way back through `_bytes`."""
    return item.decode(errors="surrogateescape")


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _one(x: Any) -> bytes:
    return bytes(strings_of(x).item())


def _case(change: str) -> Callable[..., Any]:
    def convert(input: Any, encoding: str = "") -> Any:
        if chosen(f"strings.{change}", "encoding", encoding, {"": False, "utf-8": True}):
            return _each(lambda item: _bytes(getattr(_text(item), change)()), input)
        return _each(getattr(bytes, change), input)

    return op(convert)


lower = documented(
    _case("lower"), '`input` in lower case: only its ASCII letters, unless `encoding` is "utf-8".'
)
upper = documented(
    _case("upper"), '`input` in upper case: only its ASCII letters, unless `encoding` is "utf-8".'
)


@op
def strip(input: Any) -> Any:
    """`input` without white space at its ends."""
    return _each(bytes.strip, input)


def _counts_characters(operation: str, unit: str) -> Any:
    return chosen(f"strings.{operation}", "unit", unit, {"BYTE": False, "UTF8_CHAR": True})


@op
def length(input: Any, unit: str = "BYTE") -> Any:
    """The length of each string of `input`, in a `unit` of "BYTE" or "UTF8_CHAR"."""
    decodes = _counts_characters("length", unit)
    return _each(lambda item: len(_text(item) if decodes else item), input, dtype=np.int32)


@op
def substr(input: Any, pos: Any, len: Any, unit: str = "BYTE") -> Any:
    """The part of `input` from `pos`, of `len` of the `unit`."""
    decodes = _counts_characters("substr", unit)

    def cut(item: bytes, start: int, count: int) -> Any:
        whole: Any = _text(item) if decodes else item
        if abs(start) > builtins.len(whole):
            raise ValueError(f"tf.strings.substr: received pos={start}, which is outside {item!r}")
        part = whole[start:] if count < 0 else whole[start:][:count]
        return _bytes(part) if decodes else part

    return _each(cut, input, host(pos), host(len))


@functools.cache
def _compiled(pattern: bytes) -> re.Pattern[str]:
    def name_class(found: re.Match[str]) -> str:
        return str(chosen("strings", "the class", found[1], _CLASSES)) if found[1] else found[0]

    def translate(found: re.Match[str]) -> str:
        # Python's $ also matches before a last newline.
        is_end = found[0] == r"\z" or (found[0] == "$" and b"(?m" not in pattern)
        return r"\Z" if is_end else re.sub(r"\\.|\[:(\w+):\]", name_class, found[0])

    try:
        return re.compile(_TOKENS.sub(translate, _text(pattern)), re.ASCII)
    except re.error as error:
        raise ValueError(f"tf.strings: cannot use the pattern {pattern!r}: {error}") from None


@op
def regex_replace(input: Any, pattern: Any, rewrite: Any, replace_global: bool = True) -> Any:
    """Replaces `pattern` in `input` by `rewrite`, only once unless `replace_global`.

    Python's `re` matches it, and Unicode classes are refused.
    """
    found, count = _compiled(_one(pattern)), 0 if replace_global else 1
    template = re.sub(
        r"\\(\d)|\\\\", lambda m: rf"\g<{m[1]}>" if m[1] else m[0], _text(_one(rewrite))
    )
    return _each(lambda item: _bytes(found.sub(template, _text(item), count)), input)


@op
def regex_full_match(input: Any, pattern: Any) -> Any:
    """Whether all of each string of `input` matches `pattern`."""
    found = _compiled(_one(pattern))
    return _each(lambda item: bool(found.fullmatch(_text(item))), input, dtype=bool)


def _rows(rows: list[Any], shape: Any, dtype: Any = object) -> Any:
    """One row is a plain vector."""
    values = from_host(np.array([item for row in rows for item in row], dtype))
    lengths = np.array([len(row) for row in rows], np.int64).reshape(shape)
    return RaggedTensor(values, lengths) if len(shape) else values


def _split_by(f: Callable[[bytes], Any], x: Any, dtype: Any = object) -> Any:
    items = strings_of(x)
    return _rows([f(item) for item in items.flat], items.shape, dtype)


@op
def split(input: Any, sep: Any = None, maxsplit: int = -1) -> Any:
    """Splits `input` at `sep`, or at white space, at most `maxsplit` times."""
    separator = None if sep is None else _one(sep) or None
    return _split_by(lambda item: item.split(separator, maxsplit), input)


@op
def bytes_split(input: Any) -> Any:
    """Splits `input` into its bytes."""
    return _split_by(lambda item: [bytes([code]) for code in item], input)


@op
def unicode_split(input: Any, input_encoding: str, errors: str = "replace") -> Any:
    """Splits `input`, in `input_encoding`, into characters. `errors` says what bad bytes do."""

    def characters(item: bytes) -> list[bytes]:
        return [each.encode(input_encoding) for each in item.decode(input_encoding, errors)]

    return _split_by(characters, input)


@op
def unicode_decode(input: Any, input_encoding: str, errors: str = "replace") -> Any:
    """The code points of `input`, in `input_encoding`. `errors` says what bad bytes do."""
    return _split_by(lambda x: list(map(ord, x.decode(input_encoding, errors))), input, np.int32)


def _lines(x: Any) -> tuple[Any, Any]:
    """The vectors along the last axis, and the shape of the other axes."""
    if isinstance(x, RaggedTensor):
        return x.numpy().flat, x.lengths.shape
    values = host(x)
    return [values[place] for place in np.ndindex(values.shape[:-1])], values.shape[:-1]


def _joined_by(f: Callable[[Any], bytes], x: Any) -> StringTensor:
    lines, shape = _lines(x)
    return StringTensor(np.array([f(line) for line in lines], object).reshape(shape))


@op
def unicode_transcode(
    input: Any, input_encoding: str, output_encoding: str, errors: str = "replace"
) -> Any:
    """Converts `input` from `input_encoding` to `output_encoding`. `errors` says what bad
    bytes do.
    """
    return _each(lambda item: item.decode(input_encoding, errors).encode(output_encoding), input)


@op
def unicode_encode(input: Any, output_encoding: str) -> StringTensor:
    """The strings in `output_encoding` for the code points along the last axis of `input`."""
    return _joined_by(lambda codes: "".join(map(chr, codes)).encode(output_encoding), input)


@op
def join(inputs: Any, separator: Any = "") -> Any:
    """Joins the matching strings of the tensors in `inputs`, with `separator`."""
    parts = np.broadcast_arrays(*map(strings_of, inputs))
    return _joined_by(_one(separator).join, StringTensor(np.stack(parts, -1)))


@op
def reduce_join(inputs: Any, axis: Any = None, keepdims: bool = False, separator: Any = "") -> Any:
    """Joins the strings of `inputs` along `axis`, with `separator`. `keepdims` keeps the axes."""
    f = _one(separator).join
    if isinstance(inputs, RaggedTensor):
        if axis is not None and ints(axis) not in ((-1,), (inputs.lengths.ndim,)):
            raise NotImplementedError(f"tf.strings.reduce_join: cannot join rows along axis {axis}")
        inputs, axis = _joined_by(f, inputs)[..., None], None if axis is None else -1
    x = strings_of(inputs)
    along = ints(range(x.ndim)) if axis is None else ints(axis)[::-1]
    last = np.moveaxis(x, along, range(-len(along), 0))
    kept = last.shape[: x.ndim - len(along)]
    result = _joined_by(
        f, StringTensor(last.reshape(*kept, np.prod(last.shape[len(kept) :], dtype=int)))
    )
    return StringTensor(np.expand_dims(result.items, along)) if keepdims else result


@op
def ngrams(data: Any, ngram_width: Any, separator: Any = " ") -> Any:
    """Joins each `ngram_width` neighbours along the last axis of `data`, with `separator`."""
    (lines, shape), glue = _lines(data), _one(separator)
    rows = [
        [glue.join(line[i : i + n]) for n in ints(ngram_width) for i in range(len(line) - n + 1)]
        for line in lines
    ]
    result = _rows(rows, shape)
    return result.to_tensor() if shape and not isinstance(data, RaggedTensor) else result


@op
def to_number(input: Any, out_type: Any = tindra.float32) -> Any:
    """Parses `input` as numbers of `out_type`."""
    dtype = as_dtype(out_type)
    return _each(float if dtype.is_floating else int, input, dtype=dtype)


@op
def as_string(
    input: Any,
    precision: int = -1,
    scientific: bool = False,
    shortest: bool = False,
    width: int = -1,
    fill: str = "",
) -> Any:
    """Formats the numbers of `input` with `precision` digits, in `scientific` or the `shortest`
    notation, padded to `width` with `fill`.
    """
    values = host(input)
    if values.dtype == object:
        return StringTensor(values)
    if values.dtype == bool:
        return StringTensor(strings_of(np.where(values, "true", "false")))
    kind = "d" if values.dtype.kind in "iu" else "e" if scientific else "g" if shortest else "f"
    form = f"%{fill}{width if width >= 0 else ''}{f'.{precision}' if precision >= 0 else ''}{kind}"
    return StringTensor(np.frompyfunc(lambda x: (form % x).encode(), 1, 1)(values))


@op
def format(template: str, inputs: Any, placeholder: str = "{}", summarize: int = 3) -> Any:
    """`template` with one of `inputs` at each `placeholder`, showing `summarize` elements at each
    end.
    """
    values = [inputs] if is_tensor(inputs) else inputs
    texts = [*[shown(host(x)[()], summarize) for x in values], ""]
    pieces = zip(template.split(placeholder), texts, strict=True)
    return StringTensor("".join(piece + text for piece, text in pieces).encode())


@op
def to_hash_bucket_fast(input: Any, num_buckets: int) -> Any:
    """Hashes `input` into `num_buckets` with FarmHash, as TensorFlow does."""
    import farmhash

    return _each(lambda item: farmhash.Fingerprint64(item) % num_buckets, input, dtype=np.int64)


@op
def to_hash_bucket_strong(input: Any, num_buckets: int, key: Any) -> Any:
    """Hashes `input` into `num_buckets` with SipHash under `key`, as TensorFlow does."""
    from siphash24 import siphash24

    secret = np.array(key, "<u8").tobytes()

    def bucket(item: bytes) -> int:
        return int.from_bytes(siphash24(item, key=secret).digest(), "little") % num_buckets

    return _each(bucket, input, dtype=np.int64)


name_functions(globals())
