"""The formats of images, through Pillow and simplejpeg. Both `tf.io` and `tf.image` have these."""

import io
from importlib.util import find_spec
from typing import Any

import numpy as np

import tindra
from tindra import Array
from tindra.tf._refusals import chosen, optional
from tindra.tf._tensors import StringTensor, as_dtype, host, ints, op, strings_of, tensor

# fmt: off
__all__ = [
    "decode_and_crop_jpeg", "decode_bmp", "decode_gif", "decode_image", "decode_jpeg", "decode_png",
    "encode_jpeg", "encode_png", "extract_jpeg_shape", "is_jpeg",
]
# fmt: on

simplejpeg: Any = optional("simplejpeg") if find_spec("simplejpeg") else None

_JPEG_START = b"\xff\xd8\xff"
_FORMATS = ["JPEG", "PNG", "GIF", "BMP", "WEBP"]
_MODES = {0: None, 1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}


@op
def convert_image_dtype(image: Any, dtype: Any, saturate: bool = False) -> Any:
    """Rescales `image` to `dtype`.

    Floats lie between 0 and 1, and integers fill their type. It clips whether or not `saturate`
    asks it to.
    """
    x, dtype = tensor(image), as_dtype(dtype)
    if x.dtype == dtype or (x.dtype.is_floating and dtype.is_floating):
        return tensor(x, dtype)
    if dtype.is_floating:
        return tensor(x, dtype) * (1 / x.dtype.max)
    if x.dtype.is_floating:
        return tensor(tindra.clip(x * (dtype.max + 0.5), dtype.min, dtype.max), dtype)
    old, new = x.dtype.max + 1, dtype.max + 1
    return tensor(x // (old // new), dtype) if old > new else tensor(x, dtype) * (new // old)


def _pixels(picture: Any, channels: int | None) -> Any:
    mode = chosen("io.decode_image", "channels", channels or 0, _MODES)
    if picture.mode.startswith("I;16"):
        grey = np.asarray(picture)[..., None]
        return np.concatenate(
            [grey] * (3 if (channels or 0) > 2 else 1)
            + [np.full_like(grey, 65535)] * (channels in (2, 4)),
            -1,
        )
    if mode is None:
        mode = "L" if picture.mode in ("1", "L", "LA") else "RGB"
        mode += "A" if picture.has_transparency_data and picture.format != "GIF" else ""
    if mode == "L":
        picture.draft("L", None)  # A JPEG file holds its grey as it is.
    return np.atleast_3d(picture if picture.mode == mode else picture.convert(mode))


def _jpeg_pixels(data: bytes, channels: int | None, is_fast: bool) -> Any:
    """simplejpeg has the transform that is TensorFlow's default. None leaves a file to Pillow."""
    if simplejpeg is None or channels not in (None, 0, 1, 3) or not data.startswith(_JPEG_START):
        return None
    try:
        is_grey = channels == 1 if channels else simplejpeg.decode_jpeg_header(data)[2] == "Gray"
        return simplejpeg.decode_jpeg(data, "GRAY" if is_grey else "RGB", fastdct=is_fast)
    except ValueError:
        return None


def _decoded(contents: Any, channels: int | None, animates: bool, is_fast: bool = True) -> Any:
    data = strings_of(contents).item()
    if (pixels := _jpeg_pixels(data, channels, is_fast)) is not None:
        return pixels
    Image, ImageSequence = optional("PIL.Image"), optional("PIL.ImageSequence")
    try:
        with Image.open(io.BytesIO(data), formats=_FORMATS) as picture:
            if picture.format == "GIF" and animates:
                return np.stack([_pixels(x, channels) for x in ImageSequence.Iterator(picture)])
            return _pixels(picture, channels)
    except OSError as error:
        raise ValueError(
            f"Cannot decode {len(data)} bytes that begin with {data[:12]!r}, expected a whole "
            f"image in one of {_FORMATS}"
        ) from error


@op
def decode_image(
    contents: Any,
    channels: int | None = None,
    dtype: Any = "uint8",
    *,
    expand_animations: bool = True,
) -> Any:
    """Decodes `contents` of any known format, to `channels` channels of `dtype`.

    A GIF keeps its axis of frames if `expand_animations`.
    """
    pixels = _decoded(contents, channels, expand_animations)
    if pixels.dtype == np.uint8 and as_dtype(dtype) == tindra.uint16:
        pixels = pixels.astype(np.uint16) * 257
    return convert_image_dtype(pixels, dtype)


@op
def decode_jpeg(contents: Any, channels: int = 0, *, dct_method: str = "") -> Any:
    """Decodes the picture in `contents` as uint8, with `channels` channels, or its own for 0.

    Without simplejpeg, `dct_method` is always "INTEGER_ACCURATE".
    """
    methods = {"": True, "INTEGER_FAST": True, "INTEGER_ACCURATE": False}
    is_fast = chosen("io.decode_jpeg", "dct_method", dct_method, methods)
    if dct_method == "INTEGER_FAST":
        optional("simplejpeg")
    return convert_image_dtype(_decoded(contents, channels, False, is_fast), tindra.uint8)


@op
def decode_and_crop_jpeg(contents: Any, crop_window: Any, channels: int = 0) -> Any:
    """Decodes the `crop_window`, (y, x, height, width), of the JPEG `contents`, with `channels`
    channels.
    """
    from tindra.tf.image import crop_to_bounding_box

    return crop_to_bounding_box(decode_jpeg(contents, channels), *ints(crop_window))


@op
def extract_jpeg_shape(contents: Any, output_type: Any = tindra.int32) -> Any:
    """The height, width and channels of the JPEG in `contents`, as `output_type`."""
    return tensor(list(decode_jpeg(contents).shape), output_type)


@op
def decode_bmp(contents: Any, channels: int = 0) -> Any:
    """The pixels of the file `contents`, in `channels`, or with 0 in as many as it has."""
    return decode_jpeg(contents, channels)


@op
def decode_png(contents: Any, channels: int = 0, dtype: Any = "uint8") -> Any:
    """Decodes the PNG in `contents`, to `channels` channels of `dtype`."""
    return decode_image(contents, channels, dtype, expand_animations=False)


@op
def decode_gif(contents: Any) -> Any:
    """Decodes the GIF in `contents`, as (frames, height, width, 3)."""
    return decode_image(contents, 3)


@op
def is_jpeg(contents: Any) -> Array:
    """Whether `contents` begin as a JPEG file does."""
    return tindra.asarray(strings_of(contents).item().startswith(_JPEG_START))


def _encoded(image: Any, kind: str, **options: Any) -> StringTensor:
    Image = optional("PIL.Image")
    pixels, file = host(image), io.BytesIO()
    if pixels.dtype != np.uint8 or pixels.ndim != 3:
        raise ValueError(
            f"Received {pixels.dtype}{pixels.shape}, expected uint8 (height, width, channels)"
        )
    Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels).save(file, kind, **options)
    return StringTensor(file.getvalue())


@op
def encode_jpeg(image: Any, format: str = "", quality: int = 95) -> StringTensor:
    """A JPEG file of the uint8 `image`, in the colours of `format`, at a `quality` up to 100."""
    channels = chosen("io.encode_jpeg", "format", format, {"": None, "grayscale": 1, "rgb": 3})
    tensor(image).set_shape([None, None, channels])
    return _encoded(image, "JPEG", quality=int(quality))


@op
def encode_png(image: Any, compression: int = -1) -> StringTensor:
    """A PNG file of `image`, at zlib's level of `compression`."""
    return _encoded(image, "PNG", compress_level=compression)
