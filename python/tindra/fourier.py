"""Fourier transforms and frames, along the last axis. Complex numbers are two real arrays."""

from tindra._core import fft, frame, ifft, irfft, overlap_add, rfft

__all__ = ["fft", "frame", "ifft", "irfft", "overlap_add", "rfft"]
