"""`tf.audio`: WAV files of 16-bit samples."""

import io
import wave
from typing import Any, NamedTuple

import numpy as np

import tindra
from tindra import Array
from tindra.tf._refusals import missing_from
from tindra.tf._tensors import StringTensor, host, op, strings_of

__getattr__ = missing_from("audio")


class DecodedWav(NamedTuple):
    """The samples of a WAV file, as (samples, channels) from -1 to 1, and their rate."""

    audio: Array
    sample_rate: Array


@op
def decode_wav(contents: Any, desired_channels: int = -1, desired_samples: int = -1) -> DecodedWav:
    """Decodes the 16-bit WAV file in `contents`, to `desired_channels` and `desired_samples` if
    given.
    """
    try:
        with wave.open(io.BytesIO(strings_of(contents).item())) as file:
            channels, width, rate, count, *_ = file.getparams()
            data = file.readframes(count)
    except (wave.Error, EOFError) as error:
        raise ValueError(f"tf.audio.decode_wav: expected a WAV file: {error}") from None
    if width != 2:
        raise ValueError(f"tf.audio.decode_wav: received {8 * width}-bit samples, expected 16")
    if len(data) != 2 * count * channels:
        raise ValueError(f"tf.audio.decode_wav: the file ends before its {count} samples do")
    samples = np.frombuffer(data, "<i2").reshape(-1, channels).astype(np.float32) / 32768
    if desired_channels >= 0:
        samples = samples[:, np.minimum(np.arange(desired_channels), channels - 1)]
    if desired_samples >= 0:
        samples = np.pad(samples[:desired_samples], [(0, max(desired_samples - count, 0)), (0, 0)])
    return DecodedWav(tindra.asarray(samples), tindra.asarray(rate))


@op
def encode_wav(audio: Any, sample_rate: Any) -> StringTensor:
    """A 16-bit WAV file of `audio`, which is (samples, channels), at `sample_rate`."""
    samples, buffer = host(audio), io.BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setparams((samples.shape[1], 2, int(sample_rate), len(samples), "NONE", ""))
        file.writeframes(np.clip(np.round(samples * 32768), -32768, 32767).astype("<i2").tobytes())
    return StringTensor(buffer.getvalue())
