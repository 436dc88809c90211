"""Fourier transforms and frames, along the last axis. Complex numbers are two real arrays."""

from tindra._core import fft, frame, ifft, irfft, istft, kaiser, overlap_add, rfft, stft, window

# fmt: off
__all__ = [
    "fft", "frame", "ifft", "irfft", "istft", "kaiser", "overlap_add", "rfft", "stft", "window",
]
# fmt: on
